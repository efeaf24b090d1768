{{- define "bilge.blockerRights" -}}
# stuck-terminating, to name what blocks a deletion
- { apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list] }
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  verbs: [list]
- { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list] }
- { apiGroups: [''], resources: [services], verbs: [get] }
- { apiGroups: [apps], resources: [daemonsets, deployments, statefulsets], verbs: [list] }
{{- end -}}

{{- define "bilge.leaseCreation" -}}
# To replace one that was deleted. RBAC cannot limit create by name.
- { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
{{- end -}}
