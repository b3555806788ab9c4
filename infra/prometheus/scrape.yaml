# One job for the whole fleet. `http_headers` needs Prometheus 2.55 or later.
scrape_configs:
  - job_name: joinery
    # A pass runs each minute, and each scrape is a billed run.
    scrape_interval: 1m
    # Long enough for a cold start.
    scrape_timeout: 30s
    scheme: https
    metrics_path: /api/status/metrics
    # A redirect would take the key along.
    follow_redirects: false
    # Each series names its own cluster.
    honor_labels: true
    http_headers:
      x-functions-key:
        files: [/etc/prometheus/secrets/joinery/key]
    static_configs:
      - targets: [APP.azurewebsites.net]
