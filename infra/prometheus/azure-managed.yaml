# For Azure Managed Prometheus, in each AKS cluster. If this ConfigMap exists already, add the job to it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: ama-metrics-prometheus-config
  namespace: kube-system
data:
  prometheus-config: |
    scrape_configs:
      - job_name: joinery
        scrape_interval: 1m
        scrape_timeout: 30s
        scheme: https
        metrics_path: /api/status/metrics
        # The add-on sets the label `cluster` to its own cluster's name, so it must scrape no other.
        params:
          cluster: [CLUSTER]
        follow_redirects: false
        honor_labels: true
        http_headers:
          x-functions-key:
            # The entry `joinery-key` of the Secret ama-metrics-mtls-secret.
            files: [/etc/prometheus/certs/joinery-key]
        static_configs:
          - targets: [APP.azurewebsites.net]
