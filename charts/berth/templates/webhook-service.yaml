apiVersion: v1
kind: Service
metadata:
  name: berth-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "berth.labels" . | nindent 4 }}
spec:
  selector: {{- include "berth.selector" . | nindent 4 }}
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
