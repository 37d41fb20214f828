{{- $settings := include "berth.settings" . | fromYaml -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: berth
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "berth.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  progressDeadlineSeconds: {{ .Values.progressDeadlineSeconds | default 180 }}
  selector:
    matchLabels: {{- include "berth.selector" . | nindent 6 }}
  strategy:
    {{- if $settings.elects }}
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      {{- /* On the host's network a new pod may have no node until an old one has left its ports. */}}
      maxUnavailable: {{ empty .Values.hostNetwork | ternary 0 1 }}
    {{- else }}
    type: Recreate
    {{- end }}
  template:
    metadata:
      labels: {{- merge (include "berth.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- /* Berth reads its configuration once, so a change must replace the pods. */}}
        berth.dev/config-digest: {{ include "berth.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: berth
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}{{ dict $field . | toYaml | nindent 6 }}{{ end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "berth.selector" . | nindent 14 }}
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: berth
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - controller
            - --config=/etc/berth/config.yaml
            {{- /* YAML reads a bare `off` as false. */}}
            - --fit={{ .Values.fit | default "off" }}
            {{- range list "assumeExtendedTolerations" "minValuesPolicy" "holdAfter" "holdExpiry" "raceTimeout" "roomGrace" "scaleUpGrace" "stockOutBackoff" "autoscalerTimeout" "slotLapse" "publishEstimates" "logLevel" }}
            {{- if hasKey $.Values . }}
            - --{{ kebabcase . }}={{ get $.Values . }}
            {{- end }}
            {{- end }}
          {{- with .Values.env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: webhook
              containerPort: {{ $settings.webhookPort }}
            - name: health
              containerPort: {{ $settings.healthPort }}
            {{- if ne $settings.metricsPort "0" }}
            - name: metrics
              containerPort: {{ $settings.metricsPort }}
            {{- end }}
          livenessProbe:
            httpGet:
              path: {{ $settings.livenessPath }}
              port: health
            initialDelaySeconds: 15
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: {{ $settings.readinessPath }}
              port: health
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            {{- /* The API server goes on calling a pod for a moment after it is deleted. */}}
            preStop:
              exec:
                command: [sleep, "5"]
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: config
              mountPath: /etc/berth
              readOnly: true
            {{- if .Values.certificateSecret }}
            - name: certificate
              mountPath: {{ $settings.certDir | quote }}
              readOnly: true
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: berth
        {{- with .Values.certificateSecret }}
        - name: certificate
          secret:
            secretName: {{ quote . }}
        {{- end }}
