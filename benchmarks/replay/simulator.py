from benchmarks.simulator import Config, Replay, Training

__all__ = ["Config", "Replay", "Training"]
