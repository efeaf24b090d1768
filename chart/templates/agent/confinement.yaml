{{- /* From 1.30, policies are stable and a pod's token names its node. */}}
{{- if and .Values.agent.enabled .Values.agent.confineToNode (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- $name := include "bilge.name" . }}
{{- $isAgent := printf "request.userInfo.username == 'system:serviceaccount:%s:%s-agent'" .Release.Namespace $name }}
{{- $node := "request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "bilge.clusterMetadata" (list . "-own-node") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { apiGroups: [''], apiVersions: [v1], resources: [nodes, nodes/status], operations: [UPDATE] }
      - { apiGroups: [kubebilge.dev], apiVersions: ['*'], resources: [nodereports], operations: [CREATE, UPDATE] }
  matchConditions:
    - { name: agent, expression: {{ quote $isAgent }} }
  validations:
    - expression: {{ printf "object.metadata.name == %s" $node | quote }}
      reason: Forbidden
      message: an agent of bilge may write only its own Node and NodeReport
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "bilge.clusterMetadata" (list . "-own-node") | nindent 2 }}
spec:
  policyName: {{ $name }}-own-node
  validationActions: [Deny]
{{- if include "bilge.agentEvicts" . }}
---
# An Eviction does not name its pod's node, so the pods of its namespace are the policy's parameters.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "bilge.clusterMetadata" (list . "-own-pods") | nindent 2 }}
spec:
  # Parameters are fetched before the match conditions are tried, so Fail could hold up anyone's eviction.
  failurePolicy: Ignore
  paramKind: { apiVersion: v1, kind: Pod }
  matchConstraints:
    resourceRules:
      - { apiGroups: [''], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE] }
  matchConditions:
    - { name: agent, expression: {{ quote $isAgent }} }
  validations:
    - expression: {{ printf "params.metadata.name != request.name || (has(params.spec.nodeName) && params.spec.nodeName == %s)" $node | quote }}
      reason: Forbidden
      message: an agent of bilge may evict only the pods of its own node
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "bilge.clusterMetadata" (list . "-own-pods") | nindent 2 }}
spec:
  policyName: {{ $name }}-own-pods
  paramRef: { selector: {}, parameterNotFoundAction: Allow }
  validationActions: [Deny]
{{- end }}
{{- end }}
