{{- /* Templates, not crds/, so that Helm upgrades and removes them. They hold nothing that the daemons cannot write again. */}}
{{- range $kind, $short := dict "NodeReport" "bnr" "ClusterReport" "bcr" }}
{{- /* With no agents, the reports that they left would be stale for good. */}}
{{- if or $.Values.agent.enabled (ne $kind "NodeReport") }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ lower $kind }}s.kubebilge.dev
  labels:
    {{- include "bilge.labels" $ | nindent 4 }}
spec:
  group: kubebilge.dev
  scope: Cluster
  names:
    kind: {{ $kind }}
    plural: {{ lower $kind }}s
    singular: {{ lower $kind }}
    shortNames: [{{ $short }}]
    categories: [bilge]
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - { name: Mode, type: string, jsonPath: .summary.mode }
        - { name: Critical, type: integer, jsonPath: .summary.critical }
        - { name: Warning, type: integer, jsonPath: .summary.warning }
        - { name: Info, type: integer, jsonPath: .summary.info }
        - { name: Blind, type: integer, jsonPath: .summary.blind }
        - { name: First-Limit, type: string, jsonPath: .summary.firstLimit }
        {{- /* kubectl shows a date column as an age, and one in the future as <invalid>. */}}
        - { name: Runs-Out, type: string, jsonPath: .summary.exhaustedAt }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          type: object
          description: What bilge last saw. Read it with `bilge scan` or `bilge ui`.
          required: [summary, staleAfterSeconds, report]
          x-kubernetes-preserve-unknown-fields: true
          properties:
            summary:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                mode: { type: string, description: observe or reclaim. }
                critical: { type: integer, description: Critical findings. }
                warning: { type: integer, description: Warnings. }
                info: { type: integer, description: Findings that are only for information. }
                blind: { type: integer, description: Rules that could not run. }
                firstLimit: { type: string, description: The limit that runs out first. }
                exhaustedAt: { type: string, description: When it is forecast to run out. }
            staleAfterSeconds:
              type: number
              description: A report that nothing has vouched for in this long is stale.
            report:
              type: object
              description: The report, as `bilge scan -o json` prints it, cut down to a bounded size.
              x-kubernetes-preserve-unknown-fields: true
{{- end }}
{{- end }}
