"""The scheduler: filters say where a pod may go, and scores where it had better."""
