# For `promtool test rules`. Each minute has 1,000 deliveries.
rule_files: [../../../docs/alerts.yml]
evaluation_interval: 1m
tests:
  - name: 99.6% in time
    interval: 1m
    input_series:
      - {series: 'threadwork_deliveries_total{kind="step",outcome="delivered"}', values: 0+1000x60}
      - {series: 'threadwork_deliveries_total{kind="queue",outcome="dead"}', values: 0+500x60}
      - {series: 'threadwork_delivery_latency_seconds_bucket{kind="step",le="30.0"}', values: 0+996x60}
    alert_rule_test:
      - {eval_time: 1h, alertname: ThreadworkDeliveryObjectiveMissed, exp_alerts: []}
  - name: 99.4% in time
    interval: 1m
    input_series:
      - {series: 'threadwork_deliveries_total{kind="step",outcome="delivered"}', values: 0+1000x60}
      - {series: 'threadwork_delivery_latency_seconds_bucket{kind="step",le="30.0"}', values: 0+994x60}
    alert_rule_test:
      - {eval_time: 1h, alertname: ThreadworkDeliveriesLate, exp_alerts: []}
      - eval_time: 1h
        alertname: ThreadworkDeliveryObjectiveMissed
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations: {summary: Under 99.5% of the last day's deliveries arrived within 30 s.}
  - name: all are given up
    interval: 1m
    input_series:
      - {series: 'threadwork_deliveries_total{kind="step",outcome="dead"}', values: 0+1000x60}
    alert_rule_test:
      - eval_time: 10m
        alertname: ThreadworkDeliveriesLate
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: Over 7.2% of the last hour's deliveries took more than 30 s, or were given up.
