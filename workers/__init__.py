"""Storage, the job queue and the processes that run jobs."""
