{{- /* Values that the schema passes one by one, but that contradict each other. */}}
{{- range $component := list "agent" "controller" }}
{{- range (get $.Values $component).reclaim.rules }}
{{- if not (include "bilge.runs" (list $ .)) }}
{{- fail (printf "%s.reclaim.rules names %s, which config.rules turns off" $component .) }}
{{- end }}
{{- end }}
{{- $runsAny := false }}
{{- range keys (get ($.Files.Get "files/rules.yaml" | fromYaml) $component) }}
{{- $runsAny = or $runsAny (include "bilge.runs" (list $ .)) }}
{{- end }}
{{- if and (get $.Values $component).enabled (not $runsAny) }}
{{- fail (printf "config.rules turns off every rule of the %s; leave one on, or set %s.enabled to false" $component $component) }}
{{- end }}
{{- end }}
{{- if and .Values.controller.trimCronJobs (not (include "bilge.runs" (list . "cronjob-pileup"))) }}
{{- fail "controller.trimCronJobs needs the rule cronjob-pileup, which config.rules turns off" }}
{{- end }}
{{- if and .Values.agent.relieve.enabled (not (include "bilge.runs" (list . "node-pressure"))) }}
{{- fail "agent.relieve needs the rule node-pressure, which config.rules turns off" }}
{{- end }}
{{- if and (not .Values.agent.enabled) (include "bilge.agentActs" .) }}
{{- fail "agent.reclaim.rules and agent.relieve need agent.enabled" }}
{{- end }}
{{- if and (not .Values.controller.enabled) (include "bilge.notifies" .) }}
{{- fail "controller.notices needs controller.enabled" }}
{{- end }}
{{- with .Values }}
{{- if and (not .controller.enabled) (or .controller.reclaim.rules .controller.trimCronJobs .admission.cronJobCap.enabled (compact (values .admission.defaults))) }}
{{- fail "controller.reclaim.rules, controller.trimCronJobs, admission.cronJobCap and admission.defaults need controller.enabled" }}
{{- end }}
{{- end }}
