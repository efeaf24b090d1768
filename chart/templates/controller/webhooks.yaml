{{- /* Takes (list $ NAME PATH). It sets no caBundle, so that an upgrade leaves the controller's alone. */}}
{{- define "bilge.webhook" -}}
{{- $root := first . -}}
name: {{ index . 1 }}.kubebilge.dev
admissionReviewVersions: [v1]
failurePolicy: Ignore
sideEffects: NoneOnDryRun
timeoutSeconds: {{ int $root.Values.admission.timeoutSeconds }}
clientConfig:
  service: { namespace: {{ $root.Release.Namespace | quote }}, name: {{ include "bilge.name" $root }}-webhook, path: {{ last . }}, port: 443 }
namespaceSelector:
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: {{ concat (list "kube-system" $root.Release.Namespace) $root.Values.admission.skipNamespaces | uniq | toJson }}
{{- end -}}

{{- $admission := .Values.admission }}
{{- $hasConditions := semverCompare ">=1.28.0-0" .Capabilities.KubeVersion.Version }}
{{- if include "bilge.admits" . }}
# No data: the controller keeps its certificate here, and an upgrade leaves it alone.
apiVersion: v1
kind: Secret
metadata:
  {{- include "bilge.metadata" (list . "-webhook") | nindent 2 }}
type: Opaque
---
apiVersion: v1
kind: Service
metadata:
  {{- include "bilge.metadata" (list . "-webhook") | nindent 2 }}
spec:
  selector:
    {{- include "bilge.selector" (list . "controller") | nindent 4 }}
  ports:
    - { name: webhook, port: 443, targetPort: webhook }
{{- end }}
{{- if include "bilge.validates" . }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "bilge.clusterMetadata" (list . "") | nindent 2 }}
webhooks:
  {{- /* One webhook for both features, or a new Job would be reviewed, and counted, twice. */}}
  - {{ include "bilge.webhook" (list . "validate" "/validate") | indent 4 | trim }}
    rules:
      - { apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE] }
      - { apiGroups: [batch], apiVersions: [v1], resources: [cronjobs], operations: [CREATE, UPDATE] }
      {{- if $admission.lintWarnings }}
      - { apiGroups: [apps], apiVersions: [v1], resources: [daemonsets, deployments, statefulsets], operations: [CREATE, UPDATE] }
      - { apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE] }
      {{- end }}
    {{- if $hasConditions }}
    {{- $isOwned := "(has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(o, has(o.controller) && o.controller))" }}
    matchConditions:
      - name: ownerless-pods
        expression: {{ printf "request.resource.resource != 'pods' || !%s" $isOwned | quote }}
      {{- if not $admission.cronJobCap.enabled }}
      - name: ownerless-jobs
        expression: {{ printf "request.resource.resource != 'jobs' || !%s" $isOwned | quote }}
      {{- end }}
    {{- end }}
{{- end }}
{{- if include "bilge.mutates" . }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "bilge.clusterMetadata" (list . "") | nindent 2 }}
webhooks:
  - {{ include "bilge.webhook" (list . "defaults" "/mutate") | indent 4 | trim }}
    rules:
      {{- if $admission.defaults.activeDeadline }}
      - { apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE] }
      {{- end }}
      {{- if or $admission.defaults.activeDeadline $admission.defaults.concurrencyPolicy }}
      - { apiGroups: [batch], apiVersions: [v1], resources: [cronjobs], operations: [CREATE] }
      {{- end }}
      {{- if $admission.defaults.memorySizeLimit }}
      - { apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE] }
      {{- end }}
    {{- if $hasConditions }}
    matchConditions:
      - name: wanted
        expression: >-
          request.resource.resource != 'pods' || (has(object.spec.volumes) &&
          object.spec.volumes.exists(v, has(v.emptyDir) && has(v.emptyDir.medium) && v.emptyDir.medium == 'Memory'))
    {{- end }}
{{- end }}
