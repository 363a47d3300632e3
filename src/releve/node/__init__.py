"""Pod life, probes and routing, over three protocols: Runtime, Prober and Router."""
