global:
  scrape_interval: 5s

scrape_configs:
  - job_name: ray
    authorization: &token
      type: Bearer
      credentials_file: /run/secrets/ray_token
    http_sd_configs: # the head lists every node, so new workers are found
      - url: http://head:8265/api/prometheus/sd
        authorization: *token
        refresh_interval: 5s
