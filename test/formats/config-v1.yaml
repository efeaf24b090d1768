version: 1
minAge: 30m
failOn: critical
maxActions: 200
actionsPerSecond: 5
journalFolder: /var/log/bilge
exclude:
  - namespace: 'ci-*'
rules:
  memory-volume-oom-loop:
    enabled: false
  terminated-pod-volume:
    minAge: 1h
    thresholds:
      criticalMemory: 512Mi
    exclude:
      - { kind: Pod, name: 'debug-*', node: node-1 }
