{{/* What the values switch on. Each gives "true" or nothing. */}}

{{/* Takes (list $ RULE). */}}
{{- define "bilge.runs" -}}
{{- $rule := get ((first .).Values.config.rules | default dict) (last .) | default dict -}}
{{- if ne (toJson $rule.enabled) "false" }}true{{ end -}}
{{- end -}}

{{/* Takes (list $ RULE), for a cluster rule. */}}
{{- define "bilge.reclaims" -}}
{{- $rules := (first .).Values.controller.reclaim.rules -}}
{{- if and (include "bilge.runs" .) (or (has "all" $rules) (has (last .) $rules)) }}true{{ end -}}
{{- end -}}

{{/* Takes (list RECLAIM ACTION). */}}
{{- define "bilge.allows" -}}
{{- if or (has "disruptive" (first .).allow) (has (last .) (first .).allow) }}true{{ end -}}
{{- end -}}

{{- define "bilge.agentActs" -}}
{{- if or .Values.agent.reclaim.rules .Values.agent.relieve.enabled }}true{{ end -}}
{{- end -}}

{{- define "bilge.agentEvicts" -}}
{{- if .Values.agent.relieve.enabled }}{{ include "bilge.allows" (list .Values.agent.reclaim "evict-pod") }}{{ end -}}
{{- end -}}

{{- define "bilge.notifies" -}}
{{- if (.Values.controller.notices).secret }}true{{ end -}}
{{- end -}}

{{- define "bilge.validates" -}}
{{- if and .Values.controller.enabled (or .Values.admission.lintWarnings .Values.admission.cronJobCap.enabled) }}true{{ end -}}
{{- end -}}

{{- define "bilge.mutates" -}}
{{- if and .Values.controller.enabled (compact (values .Values.admission.defaults)) }}true{{ end -}}
{{- end -}}

{{- define "bilge.admits" -}}
{{- or (include "bilge.validates" .) (include "bilge.mutates" .) -}}
{{- end -}}
