"""Run a job: on this machine's cores, through one of mrjob's runners, or as a printed plan."""
