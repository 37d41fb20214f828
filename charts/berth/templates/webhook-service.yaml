{{- /* A pod gets ready only once the API server has reached one through the second Service, which takes no other call. */}}
{{- range $name := list "berth-webhook" "berth-webhook-probe" }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "berth.labels" $ | nindent 4 }}
spec:
  selector: {{- include "berth.selector" $ | nindent 4 }}
  {{- if hasSuffix "-probe" $name }}
  publishNotReadyAddresses: true
  {{- end }}
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
{{- end }}
