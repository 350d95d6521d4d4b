"""Learning from arrays and data frames in memory, with the same core as the jobs."""
