apiVersion: 1
providers:
  - name: Paidonce
    type: file
    options:
      path: /etc/grafana/dashboards
