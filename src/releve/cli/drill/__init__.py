"""`releve drill`: the command, and each view of a drill."""

from releve.cli.drill.command import drill

__all__ = ["drill"]
