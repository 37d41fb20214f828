{{- if .Values.metrics.serviceMonitor.enabled -}}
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
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      {{- /* The metrics port shows the webhooks' certificate. */}}
      tlsConfig:
        serverName: berth-webhook.{{ .Release.Namespace }}.svc
        ca:
          secret:
            name: {{ .Values.certificateSecret | default "berth-webhook-cert" | quote }}
            key: {{ empty .Values.certificateSecret | ternary "berth-ca.crt" "ca.crt" }}
{{- end }}
