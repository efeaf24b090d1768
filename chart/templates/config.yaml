apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "bilge.metadata" (list . "-config") | nindent 2 }}
data:
  config.yaml: |
    {{- include "bilge.config" . | nindent 4 }}
