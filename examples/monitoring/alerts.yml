# The thresholds are a start: set them to what is unusual in your fleet.
groups:
  - name: sylvite
    rules:
      - alert: SylviteDaemonDown
        expr: up{job="sylvite"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: '{{ $labels.instance }} does not answer'}

      - alert: SylviteDaemonFailing
        expr: sylvite_healthy == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: '{{ $labels.instance }} cannot do its work, and its /health says why'}

      - alert: SylviteBranchDown
        expr: sylvite_branch_up == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: 'Syndic {{ $labels.branch }} is down'}

      - alert: SylviteMinionsDisconnected
        expr: sylvite_master_minions_connected / sylvite_master_minions_known < 0.9
        for: 10m
        labels: {severity: warning}
        annotations: {summary: 'Only {{ $value | humanizePercentage }} of the minions are connected'}

      - alert: SylviteKeysWaiting
        expr: sylvite_master_keys_waiting > 0
        for: 1h
        labels: {severity: info}
        annotations: {summary: '{{ $value }} keys wait for salt-key'}

      - alert: SylviteReturnsMissing
        expr: increase(sylvite_master_missing_returns_total{reason=~"lost|no_response|syndic_lost|syndic_silent"}[15m]) > 10
        for: 5m
        labels: {severity: warning}
        annotations: {summary: 'Jobs may have run without a return ({{ $labels.reason }})'}

      - alert: SylviteRegionBehind
        expr: sylvite_region_backlog_entries > 10000
        for: 15m
        labels: {severity: warning}
        annotations: {summary: '{{ $value }} entries wait for the master above'}

      - alert: SylviteSpoolFilling
        expr: sylvite_spool_bytes > 0.8 * sylvite_spool_limit_bytes
        for: 5m
        labels: {severity: critical}
        annotations: {summary: 'What a master above or a sink has not taken may soon be deleted'}

      - alert: SylviteCommitsSlow
        expr: histogram_quantile(0.99, rate(sylvite_store_commit_seconds_bucket[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: 'Commits take over a second, and jobs with effects wait for them'}

      - alert: SylviteHandshakesRefused
        expr: rate(sylvite_master_handshakes_total{result="refused"}[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: 'Nodes keep being refused, and the log says why'}

      - alert: SylviteOutboxStuck
        expr: sylvite_minion_outbox_returns > 100
        for: 15m
        labels: {severity: warning}
        annotations: {summary: '{{ $value }} returns are not acknowledged'}

      - alert: SylviteDevicesWithoutProxy
        expr: sylvite_pool_devices - sylvite_pool_devices_leased > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: 'No proxy holds {{ $value }} devices of the pool {{ $labels.pool }}'}

      - alert: SylviteLoginsRefused
        expr: increase(sylvite_api_logins_total{result="refused"}[5m]) > 20
        for: 1m
        labels: {severity: warning}
        annotations: {summary: 'Many logins are refused, and the audit trail says whose'}

      - alert: SylviteApiErrors
        expr: rate(sylvite_api_requests_total{status="5xx"}[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: 'The API keeps failing requests'}

      - alert: SylviteRelayFilling
        expr: sylvite_relay_links > 0.9 * sylvite_relay_links_limit
        for: 5m
        labels: {severity: warning}
        annotations: {summary: 'The relay is near relay_max_links'}

      - alert: SylviteFilesRunningOut
        expr: process_open_fds{job="sylvite"} > 0.9 * process_max_fds{job="sylvite"}
        for: 5m
        labels: {severity: warning}
        annotations: {summary: '{{ $labels.instance }} is near its limit of open files'}
