"""The MapReduce jobs, and the work that their mappers share with the embedded runner."""
