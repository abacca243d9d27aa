# A head, two workers, the job, Prometheus and Grafana. docs/clusters.md says how to run it.
name: ray-warmstart

x-ray: &ray
  build: {context: .., dockerfile: cluster/Dockerfile}
  init: true
  shm_size: 2gb
  secrets: [ray_token]
  environment: &token
    RAY_AUTH_MODE: token
    RAY_AUTH_TOKEN_PATH: /run/secrets/ray_token
  volumes: [shared:/home/ray/shared]
  depends_on:
    head: {condition: service_healthy}

services:
  head:
    <<: *ray
    # The dashboard listens on the containers' network, and is published only on loopback.
    command: ray start --block --head --port=6379 --num-cpus=0 --dashboard-host=0.0.0.0
    ports: ["127.0.0.1:8265:8265"]
    environment:
      <<: *token
      RAY_PROMETHEUS_HOST: http://prometheus:9090
      RAY_GRAFANA_HOST: http://grafana:3000
      RAY_GRAFANA_IFRAME_HOST: http://127.0.0.1:3000
      RAY_METRICS_GRAFANA_DASHBOARD_OUTPUT_DIR: /home/ray/dashboards
    volumes: [shared:/home/ray/shared, dashboards:/home/ray/dashboards]
    depends_on: {}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8265/api/gcs_healthz"]
      interval: 5s
      retries: 24

  worker:
    <<: *ray
    command: ray start --block --address=head:6379 --num-cpus=2
    deploy: {replicas: 2}

  job:
    <<: *ray
    command: ray job submit --address=http://head:8265 -- python /home/ray/job.py /home/ray/shared

  prometheus:
    image: prom/prometheus:v3.5.0
    secrets: [ray_token]
    volumes: [./monitoring/prometheus.yaml:/etc/prometheus/prometheus.yml:ro]

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment: # Ray's Metrics tab embeds panels without logging in. No one can edit them.
      GF_SECURITY_ALLOW_EMBEDDING: "true"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./monitoring/datasource.yaml:/etc/grafana/provisioning/datasources/ray.yaml:ro
      - ./monitoring/providers.yaml:/etc/grafana/provisioning/dashboards/ray.yaml:ro
      - ./monitoring/dashboard.json:/dashboards/warmstart/dashboard.json:ro
      - dashboards:/dashboards/ray:ro
    depends_on:
      head: {condition: service_healthy}

secrets:
  ray_token: {environment: RAY_AUTH_TOKEN}

volumes:
  shared:
  dashboards:
