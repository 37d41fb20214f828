{{- if .Values.metrics.serviceMonitor.enabled -}}
{{- /* OpenShift lets no ServiceMonitor name a file, so Prometheus gets the token of an account that can only scrape. */ -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth-metrics-reader
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "berth.labels" . | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: berth-metrics-token
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "berth.labels" . | nindent 4 }}
  annotations:
    kubernetes.io/service-account.name: berth-metrics-reader
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: berth
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "berth.labels" . | fromYaml) .Values.metrics.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "berth.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: metrics
      scheme: https
      interval: {{ .Values.metrics.serviceMonitor.interval }}
      authorization:
        credentials:
          name: berth-metrics-token
          key: token
      {{- /* The metrics port shows the webhooks' certificate. */}}
      tlsConfig:
        serverName: berth-webhook.{{ .Release.Namespace }}.svc
        ca:
          secret:
            name: {{ .Values.certificateSecret | default "berth-webhook-cert" | quote }}
            key: {{ empty .Values.certificateSecret | ternary "berth-ca.crt" "ca.crt" }}
{{- end }}
