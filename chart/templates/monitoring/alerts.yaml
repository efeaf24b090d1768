{{- with .Values.monitoring.alerts }}
{{- if .enabled }}
{{- $all := $.Files.Get "files/alerts.yaml" | replace "SILENT_AFTER_SECONDS" (toString (int .silentAfterSeconds)) | fromYaml }}
{{- $skip := .skip }}
{{- $rules := list }}
{{- range $all.rules }}
{{- if and (not (has .alert $skip)) (or (not .needs) (get $.Values .needs).enabled) }}
{{- $rules = append $rules (omit . "needs") }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "bilge.metadataWith" (list $ "" .labels) | nindent 2 }}
spec:
  groups:
    - name: bilge
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}
{{- end }}
