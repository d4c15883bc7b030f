# Each alert has an entry of its name in docs/alerts.md.
groups:
  - name: platformd
    rules:
      - alert: PlatformdNoLeader
        expr: absent(platformd_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of platformd leads, so nothing grows or heals.
      - alert: PlatformdVolumeCannotGrow
        expr: max by (namespace, policy, claim, reason) (platformd_autoexpand_blocked) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The claim {{ $labels.namespace }}/{{ $labels.claim }} is filling and cannot grow ({{ $labels.reason }})."
      - alert: PlatformdResizeStuck
        expr: time() - min by (namespace, policy, claim) (platformd_autoexpand_resize_start_time_seconds) > 30 * 60
        labels: {severity: warning}
        annotations:
          summary: "The claim {{ $labels.namespace }}/{{ $labels.claim }} has been resizing for {{ $value | humanizeDuration }}."
      - alert: PlatformdPolicyNotReady
        expr: max by (namespace, policy, reason) (platformd_autoexpand_not_ready) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The policy {{ $labels.namespace }}/{{ $labels.policy }} does not protect its volume ({{ $labels.reason }})."
      - alert: PlatformdBucketNearQuota
        expr: >-
          max by (namespace, name) (platformd_bucket_used_bytes / platformd_bucket_quota_bytes) >= 0.9
          or max by (namespace, name) (platformd_bucket_objects / platformd_bucket_quota_objects) >= 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The bucket {{ $labels.namespace }}/{{ $labels.name }} has used {{ $value | humanizePercentage }} of a quota."
      - alert: PlatformdBucketNearKeyLimit
        # An older daemon has only the one limit of all buckets.
        expr: >-
          (max by (namespace, name) (platformd_sts_live_keys) / max by (namespace, name) (platformd_sts_live_keys_limit)
          or max by (namespace, name) (platformd_sts_live_keys) / scalar(max(platformd_sts_max_live_keys))) >= 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The bucket {{ $labels.namespace }}/{{ $labels.name }} has {{ $value | humanizePercentage }} of the live keys that it may have."
      - alert: PlatformdStoreDiskLow
        expr: min by (member) (platformd_store_disk_available_bytes / platformd_store_disk_size_bytes) < 0.15
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The store's volume {{ $labels.member }} has {{ $value | humanizePercentage }} free."
      - alert: PlatformdStoreCannotGrow
        expr: max(platformd_store_condition{condition="CapacityReady"}) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The store's volumes are smaller than its buckets need.
      - alert: PlatformdStoreNoQuorum
        expr: max(platformd_store_quorum) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The store does not serve S3.
      - alert: PlatformdStoreReplicaMissing
        expr: max(platformd_store_ready_replicas) < max(platformd_store_replicas) and max(platformd_store_quorum) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The store serves with a replica missing.
      - alert: PlatformdStoreDataDamaged
        expr: max by (member) (platformd_store_corrupt_blocks + platformd_store_missing_blocks) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "The store's member {{ $labels.member }} lacks {{ $value }} blocks, and cannot repair them."
      - alert: PlatformdStoreCorruptionFound
        # A gauge, since the count is stored on the volume. Garage's own counter starts anew with each run, and has no series at zero.
        expr: >-
          max by (member) (platformd_store_corruptions_found)
          - min by (member) (min_over_time(platformd_store_corruptions_found[1d])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The volume of {{ $labels.member }} has returned wrong bytes for {{ $value }} blocks within a day."
      - alert: PlatformdStoreResyncErrors
        expr: max by (member) (platformd_store_failing_blocks) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The store's member {{ $labels.member }} keeps failing to fetch or hand over {{ $value }} blocks."
      - alert: PlatformdStoreServerErrors
        # 501 answers a request for something that the store does not have, and 507 has an alert of its own.
        expr: >-
          sum(rate(platformd_gateway_requests_total{status=~"500|502|503|504"}[5m]))
          / sum(rate(platformd_gateway_requests_total[5m])) > 0.01
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of S3 requests fail with a server error."
      - alert: PlatformdStoreScrubLate
        expr: time() > max by (member) (platformd_store_scrub_deadline_timestamp_seconds)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The store's member {{ $labels.member }} has not finished a scrub for two intervals."
      - alert: PlatformdStoreSnapshotFailing
        expr: max by (member) (platformd_store_snapshot_failing) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The store's member {{ $labels.member }} cannot take a snapshot of its metadata."
      - alert: PlatformdStoreMetadataDamaged
        expr: max by (member) (platformd_store_metadata_damaged) == 1
        labels: {severity: warning}
        annotations:
          summary: "The metadata of the store's member {{ $labels.member }} is damaged."
      - alert: PlatformdBackupLate
        expr: time() - max by (namespace, name, cronjob) (platformd_backup_due_timestamp_seconds) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The backup {{ $labels.cronjob }} of {{ $labels.namespace }}/{{ $labels.name }} is {{ $value | humanizeDuration }} late."
      - alert: PlatformdCertificateExpiring
        expr: min by (certificate) (platformd_certificate_expiry_timestamp_seconds) - time() < 30 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The certificate {{ $labels.certificate }} expires in {{ $value | humanizeDuration }}."
      - alert: PlatformdOrphanedObjects
        expr: sum(increase(platformd_pipeline_events_total{reason="orphaned"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A Run has left objects behind, which may still cost money.
