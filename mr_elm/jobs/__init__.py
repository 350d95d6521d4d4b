"""The MapReduce jobs, and how the files and options of a user become one."""
