# Written by `npm run schemas`, from what the rules, their sources and their actions declare.

# always      the rights of the shared sources, which the controller has whichever rules it runs
# owners      the rights to look for kubebilge.dev/keep on a pod's owners
# agent       the rules that the agent runs
# controller  the rules that the controller runs, with the further rights of their sources and actions

always:
  - { apiGroups: [batch], resources: [cronjobs, jobs], verbs: [get, list, watch] }
  - { apiGroups: [''], resources: [namespaces, nodes, pods], verbs: [get, list, watch] }
owners:
  - { apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [get] }
  - { apiGroups: [''], resources: [replicationcontrollers], verbs: [get] }
agent:
  dead-runtime-records: {}
  dead-systemd-units: {}
  deleted-open-files: {}
  failed-systemd-units: {}
  growing-runtime-log: {}
  inotify-exhaustion: {}
  leaked-cgroups: {}
  leaked-ip-leases: {}
  leaked-loop-devices: {}
  leaked-shims: {}
  multiplying-mounts: {}
  node-pressure: {}
  orphaned-image-data: {}
  orphaned-pod-dir: {}
  orphaned-staging-mount: {}
  pinned-mount: {}
  stale-host-ports: {}
  terminated-pod-volume: {}
  unresponsive-mount: {}
  zombie-processes: {}
controller:
  cronjob-pileup:
    reads:
      - { apiGroups: [''], resources: [events], verbs: [list] }
      - { apiGroups: [''], resources: [resourcequotas], verbs: [list, watch] }
    actions:
      delete-job:
        mayBeSafe: true
        rights:
          - { apiGroups: [batch], resources: [jobs], verbs: [delete] }
          - { apiGroups: [''], resources: [pods], verbs: [delete] }
          - { apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [get] }
          - { apiGroups: [''], resources: [replicationcontrollers], verbs: [get] }
      suspend-cronjob:
        mayBeSafe: false
        rights:
          - { apiGroups: [batch], resources: [cronjobs], verbs: [patch] }
  finished-jobs:
    reads: []
    actions:
      delete-finished-job:
        mayBeSafe: false
        rights:
          - { apiGroups: [batch], resources: [jobs], verbs: [delete] }
          - { apiGroups: [''], resources: [pods], verbs: [delete] }
          - { apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [get] }
          - { apiGroups: [''], resources: [replicationcontrollers], verbs: [get] }
      delete-pod:
        mayBeSafe: false
        rights:
          - { apiGroups: [''], resources: [pods], verbs: [delete] }
          - { apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [get] }
          - { apiGroups: [''], resources: [replicationcontrollers], verbs: [get] }
  leftover-cordon:
    reads: []
    actions:
      uncordon:
        mayBeSafe: false
        rights:
          - { apiGroups: [''], resources: [nodes], verbs: [patch] }
  memory-volume-oom-loop:
    reads: []
    actions:
      evict-pod:
        mayBeSafe: false
        rights:
          - { apiGroups: [''], resources: [pods/eviction], verbs: [create] }
          - { apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [get] }
          - { apiGroups: [''], resources: [replicationcontrollers], verbs: [get] }
  object-flood:
    reads:
      - { nonResourceURLs: [/metrics], verbs: [get] }
      - { apiGroups: [apps], resources: [deployments], verbs: [get] }
      - { apiGroups: [apps], resources: [controllerrevisions, replicasets], verbs: [list] }
      - { apiGroups: [''], resources: [events], verbs: [list] }
    actions: {}
  owner-flood:
    reads:
      - { nonResourceURLs: [/metrics], verbs: [get] }
      - { apiGroups: [apps], resources: [deployments], verbs: [get] }
      - { apiGroups: [apps], resources: [controllerrevisions, replicasets], verbs: [list] }
      - { apiGroups: [''], resources: [events], verbs: [list] }
    actions: {}
  stalled-kubelet:
    reads: []
    actions: {}
  stopped-schedule:
    reads:
      - { apiGroups: [''], resources: [events], verbs: [list] }
    actions: {}
  stranded-storage:
    reads:
      - { apiGroups: [''], resources: [persistentvolumeclaims], verbs: [list] }
      - { apiGroups: [''], resources: [persistentvolumes], verbs: [list, watch] }
      - { apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list, watch] }
    actions: {}
  stuck-terminating:
    reads:
      - { nonResourceURLs: [/metrics], verbs: [get] }
      - { apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list] }
      - { apiGroups: [''], resources: [services], verbs: [get, list] }
      - { apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list] }
      - { apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [list] }
      - { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list] }
      - {
          apiGroups: [''],
          resources: [events, persistentvolumeclaims, replicationcontrollers, serviceaccounts],
          verbs: [list],
        }
      - { apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [list] }
      - {
          apiGroups: [admissionregistration.k8s.io],
          resources:
            [
              mutatingadmissionpolicies,
              mutatingadmissionpolicybindings,
              mutatingwebhookconfigurations,
              validatingadmissionpolicies,
              validatingadmissionpolicybindings,
              validatingwebhookconfigurations,
            ],
          verbs: [list],
        }
      - { apiGroups: [''], resources: [persistentvolumes, resourcequotas], verbs: [list, watch] }
      - { apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list] }
      - { apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list, watch] }
    actions: {}
  terminated-pod-flood:
    reads:
      - { apiGroups: [apps], resources: [daemonsets, replicasets, statefulsets], verbs: [get] }
    actions:
      delete-pod:
        mayBeSafe: true
        rights:
          - { apiGroups: [''], resources: [pods], verbs: [delete] }
          - { apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [get] }
          - { apiGroups: [''], resources: [replicationcontrollers], verbs: [get] }
