# From the project's root: docker build -f cluster/Dockerfile -t ray-warmstart:cpu .
# For GPU workers, add --build-arg DEVICE=gpu.
ARG DEVICE=cpu
FROM rayproject/ray:2.61.0-py311-${DEVICE}

WORKDIR /home/ray
COPY --chown=ray pyproject.toml README.md LICENSE project/
COPY --chown=ray ray_warmstart project/ray_warmstart
# A new volume takes its owner from the folder that it is mounted on.
RUN pip install --no-cache-dir ./project xgboost && mkdir shared dashboards
COPY --chown=ray cluster/job.py ./

ENV RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
