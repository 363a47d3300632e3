"""The Deployment controller: pure decisions, and the shell that writes them."""
