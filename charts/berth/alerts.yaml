# Prometheus rules. The `job` label is the name of the metrics Service.
groups:
  - name: berth
    rules:
      - alert: BerthDown
        expr: absent(up{job="berth-metrics"} == 1)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No replica of Berth answers Prometheus.
          description: While Berth is down, no job starts and no queued job can be created. Read the log of deployment/berth.
      - alert: BerthHasNoLeader
        expr: max(berth_leader{job="berth-metrics"}) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Berth is up, but no replica leads.
          description: Berth starts no job. Unless Kueue holds the Lease, as it does before a swap, read the log of deployment/berth.
      - alert: BerthCacheStale
        expr: max by (resource) (berth_cache_stale_seconds{job="berth-metrics"}) > 60
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Berth cannot watch {{ $labels.resource }}.
          description: It starts no job that depends on them. The log of deployment/berth has the error; check its role and its link to the API server.
      - alert: BerthReconcileFailing
        expr: max by (reconciler) (berth_reconcile_failing_seconds{job="berth-metrics"}) > 600
        labels:
          severity: warning
        annotations:
          summary: Berth's {{ $labels.reconciler }} reconciler has failed on one object for ten minutes.
          description: The log of deployment/berth names the object and the error. Look for a missing right, or a webhook or policy that refuses Berth's write.
      - alert: BerthClusterQueueInactive
        expr: |
          max by (cluster_queue) (kueue_cluster_queue_status{job="berth-metrics", status="pending"}) == 1
          and sum by (cluster_queue) (kueue_pending_workloads{job="berth-metrics"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Jobs wait in ClusterQueue {{ $labels.cluster_queue }}, which admits nothing.
          description: It is stopped, or lacks a flavor or an admission check. Its Active condition says which.
      - alert: BerthJobsFitNoNode
        expr: max by (cluster_queue) (berth_workloads_refused_by_nodes{job="berth-metrics", verdict="Never"}) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Jobs in ClusterQueue {{ $labels.cluster_queue }} would not fit the nodes even if those were empty.
          description: They wait until the nodes change. `berth explain` says what each one lacks.
      - alert: BerthPodsNotReady
        expr: |
          sum by (cluster_queue) (
            increase(kueue_evicted_workloads_total{job="berth-metrics", reason="PodsReadyTimeout"}[2h])
          ) >= 3
        labels:
          severity: warning
        annotations:
          summary: ClusterQueue {{ $labels.cluster_queue }} keeps requeueing jobs whose pods do not get ready.
          description: Look for pods that cannot pull their image, mount a volume or get a node.
      - alert: BerthAutoscalerStatusStale
        expr: max(berth_autoscaler_status_age_seconds{job="berth-metrics"}) > 300
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Cluster Autoscaler has not written its status for ten minutes.
          description: Berth then starts only jobs that fit the nodes that exist. If the autoscaler was removed, delete the ConfigMap kube-system/cluster-autoscaler-status.
      - alert: BerthStockOut
        expr: |
          max by (autoscaler, source) (avg_over_time(berth_headroom_avoided{job="berth-metrics"}[15m])) > 0.5
          or max by (autoscaler, source) (avg_over_time(berth_headroom_halted{job="berth-metrics", reason="stock-out"}[15m])) > 0.5
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: For half an hour, {{ $labels.source }} has not added the nodes that jobs need.
          description: Those jobs wait, or take another flavor. The log of deployment/berth and `berth nodes` give the autoscaler's reason.
