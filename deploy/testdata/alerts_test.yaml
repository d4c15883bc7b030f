# For `promtool test rules`. Every alert has a cause in the first case, and just misses one in the second.
rule_files: [../chart/files/alerts.yaml]
tests:
  - name: everything is wrong
    interval: 1m
    input_series:
      - {series: 'platformd_leader{pod="a"}', values: 0x70}
      - {series: 'platformd_autoexpand_blocked{namespace="n",policy="p",claim="c",reason="CeilingReached"}', values: 1x70}
      - {series: 'platformd_autoexpand_resize_start_time_seconds{namespace="n",policy="p",claim="c"}', values: 2000x70}
      - {series: 'platformd_autoexpand_not_ready{namespace="n",policy="p",reason="UsageUnavailable"}', values: 1x70}
      - {series: 'platformd_bucket_used_bytes{namespace="n",name="bytes"}', values: 90x70}
      - {series: 'platformd_bucket_quota_bytes{namespace="n",name="bytes"}', values: 100x70}
      - {series: 'platformd_bucket_objects{namespace="n",name="objects"}', values: 90x70}
      - {series: 'platformd_bucket_quota_objects{namespace="n",name="objects"}', values: 100x70}
      - {series: 'platformd_sts_live_keys{namespace="n",name="b",pod="a"}', values: 40x70}
      - {series: 'platformd_sts_live_keys{namespace="n",name="b",pod="b"}', values: 40x70}
      - {series: 'platformd_sts_max_live_keys{pod="a"}', values: 50x70}
      - {series: 'platformd_sts_max_live_keys{pod="b"}', values: 50x70}
      - {series: 'platformd_store_disk_available_bytes{member="m"}', values: 14x70}
      - {series: 'platformd_store_disk_size_bytes{member="m"}', values: 100x70}
      - {series: 'platformd_store_condition{condition="CapacityReady",reason="CannotGrow"}', values: 0x70}
      - {series: platformd_store_quorum, values: 1x40 0x30}
      - {series: platformd_store_ready_replicas, values: 2x70}
      - {series: platformd_store_replicas, values: 3x70}
      - {series: 'platformd_certificate_expiry_timestamp_seconds{certificate="ca"}', values: 2500000x70}
      - {series: 'platformd_pipeline_events_total{reason="orphaned"}', values: 0x50 1x20}
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="PlatformdNoLeader"}', value: 1}
          - {labels: '{alertname="PlatformdVolumeCannotGrow"}', value: 1}
          - {labels: '{alertname="PlatformdResizeStuck"}', value: 1}
          - {labels: '{alertname="PlatformdPolicyNotReady"}', value: 1}
          - {labels: '{alertname="PlatformdBucketNearQuota"}', value: 2}
          - {labels: '{alertname="PlatformdBucketNearKeyLimit"}', value: 1}
          - {labels: '{alertname="PlatformdStoreDiskLow"}', value: 1}
          - {labels: '{alertname="PlatformdStoreCannotGrow"}', value: 1}
          - {labels: '{alertname="PlatformdStoreNoQuorum"}', value: 1}
          - {labels: '{alertname="PlatformdCertificateExpiring"}', value: 1}
          - {labels: '{alertname="PlatformdOrphanedObjects"}', value: 1}
    alert_rule_test:
      - alertname: PlatformdStoreReplicaMissing
        eval_time: 35m
        exp_alerts: [{exp_labels: {severity: warning}, exp_annotations: {summary: The store serves with a replica missing.}}]
      - alertname: PlatformdResizeStuck
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: "n", policy: p, claim: c}
            exp_annotations: {summary: The claim n/c has been resizing for 31m 40s.}

  - name: all is just well
    interval: 1m
    input_series:
      - {series: 'platformd_leader{pod="a"}', values: 1x60 0x10}
      - {series: 'platformd_leader{pod="b"}', values: 0x62 1x8}
      - {series: 'platformd_autoexpand_resize_start_time_seconds{namespace="n",policy="p",claim="c"}', values: 2200x70}
      - {series: 'platformd_bucket_used_bytes{namespace="n",name="b"}', values: 89x70}
      - {series: 'platformd_bucket_quota_bytes{namespace="n",name="b"}', values: 100x70}
      - {series: 'platformd_sts_live_keys{namespace="n",name="b",pod="a"}', values: 39x70}
      - {series: 'platformd_sts_live_keys{namespace="n",name="b",pod="b"}', values: 39x70}
      - {series: platformd_sts_max_live_keys, values: 50x70}
      - {series: 'platformd_sts_live_keys{namespace="n",name="raised",pod="a"}', values: 159x70}
      - {series: 'platformd_sts_live_keys_limit{namespace="n",name="raised",pod="a"}', values: 200x70}
      - {series: 'platformd_store_disk_available_bytes{member="m"}', values: 16x70}
      - {series: 'platformd_store_disk_size_bytes{member="m"}', values: 100x70}
      - {series: 'platformd_store_condition{condition="CapacityReady"}', values: 1x50 0x20}
      - {series: platformd_store_quorum, values: 1x70}
      - {series: platformd_store_ready_replicas, values: 3x70}
      - {series: platformd_store_replicas, values: 3x70}
      - {series: 'platformd_certificate_expiry_timestamp_seconds{certificate="ca"}', values: 2600000x70}
      - {series: 'platformd_pipeline_events_total{reason="orphaned"}', values: 3x70}
    promql_expr_test:
      - {expr: *firing, eval_time: 65m, exp_samples: []}

  - name: the data on one member is in trouble, and that on another just is not
    interval: 1m
    input_series:
      - {series: platformd_leader, values: 1x70}
      - {series: 'platformd_store_corrupt_blocks{member="bad"}', values: 2x70}
      - {series: 'platformd_store_missing_blocks{member="bad"}', values: 1x70}
      - {series: 'platformd_store_corrupt_blocks{member="good"}', values: 0x55 1x15}
      - {series: 'platformd_store_missing_blocks{member="good"}', values: 0x70}
      - {series: 'platformd_store_corruptions_found{member="bad",pod="a"}', values: 0x20 stale}
      - {series: 'platformd_store_corruptions_found{member="bad",pod="b"}', values: _x21 2x49}
      - {series: 'platformd_store_corruptions_found{member="good",pod="b"}', values: 7x70}
      - {series: 'platformd_store_failing_blocks{member="bad"}', values: 3x70}
      - {series: 'platformd_store_failing_blocks{member="good"}', values: 1x39 0 1x30}
      - {series: 'platformd_store_scrub_deadline_timestamp_seconds{member="bad"}', values: 2000x70}
      - {series: 'platformd_store_scrub_deadline_timestamp_seconds{member="good"}', values: 2200x70}
      - {series: 'platformd_store_snapshot_failing{member="bad"}', values: 1x70}
      - {series: 'platformd_store_snapshot_failing{member="good"}', values: 0x40 1x30}
      - {series: 'platformd_store_metadata_damaged{member="bad"}', values: 0x63 1x7}
      - {series: 'platformd_store_metadata_damaged{member="good"}', values: 0x70}
      - {series: 'platformd_gateway_requests_total{status="200"}', values: 0+900x70}
      - {series: 'platformd_gateway_requests_total{status="501"}', values: 0+91x70}
      - {series: 'platformd_gateway_requests_total{status="503"}', values: 0+9x70}
    promql_expr_test:
      - expr: count by (alertname, member) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="PlatformdStoreDataDamaged",member="bad"}', value: 1}
          - {labels: '{alertname="PlatformdStoreCorruptionFound",member="bad"}', value: 1}
          - {labels: '{alertname="PlatformdStoreResyncErrors",member="bad"}', value: 1}
          - {labels: '{alertname="PlatformdStoreScrubLate",member="bad"}', value: 1}
          - {labels: '{alertname="PlatformdStoreSnapshotFailing",member="bad"}', value: 1}
          - {labels: '{alertname="PlatformdStoreMetadataDamaged",member="bad"}', value: 1}
    alert_rule_test:
      - alertname: PlatformdStoreDataDamaged
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: critical, member: bad}
            exp_annotations: {summary: "The store's member bad lacks 3 blocks, and cannot repair them."}

  - name: two requests in a hundred fail
    interval: 1m
    input_series:
      - {series: 'platformd_gateway_requests_total{status="200"}', values: 0+98x30}
      - {series: 'platformd_gateway_requests_total{status="500"}', values: 0+2x30}
    alert_rule_test:
      - {alertname: PlatformdStoreServerErrors, eval_time: 10m, exp_alerts: []}
      - alertname: PlatformdStoreServerErrors
        eval_time: 25m
        exp_alerts: [{exp_labels: {severity: warning}, exp_annotations: {summary: 2% of S3 requests fail with a server error.}}]

  - name: a backup is late, whether or not it ever succeeded
    interval: 1m
    input_series:
      - {series: 'platformd_backup_due_timestamp_seconds{namespace="n",name="never",cronjob="a"}', values: 600x70}
      - {series: 'platformd_backup_due_timestamp_seconds{namespace="n",name="stopped",cronjob="b"}', values: 600x5 1800x64}
      - {series: 'platformd_backup_due_timestamp_seconds{namespace="n",name="caught-up",cronjob="c"}', values: 600x30 9000x39}
    promql_expr_test:
      - expr: count by (name) (ALERTS{alertname="PlatformdBackupLate",alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {labels: '{name="never"}', value: 1}
          - {labels: '{name="stopped"}', value: 1}
