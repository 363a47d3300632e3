"""The process that outlives the others: it holds namespaces, listeners and pods. Standard library only."""
