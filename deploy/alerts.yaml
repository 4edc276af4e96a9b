# Prometheus rules on the gauge `attestmem.attention`, which has a series for each kind of item that
# `attestmem status` lists. That command, or the console, says what to do.
groups:
  - name: attestmem
    rules:
      - alert: AttestmemCannotBeReliedOn
        expr: max by (attestmem_store, attestmem_kind) (attestmem_attention{attestmem_kind=~"models|verification|anchor"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.attestmem_store }}: {{ $labels.attestmem_kind }}"}
      - alert: AttestmemNeedsAnOperator
        expr: max by (attestmem_store, attestmem_kind) (attestmem_attention{attestmem_kind=~"late_sweep|lagging_witness|calibration|languages"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.attestmem_store }}: {{ $labels.attestmem_kind }}"}
      - alert: AttestmemDeadlineMissed
        expr: max by (attestmem_store, attestmem_kind) (attestmem_attention{attestmem_kind=~"overdue_requests|overdue_notices"}) > 0
        for: 15m
        labels: {severity: warning, team: privacy}
        annotations: {summary: "{{ $labels.attestmem_store }}: {{ $labels.attestmem_kind }}, {{ $value }}"}
      - alert: AttestmemWaitsForAnOfficer
        expr: max by (attestmem_store, attestmem_kind) (attestmem_attention{attestmem_kind=~"restore|awaiting_approval|unreviewed_mentions|unconfirmed_notices"}) > 0
        for: 3d
        labels: {severity: info, team: privacy}
        annotations: {summary: "{{ $labels.attestmem_store }}: {{ $labels.attestmem_kind }}, {{ $value }}"}
      - alert: AttestmemIsSilent
        expr: absent(attestmem_attention)
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "No store reports its state."}
