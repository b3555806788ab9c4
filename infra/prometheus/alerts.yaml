groups:
  - name: joinery
    interval: 1m
    rules:
      - alert: JoineryDown
        expr: up{job="joinery"} == 0 or absent(up{job="joinery"})
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Joinery cannot be scraped.
          description: The app is down, cannot reach its storage, or refuses the key. Run joinery doctor.

      - alert: JoineryClusterNotServed
        expr: joinery_up == 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: The passes of cluster {{ $labels.cluster }} fail or do not run, or its report is old.
          description: It may not be scaling, and its other alerts cannot fire. joinery status says why.

      - alert: JoineryPodsWaitLong
        expr: joinery_pod_wait_seconds > 900
        # A pod that a scheduling gate has just released is old already.
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A pod of cluster {{ $labels.cluster }} has waited {{ $value | humanizeDuration }} for a node.
          description: joinery status names it, and joinery explain pod says why.

      - alert: JoineryDrainStuck
        expr: joinery_drain_blocked_seconds > 1800
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A drain in cluster {{ $labels.cluster }} has been blocked for {{ $value | humanizeDuration }}.
          description: Its machine still bills. joinery doctor names the pod, and what protects it.

      - alert: JoineryMachinesUnused
        expr: joinery_unused_machine_seconds > 1800
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Machines of cluster {{ $labels.cluster }} bill for nothing ({{ $labels.reason }}).
          description: joinery status names the oldest, and joinery explain or joinery doctor says what keeps it.

      - alert: JoineryLaunchesFailing
        # Not increase(), which misses the failures with which a series begins.
        expr: >-
          sum by (cluster) (
            clamp_min(
              karpenter_cloudprovider_errors_total{job="joinery"} - karpenter_cloudprovider_errors_total offset 15m, 0
            )
            or karpenter_cloudprovider_errors_total{job="joinery"} and on (cluster) joinery_up offset 15m == 1
          ) >= 5
        labels: { severity: warning }
        annotations:
          summary: Azure refused {{ $value }} launches of cluster {{ $labels.cluster }} in 15 minutes.
          description: joinery journal says why.
