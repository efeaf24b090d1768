{{- if .Values.controller.enabled }}
{{- $name := include "bilge.name" . }}
{{- $reclaim := .Values.controller.reclaim }}
{{- $leases := ternary (list "controller" "cap") (list "controller") .Values.admission.cronJobCap.enabled }}
{{- if include "bilge.notifies" . }}
{{- $leases = append $leases "notices" }}
{{- end }}
{{- $declared := .Files.Get "files/rules.yaml" | fromYaml }}
{{- $acting := ternary $declared.owners list (not (empty .Values.admission.defaults.memorySizeLimit)) }}
{{- range $id, $rule := $declared.controller }}
{{- $reclaims := include "bilge.reclaims" (list $ $id) }}
{{- $trims := and $.Values.controller.trimCronJobs (eq $id "cronjob-pileup") }}
{{- range $action, $facts := $rule.actions }}
{{- if or (and $facts.mayBeSafe (or $reclaims $trims)) (and $reclaims (include "bilge.allows" (list $reclaim $action))) }}
{{- $acting = concat $acting $facts.rights }}
{{- end }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "bilge.metadata" (list . "-controller") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "bilge.clusterMetadata" (list . "-controller") | nindent 2 }}
rules:
  {{- range $declared.always }}
  - {{ toJson . }}
  {{- end }}
  {{- range $id, $rule := $declared.controller }}
  {{- if and $rule.reads (include "bilge.runs" (list $ $id)) }}
  # {{ $id }}
  {{- range $rule.reads }}
  - {{ toJson . }}
  {{- end }}
  {{- end }}
  {{- end }}
  # To publish
  - { apiGroups: [kubebilge.dev], resources: [clusterreports], verbs: [create] }
  - { apiGroups: [kubebilge.dev], resources: [clusterreports], resourceNames: [cluster], verbs: [get, update] }
  - { apiGroups: [''], resources: [events], verbs: [create, patch] }
  {{- if include "bilge.notifies" . }}
  # To post the agents' critical findings
  - { apiGroups: [kubebilge.dev], resources: [nodereports], verbs: [list, watch] }
  {{- end }}
  {{- if include "bilge.admits" . }}
  # To set the caBundle
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [{{ $name }}]
    verbs: [get, patch]
  {{- end }}
  {{- with uniq $acting }}
  # To act, and first to look for kubebilge.dev/keep on a pod's owners
  {{- range . }}
  - {{ toJson . }}
  {{- end }}
  {{- end }}
---
{{ include "bilge.binding" (list . "controller" "ClusterRole") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "bilge.metadata" (list . "-controller") | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, update]
    resourceNames:
      {{- range $leases }}
      - {{ $name }}-{{ . }}
      {{- end }}
  {{- include "bilge.leaseCreation" . | nindent 2 }}
  {{- if include "bilge.admits" . }}
  - { apiGroups: [''], resources: [secrets], resourceNames: [{{ $name }}-webhook], verbs: [get, update] }
  {{- end }}
---
{{ include "bilge.binding" (list . "controller" "Role") }}
{{- range $leases }}
---
# No spec, so that an upgrade leaves the holder alone.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  {{- include "bilge.metadata" (list $ (printf "-%s" .)) | nindent 2 }}
{{- end }}
{{- end }}
