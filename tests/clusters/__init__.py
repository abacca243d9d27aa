"""Several nodes, monitoring, shared stores and failures."""
