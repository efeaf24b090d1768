{{- if .Values.agent.enabled }}
{{- $agent := list . "agent" }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "bilge.metadata" (list . "-agent") | nindent 2 }}
    app.kubernetes.io/component: agent
spec:
  selector:
    matchLabels:
      {{- include "bilge.selector" $agent | nindent 6 }}
  updateStrategy:
    rollingUpdate: { maxUnavailable: {{ toJson .Values.agent.maxUnavailable }} }
  template:
    metadata:
      {{- include "bilge.podMetadata" $agent | nindent 6 }}
    spec:
      serviceAccountName: {{ include "bilge.name" . }}-agent
      hostPID: true
      {{- if not .Values.agent.priorityClassName }}
      priorityClassName: {{ include "bilge.name" . }}-agent
      {{- end }}
      terminationGracePeriodSeconds: 45
      {{- include "bilge.placement" $agent | nindent 6 }}
      containers:
        - name: agent
          {{- include "bilge.image" . | nindent 10 }}
          {{- /* Less memory for a little more time. V8 takes these only as it starts. */}}
          command:
            - node
            - --max-semi-space-size=1
            - --v8-pool-size=1
            - --optimize-for-size
            - --max-opt=0
            - --heap-growing-percent=10
            - --no-concurrent-array-buffer-sweeping
            - /usr/local/bin/bilge
          args:
            {{- include "bilge.args" $agent | nindent 12 }}
            {{- include "bilge.metricsArg" . | nindent 12 }}
            - --node-name=$(NODE_NAME)
            {{- with .Values.agent.kubeletRoot }}
            - {{ printf "--kubelet-root=%s" . | quote }}
            {{- end }}
            {{- with .Values.agent.runtimeEndpoint }}
            - {{ printf "--runtime-endpoint=%s" . | quote }}
            {{- end }}
            {{- if include "bilge.agentActs" . }}
            {{- range .Values.agent.reclaim.allow }}
            - --allow={{ . }}
            {{- end }}
            - --max-acting-nodes={{ int .Values.agent.reclaim.maxActingNodes }}
            - --acting-pause={{ .Values.agent.reclaim.pause }}
            {{- end }}
            {{- if .Values.agent.relieve.enabled }}
            - --relieve
            {{- range .Values.agent.relieve.targets }}
            - {{ printf "--target=%s" . | quote }}
            {{- end }}
            {{- end }}
          env:
            {{- include "bilge.podEnv" . | nindent 12 }}
            - { name: NODE_NAME, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }
            - { name: BILGE_IN_POD, value: 'true' }
            - { name: MALLOC_ARENA_MAX, value: '1' }
            {{- /* So that glibc gives back what a reading's buffers took. */}}
            - { name: MALLOC_MMAP_THRESHOLD_, value: '32768' }
            - { name: MALLOC_TRIM_THRESHOLD_, value: '32768' }
            - { name: MALLOC_TOP_PAD_, value: '0' }
          ports:
            - { name: metrics, containerPort: 9757 }
          {{- /* It is ready once it has started, so a readiness probe would only cost CPU. */}}
          {{- include "bilge.probes" . | nindent 10 }}
          resources: {{ toJson .Values.agent.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext: { privileged: true, runAsUser: 0, runAsGroup: 0, readOnlyRootFilesystem: true }
          volumeMounts:
            - { name: config, mountPath: /etc/bilge, readOnly: true }
            - { name: state, mountPath: /var/lib/bilge }
      volumes:
        {{- include "bilge.configVolume" . | nindent 8 }}
        {{- /* The only hostPath. One above the kubelet's folder would pin the mounts in it. */}}
        - name: state
          hostPath: { path: /var/lib/bilge, type: DirectoryOrCreate }
{{- end }}
