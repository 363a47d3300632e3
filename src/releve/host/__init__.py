"""What pods need from this machine: the keeper, runc, images, volumes and the network."""
