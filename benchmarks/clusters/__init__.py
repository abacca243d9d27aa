"""Real Tuners on real Ray nodes: what survives a failure, and what a searcher costs."""
