"""Compare the columns of new rows with those of the rows that a model holds."""
