"""From Services and their endpoints to the routes that the proxy is given."""
