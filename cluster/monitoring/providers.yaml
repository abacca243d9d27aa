apiVersion: 1
providers:
  - name: Ray # Ray's own dashboards, which its head writes, and ours
    folder: Ray
    type: file
    options: {path: /dashboards}
