# Prometheus alert rules for Loanleaf. List this file under `rule_files`; see docs/monitoring.md.
# Every replica serves the same gauges, so each rule takes their maximum.
groups:
  - name: loanleaf-models
    rules:
      - alert: LoanleafModelDecayed
        expr: max by (model, alias, measure) (loanleaf_monitoring_alarm{shadow="false", measure=~"auc|bad_rate"}) == 1
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: "Loans of {{ $labels.model }} ({{ $labels.alias }}) end worse than in validation: {{ $labels.measure }}."

      - alert: LoanleafDecisionsShifted
        expr: max by (model, alias, measure) (loanleaf_monitoring_alarm{shadow="false", measure=~"approval|score"}) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Decisions of {{ $labels.model }} ({{ $labels.alias }}) have shifted: {{ $labels.measure }}."

      - alert: LoanleafFeatureShifted
        expr: max by (model, alias, feature) (loanleaf_monitoring_alarm{shadow="false", feature!=""}) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Applicants to {{ $labels.model }} ({{ $labels.alias }}) have changed in {{ $labels.feature }}."

  - name: loanleaf-service
    rules:
      - alert: LoanleafMonitoringFailed
        expr: max by (model, alias) (loanleaf_monitoring_failed) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.model }} ({{ $labels.alias }}) cannot be monitored. The worker's log says why."

      - alert: LoanleafMonitoringStale
        expr: |
          sum by (model) (increase(loanleaf_decisions_total[30m])) > 0
          unless on (model) time() - max by (model) (loanleaf_monitoring_timestamp_seconds) < 3600
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.model }} is scoring, but its gauges do not follow. Is a worker running?"

      - alert: LoanleafServerErrors
        expr: sum(rate(loanleaf_requests_total{status=~"5.."}[5m])) / sum(rate(loanleaf_requests_total[5m])) > 0.01
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Over 1% of requests to Loanleaf fail.
