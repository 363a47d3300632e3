"""The three classic kinds of patch. None changes what it is given."""
