"""check, plan, drill and deploy: each returns a result for the command line to print."""
