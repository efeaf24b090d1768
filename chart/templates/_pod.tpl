{{- define "bilge.config" -}}
{{- toYaml (merge (deepCopy .Values.config) (dict "version" 1)) -}}
{{- end -}}

{{- define "bilge.image" -}}
{{- with .Values.image -}}
image: {{ ternary (printf "%s@%s" .repository .digest) (printf "%s:%s" .repository (.tag | default $.Chart.AppVersion)) (not (empty .digest)) | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end -}}
{{- end -}}

{{- define "bilge.unprivileged" -}}
runAsNonRoot: true
runAsUser: 65532
runAsGroup: 65532
readOnlyRootFilesystem: true
allowPrivilegeEscalation: false
capabilities: { drop: [ALL] }
seccompProfile: { type: RuntimeDefault }
{{- end -}}

{{/* The rest take (list $ COMPONENT). */}}

{{- define "bilge.podMetadata" -}}
{{- $root := first . -}}
{{- $own := get $root.Values (last .) -}}
labels:
  {{- toYaml (merge (include "bilge.selector" . | fromYaml) $own.podLabels) | nindent 2 }}
annotations:
  {{- toYaml (merge (dict "checksum/config" (include "bilge.config" $root | sha256sum)) $own.podAnnotations) | nindent 2 }}
{{- end -}}

{{- define "bilge.args" -}}
{{- $root := first . -}}
{{- $own := get $root.Values (last .) -}}
- {{ last . }}
- --name={{ include "bilge.name" $root }}
- --config=/etc/bilge/config.yaml
- --interval={{ $own.interval }}
- --log-level={{ $root.Values.logLevel }}
{{- range $own.reclaim.rules }}
- --reclaim={{ . }}
{{- end }}
{{- end -}}

{{- define "bilge.podEnv" -}}
- { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
- { name: POD_NAMESPACE, valueFrom: { fieldRef: { fieldPath: metadata.namespace } } }
{{- end -}}

{{/* Patient, for bilge matters most on a node that is short of everything. */}}
{{- define "bilge.probes" -}}
startupProbe:
  httpGet: { path: /healthz, port: metrics }
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 150
livenessProbe:
  httpGet: { path: /healthz, port: metrics }
  periodSeconds: 30
  timeoutSeconds: 10
  failureThreshold: 5
{{- end -}}
