"""One pod's life: set-up, containers, probes, the stop, and the status that tells of them."""
