"""What a job is given and what it gives back: its settings, input, records and counts."""
