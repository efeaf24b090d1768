{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "bilge.metadataWith" (list $ "-dashboard" .labels) | nindent 2 }}
  annotations: {{ toJson .annotations }}
data:
  bilge.json: {{ $.Files.Get "files/dashboard.json" | quote }}
{{- end }}
{{- end }}
