image: { repository: localhost/kubebilge, tag: lab, pullPolicy: Never }
config: { minAge: 0s }
agent:
  interval: 3s
  reclaim: { pause: 1s }
controller:
  interval: 3s
