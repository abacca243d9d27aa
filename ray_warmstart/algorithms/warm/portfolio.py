from ray_warmstart.models.prior import *  # noqa: F403
