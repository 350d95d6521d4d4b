"""Files → typed rows: finding and describing files, splitting them, and parsing."""
