global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: paidonce
    # A service's name has an address for each of its containers, so scaled roles are all found.
    dns_sd_configs:
      - names: [ingest, worker, fulfilment, admin]
        type: A
        port: 9464
    relabel_configs:
      - source_labels: [__meta_dns_name]
        target_label: role
