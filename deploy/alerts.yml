# For a Prometheus job named msdgr, which scrapes each server with a key of the scope metrics.
groups:
  - name: msdgr
    rules:
      - alert: MsdgrDown
        expr: up{job="msdgr"} == 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.instance }} or its database is unreachable"}
      - alert: MsdgrFailing
        expr: >
          sum(rate(msdgr_calls_total{outcome=~"unavailable|overloaded|internal"}[5m]))
          / sum(rate(msdgr_calls_total{call!="metrics"}[5m])) > 0.01
        for: 5m
        labels: {severity: page}
        annotations: {summary: Over 1% of calls fail on the server's side}
      - alert: MsdgrSlow
        expr: >
          histogram_quantile(0.99, sum by (le) (rate(msdgr_call_seconds_bucket{call=~"verify|identify"}[5m]))) > 1
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: One decision in a hundred takes over a second}
      - alert: MsdgrRedisAway
        expr: msdgr_redis_away == 1
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.instance }} cannot reach Redis, and counts rate limits by itself"}
      - alert: MsdgrClockDoubted
        expr: msdgr_clock_doubted == 1
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "The clock of {{ $labels.instance }} has jumped. Correct it, or run msdgr trust-clock if it is right"}
      - alert: MsdgrDamagedSubjects
        expr: max(msdgr_damaged_subjects) > 0
        labels: {severity: ticket}
        annotations: {summary: "Subjects are refused because their stored data is damaged. msdgr export names them"}
      - alert: MsdgrLockouts
        expr: sum(increase(msdgr_calls_total{outcome="locked"}[15m])) > 3
        labels: {severity: ticket}
        annotations: {summary: Somebody keeps trying a locked subject; see the audit trail}
      - alert: MsdgrRefusedKeys
        expr: sum(increase(msdgr_calls_total{outcome=~"unauthenticated|forbidden"}[15m])) > 50
        labels: {severity: ticket}
        annotations: {summary: Many calls come with a wrong key}
      # Every server reports every camera. `msdgr cameras forget` ends the alerts of one that was taken down.
      - alert: MsdgrCameraSilent
        expr: time() - max by (gallery, camera) (msdgr_camera_last_seen_timestamp_seconds{heartbeats="true"}) > 120
        for: 1m
        labels: {severity: page}
        annotations: {summary: "The camera {{ $labels.camera }} of {{ $labels.gallery }} sends no heartbeats"}
      # A camera without heartbeats is seen only when it sends an image, so a long weekend must not count.
      - alert: MsdgrCameraUnused
        expr: time() - max by (gallery, camera) (msdgr_camera_last_seen_timestamp_seconds{heartbeats="false"}) > 4 * 86400
        labels: {severity: ticket}
        annotations: {summary: "The camera {{ $labels.camera }} of {{ $labels.gallery }} has sent nothing for four days"}
