"""What each command does, between the front door and the jobs."""
