# For people who only scan. The chart binds nobody to it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "bilge.clusterMetadata" (list . "-view") | nindent 2 }}
rules:
  - { apiGroups: [kubebilge.dev], resources: [clusterreports, nodereports], verbs: [get, list, watch] }
  - { apiGroups: [''], resources: [nodes], verbs: [get, list, watch] }
  - { apiGroups: [''], resources: [namespaces, pods], verbs: [get, list] }
  - { apiGroups: [''], resources: [events, persistentvolumes, resourcequotas], verbs: [list] }
  - { apiGroups: [batch], resources: [cronjobs, jobs], verbs: [get, list] }
  - { apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [get] }
  - { apiGroups: [''], resources: [persistentvolumeclaims, persistentvolumes, replicationcontrollers], verbs: [get] }
  - { apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [get] }
  - { apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list] }
  - { nonResourceURLs: [/metrics], verbs: [get] }
  {{- include "bilge.blockerRights" . | nindent 2 }}
---
# For `bilge --node`. It amounts to root on every node. The chart binds nobody to it.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "bilge.metadata" (list . "-node-access") | nindent 2 }}
rules:
  - { apiGroups: [''], resources: [pods], verbs: [get, list] }
  - { apiGroups: [''], resources: [pods/exec], verbs: [get, create] }
  # The short-lived pod, for a node without an agent
  - { apiGroups: [batch], resources: [jobs], verbs: [create, delete] }
  - { apiGroups: [''], resources: [events], verbs: [list] }
