"""What the API refuses, with the field at fault. Each check yields the errors that it finds under a path."""
