# Prometheus alert rules. They expect the scrape job to be named "sluice".
groups:
  - name: sluice
    rules:
      - alert: SluiceProcessDown
        expr: up{job="sluice"} == 0 or sluice_proxy_up == 0 or sluice_node_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is gone, stuck or still loading"
          description: Read its log with journalctl. A shard without a replica in sync is not served meanwhile.

      - alert: SluiceShardUnreachable
        expr: sluice_proxy_links_down > 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "Proxy {{ $labels.instance }} cannot reach shard {{ $labels.shard }}"
          description: The proxy's log says why. If the shard runs, check the network, the password and the certificates.

      - alert: SluiceNoPrimary
        expr: max by (shard) (sluice_node_primary) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "No node of shard {{ $labels.shard }} is its primary"
          description: A failover needs etcd and a node that is in sync. See sluice status.

      - alert: SluiceNoSpareCopy
        expr: sluice_shard_replicas > 0 and sluice_shard_replicas_in_sync == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No replica of shard {{ $labels.shard }} is in sync"
          description: The loss of its primary would take it down. Start its replica, or add one on another machine.

      - alert: SluiceReplicaOutOfSync
        expr: sluice_replica_in_sync == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} of shard {{ $labels.shard }} is not in sync"
          description: It is down, cut off or too slow to catch up. If it is gone for good, run sluice remove.

      - alert: SluiceFailingOver
        expr: max by (shard) (changes(sluice_node_term[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: "Shard {{ $labels.shard }} keeps changing its primary"
          description: If no process has restarted, its machines or their network pause for longer than SLUICE_FAILOVER_TIMEOUT.

      - alert: SluiceRestarting
        expr: changes(process_start_time_seconds{job="sluice"}[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting"
          description: Look for the watchdog, the OOM killer or a full disk in its log.

      - alert: SluiceMemoryHigh
        expr: sluice_database_memory_bytes / sluice_database_memory_limit_bytes > 0.8 unless sluice_database_evicted_keys_total > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Database {{ $labels.db }} is at {{ $value | humanizePercentage }} of its limit on shard {{ $labels.shard }}"
          description: Find the deepest queue with sluice queues. Add workers, raise its quota, or add a shard and run sluice rebalance.

      - alert: SluiceMemoryFull
        expr: increase(sluice_database_refused_writes_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Database {{ $labels.db }} refuses new jobs on shard {{ $labels.shard }}"
          description: Workers can still drain it. Raise its quota with sluice db, raise SLUICE_MAX_MEMORY, or move slots away.

      # These three need --queue-metrics. A queue may be reported by several processes, hence max.
      - alert: SluiceQueueWithoutConsumer
        expr: >-
          max by (db, queue, group) (sluice_queue_depth) > 0
          and max by (db, queue, group) (sluice_queue_consumers) == 0
          and max by (db, queue, group) (rate(sluice_queue_popped_total[5m])) == 0
          and max by (db, queue, group) (sluice_queue_paused) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Queue {{ $labels.queue }} of database {{ $labels.db }} has {{ $value }} jobs and no consumer"
          description: Start its workers, or check which queues and database they are set to read. See sluice queues.

      - alert: SluiceQueueJobTooOld
        expr: max by (db, queue, group) (sluice_queue_oldest_age_seconds) > 600 and max by (db, queue, group) (sluice_queue_paused) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A job in queue {{ $labels.queue }} of database {{ $labels.db }} has waited {{ $value | humanizeDuration }}"
          description: If sluice queues shows more jobs coming in than going out, add workers. If none goes out, they are stuck.

      - alert: SluiceQueueMetricsIncomplete
        expr: sluice_queue_metrics_incomplete == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} leaves queues out of its metrics"
          description: Over 1,000 queues match --queue-metrics, so narrow its patterns; or a shard does not answer.

      - alert: SluiceJobLost
        expr: increase(sluice_shard_lost_put_backs_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Shard {{ $labels.shard }} requeued a job under another key"
          description: Its client left, and its queue was overwritten with another type. The shard's log names the key that holds it.

      - alert: SluiceSlowDisk
        expr: rate(sluice_shard_sync_seconds_total[5m]) / rate(sluice_shard_syncs_total[5m]) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A sync of shard {{ $labels.shard }} takes {{ $value | humanizeDuration }}"
          description: With durability always, every write waits that long. Check the disk.

      - alert: SluiceJournalGrowing
        expr: sluice_shard_journal_bytes > 4 * sluice_shard_memory_bytes + 1024 * 1024 * 1024
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The directory of shard {{ $labels.shard }} is far larger than its data"
          description: Snapshots are failing or too slow. See the shard's log, and check the disk.

      - alert: SluiceSlowReplies
        expr: histogram_quantile(0.99, rate(sluice_proxy_latency_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One request in a hundred through {{ $labels.instance }} takes over {{ $value | humanizeDuration }}"
          description: See SLOWLOG GET, the shards' CPU and their sync time.

      - alert: SluiceClientsRefused
        expr: increase(sluice_proxy_rejected_connections_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Proxy {{ $labels.instance }} refuses connections"
          description: Look for a leak with CLIENT LIST, raise SLUICE_MAX_CLIENTS or add a proxy. The proxy's log says if the cause is TLS or descriptors.

      - alert: SluiceFewDescriptors
        expr: process_open_fds{job="sluice"} / process_max_fds > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has used {{ $value | humanizePercentage }} of its file descriptors"
          description: Raise LimitNOFILE, or add a proxy.

      - alert: SluiceCrossSlot
        expr: rate(sluice_proxy_crossslot_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Clients of {{ $labels.instance }} keep getting CROSSSLOT"
          description: The proxy's log names the keys. Give them one hash tag, or use a numbered database.

      - alert: SluiceChildRestarted
        expr: increase(sluice_restarts_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "sluice up at {{ $labels.instance }} has restarted {{ $labels.process }}"
          description: Its log says why that process ended. Look for the OOM killer or a full disk.

      - alert: SluiceEtcdDown
        expr: sluice_etcd_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} gets no answer from etcd"
          description: Commands are served, but nothing can fail over or move, and only a shard of one node can restart. Bring etcd back before you restart anything else.

      - alert: SluiceEtcdFull
        expr: sluice_etcd_quota_exceeded == 1
        labels: {severity: critical}
        annotations:
          summary: "The etcd of {{ $labels.instance }} refuses writes"
          description: No node can join or take over, and no slot can move. Compact and defragment etcd, then run etcdctl alarm disarm.

      - alert: SluiceCertificateExpiring
        expr: sluice_certificate_expiry_timestamp_seconds - time() < 14 * 24 * 3600
        labels: {severity: warning}
        annotations:
          summary: "The certificate in --{{ $labels.flag }} of {{ $labels.instance }} expires within 14 days"
          description: Replace the file, and reload the process.
