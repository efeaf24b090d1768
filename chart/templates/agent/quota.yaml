{{- if and .Values.agent.enabled (hasPrefix "system-" (.Values.agent.priorityClassName | default "")) (ne .Release.Namespace "kube-system") }}
# Some clusters, GKE's among them, admit a system priority class outside kube-system only where a quota covers it.
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "bilge.metadata" (list . "-agent") | nindent 2 }}
spec:
  hard: { pods: 100k }
  scopeSelector:
    matchExpressions:
      - { scopeName: PriorityClass, operator: In, values: [{{ .Values.agent.priorityClassName }}] }
{{- end }}
