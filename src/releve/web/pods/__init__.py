"""The ways into a running pod: logs, exec, attach and port-forward."""
