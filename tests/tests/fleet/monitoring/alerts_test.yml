rule_files: [../../../../examples/monitoring/alerts.yml]

tests:
  - name: A fleet that is well sets off none
    interval: 1m
    input_series:
      - {series: 'up{job="sylvite"}', values: '1x90'}
      - {series: 'sylvite_healthy', values: '1x90'}
      - {series: 'sylvite_branch_up{branch="east"}', values: '1x90'}
      - {series: 'sylvite_master_minions_known', values: '100x90'}
      - {series: 'sylvite_master_minions_connected', values: '99x90'}
      - {series: 'sylvite_master_keys_waiting', values: '0x90'}
      - {series: 'sylvite_master_missing_returns_total{reason="not_connected"}', values: '0+5x90'}
      - {series: 'sylvite_region_backlog_entries', values: '9x90'}
      - {series: 'sylvite_spool_limit_bytes', values: '100x90'}
      - {series: 'sylvite_spool_bytes', values: '5x90'}
      - {series: 'sylvite_store_commit_seconds_bucket{le="0.5"}', values: '0+60x90'}
      - {series: 'sylvite_store_commit_seconds_bucket{le="5"}', values: '0+60x90'}
      - {series: 'sylvite_store_commit_seconds_bucket{le="+Inf"}', values: '0+60x90'}
      - {series: 'sylvite_master_handshakes_total{result="accepted"}', values: '0+600x90'}
      - {series: 'sylvite_minion_outbox_returns', values: '1x90'}
      - {series: 'sylvite_pool_devices{pool="dc"}', values: '8x90'}
      - {series: 'sylvite_pool_devices_leased{pool="dc"}', values: '8x90'}
      - {series: 'sylvite_api_logins_total{result="ok"}', values: '0+60x90'}
      - {series: 'sylvite_api_requests_total{status="2xx"}', values: '0+60x90'}
      - {series: 'sylvite_relay_links_limit', values: '100x90'}
      - {series: 'sylvite_relay_links', values: '5x90'}
      - {series: 'process_max_fds{job="sylvite"}', values: '100x90'}
      - {series: 'process_open_fds{job="sylvite"}', values: '5x90'}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 80m
        exp_samples: []

  - name: A fleet with every fault sets off all
    interval: 1m
    input_series:
      - {series: 'up{job="sylvite"}', values: '0x90'}
      - {series: 'sylvite_healthy', values: '0x90'}
      - {series: 'sylvite_branch_up{branch="east"}', values: '0x90'}
      - {series: 'sylvite_master_minions_known', values: '100x90'}
      - {series: 'sylvite_master_minions_connected', values: '50x90'}
      - {series: 'sylvite_master_keys_waiting', values: '3x90'}
      - {series: 'sylvite_master_missing_returns_total{reason="lost"}', values: '0+5x90'}
      - {series: 'sylvite_region_backlog_entries', values: '50000x90'}
      - {series: 'sylvite_spool_limit_bytes', values: '100x90'}
      - {series: 'sylvite_spool_bytes', values: '95x90'}
      - {series: 'sylvite_store_commit_seconds_bucket{le="0.5"}', values: '0x90'}
      - {series: 'sylvite_store_commit_seconds_bucket{le="5"}', values: '0+60x90'}
      - {series: 'sylvite_store_commit_seconds_bucket{le="+Inf"}', values: '0+60x90'}
      - {series: 'sylvite_master_handshakes_total{result="refused"}', values: '0+600x90'}
      - {series: 'sylvite_minion_outbox_returns', values: '500x90'}
      - {series: 'sylvite_pool_devices{pool="dc"}', values: '8x90'}
      - {series: 'sylvite_pool_devices_leased{pool="dc"}', values: '6x90'}
      - {series: 'sylvite_api_logins_total{result="refused"}', values: '0+60x90'}
      - {series: 'sylvite_api_requests_total{status="5xx"}', values: '0+60x90'}
      - {series: 'sylvite_relay_links_limit', values: '100x90'}
      - {series: 'sylvite_relay_links', values: '95x90'}
      - {series: 'process_max_fds{job="sylvite"}', values: '100x90'}
      - {series: 'process_open_fds{job="sylvite"}', values: '95x90'}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 80m
        exp_samples: [{labels: '{}', value: 16}]
