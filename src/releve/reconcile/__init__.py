"""What controllers and the node share: the Api protocol, work queues, ownership and events."""
