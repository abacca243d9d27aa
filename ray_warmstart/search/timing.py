from ray_warmstart.search.adapter import timed as timed
