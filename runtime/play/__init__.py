"""Playing episodes: tasks, jobs, and the executors that run them."""
