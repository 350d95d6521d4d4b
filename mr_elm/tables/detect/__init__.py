"""Guesses about files and columns. Each is made once, before any job runs."""
