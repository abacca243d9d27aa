"""HyperUCB: its arithmetic, its behaviour in a simulated Tune, and in a real one."""
