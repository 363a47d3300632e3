"""The error that a user reads in place of a traceback."""


class Failure(Exception):
    """Says what could not be done, where, and what to do. The command prints it and exits with status 2."""
