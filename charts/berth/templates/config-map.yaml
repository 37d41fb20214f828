apiVersion: v1
kind: ConfigMap
metadata:
  name: berth
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "berth.labels" . | nindent 4 }}
data:
  config.yaml: | {{- include "berth.config" . | nindent 4 }}
