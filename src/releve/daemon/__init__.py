"""A cluster on this machine: its state folder, its credentials and its control process."""
