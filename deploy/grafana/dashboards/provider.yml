apiVersion: 1
providers:
  - name: gossiplearn
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
