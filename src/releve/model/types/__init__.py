"""The fields that we read, as TypedDicts. Objects stay plain dicts, so that every other field round-trips."""
