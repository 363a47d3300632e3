"""What a namespace's policies add to an object, or hold against it."""
