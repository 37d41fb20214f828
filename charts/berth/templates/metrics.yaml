{{- if ne (include "berth.settings" . | fromYaml).metricsPort "0" -}}
apiVersion: v1
kind: Service
metadata:
  name: berth-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "berth.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  selector: {{- include "berth.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: 8443
      targetPort: metrics
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-metrics-reader
  labels: {{- include "berth.labels" . | nindent 4 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
{{- $readers := .Values.metrics.readers }}
{{- if .Values.metrics.serviceMonitor.enabled }}
  {{- $readers = append $readers (dict "namespace" .Release.Namespace "name" "berth-metrics-reader") }}
{{- end }}
{{- with $readers }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-metrics-reader
  labels: {{- include "berth.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: berth-metrics-reader
subjects:
  {{- range . }}
  - kind: ServiceAccount
    name: {{ quote .name }}
    namespace: {{ quote .namespace }}
  {{- end }}
{{- end }}
{{- end }}
