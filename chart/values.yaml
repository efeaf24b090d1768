# As it stands, bilge observes and warns. It changes nothing but its own objects and its Node condition.
# Helm refuses an unknown key, rule or action, inside config too, and a switch whose daemon or rule is turned off.

image:
  # Where you pushed the image that the Dockerfile builds. It has no shell: try `kubectl exec POD -- bilge explain`.
  # To build on another image than node:24-slim, pass --build-arg BASE=IMAGE, and for another architecture --platform.
  repository: kubebilge
  # Default: the chart's appVersion.
  tag: ''
  # Such as sha256:…; it wins over the tag.
  digest: ''
  pullPolicy: IfNotPresent
imagePullSecrets: []

# What the objects' names start with. Default: the release's name, followed by -bilge unless it holds that already.
fullnameOverride: ''

# bilge's config file, for both daemons: minAge, thresholds, exclusions. A rule that is turned off here loses its rights.
# A change restarts them.
config: {}

logLevel: info

agent:
  # Turning it off removes the NodeReports. `bilge after-uninstall --yes` then clears the Nodes' condition.
  enabled: true
  # The time between readings.
  interval: 1m
  reclaim:
    # The node rules whose remedies are carried out, or [all].
    rules: []
    # The disruptive actions that are permitted, to relieve as well, or [disruptive] for all.
    allow: []
    # How many nodes may act at once, and how long one that has acted keeps its turn.
    maxActingNodes: 1
    pause: 1m
  relieve:
    # Bring a node out of pressure. It evicts only with evict-pod in reclaim.allow.
    enabled: false
    # Such as 'nodefs.inodesFree>15%'. Default: the kubelet's thresholds plus a margin.
    targets: []
  # The same for every node. Default: found from the running kubelet.
  kubeletRoot: ''
  runtimeEndpoint: ''
  # From Kubernetes 1.30, an agent may write only what belongs to its own node. If agents may evict, that policy is
  # evaluated once for each pod in the namespace, at anyone's eviction.
  confineToNode: true
  # A kubelet under disk or PID pressure admits only the system classes. On a node with no pod slot left, the agent takes
  # the slot of one pod: the youngest of the lowest priority, if possible one whose disruption budget allows it. The API
  # server refuses preemptionPolicy: Never with a system class. Empty gives the agent a class that pushes no pod out, and
  # that waits on all such nodes.
  priorityClassName: system-cluster-critical
  # Of the agents, during a rollout.
  maxUnavailable: 10%
  resources:
    # With a system class, pods would be evicted from a full node to meet any request, a LimitRange's or a sidecar's too.
    # The cost of none: on a saturated node the agent gets the least CPU, and the OOM killer takes it early.
    requests: { cpu: '0', memory: '0', ephemeral-storage: '0' }
    # A run of `bilge --node` counts against this.
    limits: { memory: 512Mi }
  # Whatever these say, agents stay off Windows, Fargate and virtual nodes.
  nodeSelector: {}
  affinity: {}
  tolerations:
    - operator: Exists
  podLabels: {}
  podAnnotations: {}

controller:
  # Without the controller there is no webhook.
  enabled: true
  # One leads, and all serve the webhook. They spread over nodes, and a drain takes one at a time.
  replicas: 2
  # The time between readings.
  interval: 1m
  reclaim:
    # The cluster rules whose remedies are carried out, or [all].
    rules: []
    # The disruptive actions that are permitted: delete-job, delete-finished-job, delete-pod, suspend-cronjob, evict-pod,
    # or [disruptive] for all. finished-jobs and memory-volume-oom-loop have no other kind.
    allow: []
  # Remove a CronJob's never-started runs as new ones arrive.
  trimCronJobs: false
  # Post new critical findings, the agents' too, and the controller's own actions to a webhook.
  notices:
    # A Secret in the release's namespace, whose key `url` is the address. Empty is off. A new address needs no restart.
    secret: ''
    # slack or json.
    format: slack
    # What a notice calls this cluster.
    clusterName: ''
  priorityClassName: ''
  resources:
    # On a busy node the request is all that it gets, and a webhook that answers late is skipped.
    requests: { cpu: 250m, memory: 128Mi }
    limits: { memory: 768Mi }
  # These also place the uninstall hook. Both stay off Windows nodes, and off the virtual ones that Helm can see.
  # To run them on a virtual node all the same, name its label in the nodeSelector.
  nodeSelector: {}
  affinity: {}
  tolerations: []
  podLabels: {}
  podAnnotations: {}

# The controller's webhooks. They fail open.
admission:
  # Show lint warnings to whoever applies a workload.
  lintWarnings: true
  # Refuse a CronJob's new Job while it has this many unfinished ones.
  cronJobCap:
    enabled: false
    limit: 100
  # Each is applied where a new object sets none. Empty is off.
  defaults:
    # Such as 6h.
    activeDeadline: ''
    # Forbid or Replace.
    concurrencyPolicy: ''
    # Such as 256Mi.
    memorySizeLimit: ''
  # The webhook never sees these, kube-system or the release's own.
  skipNamespaces: []
  # After this, a request is admitted unchanged.
  timeoutSeconds: 5

monitoring:
  # /metrics takes a bearer token: the key `token` of this Secret. Default: one that the chart makes.
  # `helm template` makes a new one each time, so with a GitOps tool name your own. A new token needs no restart.
  tokenSecret: ''
  # Serve /metrics to whoever can reach the pods.
  anonymous: false
  # The first two need the Prometheus Operator. Their labels are what your Prometheus selects by.
  podMonitor:
    enabled: false
    interval: 1m
    labels: {}
  alerts:
    enabled: false
    labels: {}
    # The names of alerts to leave out.
    skip: []
    # A daemon whose latest reading is older than this is silent. Keep it well above both intervals.
    silentAfterSeconds: 900
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    labels: { grafana_dashboard: '1' }
    annotations: {}
