{{- if .Values.controller.enabled }}
{{- $controller := list . "controller" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "bilge.metadata" (list . "-controller") | nindent 2 }}
    app.kubernetes.io/component: controller
spec:
  replicas: {{ int .Values.controller.replicas }}
  revisionHistoryLimit: 3
  selector:
    matchLabels:
      {{- include "bilge.selector" $controller | nindent 6 }}
  template:
    metadata:
      {{- include "bilge.podMetadata" $controller | nindent 6 }}
    spec:
      serviceAccountName: {{ include "bilge.name" . }}-controller
      terminationGracePeriodSeconds: 45
      {{- include "bilge.placement" $controller | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "bilge.selector" $controller | nindent 14 }}
      containers:
        - name: controller
          {{- include "bilge.image" . | nindent 10 }}
          args:
            {{- include "bilge.args" $controller | nindent 12 }}
            {{- include "bilge.metricsArg" . | nindent 12 }}
            {{- if .Values.controller.reclaim.rules }}
            {{- range .Values.controller.reclaim.allow }}
            - --allow={{ . }}
            {{- end }}
            {{- end }}
            {{- if .Values.controller.trimCronJobs }}
            - --trim-cronjobs
            {{- end }}
            {{- if include "bilge.notifies" . }}
            - --notify-url-file=/etc/bilge-notices/url
            - --notify-format={{ .Values.controller.notices.format | default "slack" }}
            {{- with .Values.controller.notices.clusterName }}
            - {{ printf "--cluster-name=%s" . | quote }}
            {{- end }}
            {{- end }}
            {{- if include "bilge.admits" . }}
            - --webhook-listen=:9443
            {{- end }}
            {{- with .Values.admission }}
            {{- if .lintWarnings }}
            - --lint-warnings
            {{- end }}
            {{- if .cronJobCap.enabled }}
            - --cronjob-cap={{ int .cronJobCap.limit }}
            {{- end }}
            {{- range $key, $value := .defaults }}
            {{- if $value }}
            - --default-{{ kebabcase $key }}={{ $value }}
            {{- end }}
            {{- end }}
            {{- end }}
          env:
            {{- include "bilge.podEnv" . | nindent 12 }}
            - { name: XDG_STATE_HOME, value: /var/lib }
          ports:
            - { name: metrics, containerPort: 9757 }
            {{- if include "bilge.admits" . }}
            - { name: webhook, containerPort: 9443 }
            {{- end }}
          {{- include "bilge.probes" . | nindent 10 }}
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.controller.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            {{- include "bilge.unprivileged" . | nindent 12 }}
          volumeMounts:
            - { name: config, mountPath: /etc/bilge, readOnly: true }
            - { name: state, mountPath: /var/lib }
            {{- if include "bilge.notifies" . }}
            - { name: notices, mountPath: /etc/bilge-notices, readOnly: true }
            {{- end }}
      volumes:
        {{- include "bilge.configVolume" . | nindent 8 }}
        - name: state
          emptyDir: { sizeLimit: 1Gi }
        {{- if include "bilge.notifies" . }}
        - name: notices
          secret:
            secretName: {{ .Values.controller.notices.secret | quote }}
            items: [{ key: url, path: url }]
        {{- end }}
{{- if gt (int .Values.controller.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "bilge.metadata" (list . "-controller") | nindent 2 }}
spec:
  maxUnavailable: 1
  {{- if semverCompare ">=1.27.0-0" .Capabilities.KubeVersion.Version }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  {{- end }}
  selector:
    matchLabels:
      {{- include "bilge.selector" $controller | nindent 6 }}
{{- end }}
{{- end }}
