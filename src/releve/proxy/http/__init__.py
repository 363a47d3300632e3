"""HTTP/1.1, balanced request by request."""
