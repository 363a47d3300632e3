"""The same cluster on a virtual clock."""
