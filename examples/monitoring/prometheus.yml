# One target for each daemon that has `metrics_listen`, `syndic_metrics_listen` or `api_metrics_listen`.
global:
  scrape_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: sylvite
    static_configs:
      - targets: ['127.0.0.1:9470', '127.0.0.1:9471', '127.0.0.1:9472']
