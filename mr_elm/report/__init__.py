"""Results as people read them: measures, tables of text and the HTML page."""
