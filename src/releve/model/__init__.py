"""What Kubernetes objects are: schema, defaults, validation, quantities, selectors and manifests."""
