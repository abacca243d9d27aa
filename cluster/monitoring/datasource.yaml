apiVersion: 1
datasources:
  - name: Prometheus # the name that Ray's dashboard expects
    type: prometheus
    url: http://prometheus:9090
    access: proxy
    isDefault: true
