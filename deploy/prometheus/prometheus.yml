global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: gossiplearn
    # Docker answers a service's name with the address of each of its running containers.
    dns_sd_configs:
      - names: [node, api]
        type: A
        port: 8000
        refresh_interval: 5s
