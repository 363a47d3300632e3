"""Relève: Kubernetes' Deployment machinery on one machine. The command is the public surface; these modules are not."""
