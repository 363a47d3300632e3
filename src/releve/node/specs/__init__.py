"""Pure translations of a pod's manifest into what the runtime is asked for."""
