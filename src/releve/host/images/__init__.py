"""Container images: pulled or loaded, verified, and unpacked into shared layers."""
