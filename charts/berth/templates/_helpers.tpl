{{/* A cluster has one Berth, so names do not depend on the release, and Helm refuses a second one. */}}
{{- define "berth.selector" -}}
app.kubernetes.io/name: berth
{{- end }}

{{- define "berth.labels" -}}
{{ include "berth.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The Configuration that Berth is given. */}}
{{- define "berth.config" -}}
{{- if kindIs "string" .Values.config }}{{ fail "config takes fields: give a file with --set-file configFile=FILE" }}{{ end }}
{{- $config := .Values.configFile | default "" | fromYaml }}
{{- with $config.Error }}{{ fail (printf "configFile is not a YAML map: %s" .) }}{{ end }}
{{- if and (kindIs "string" .Values.configFile) (empty $config) }}
  {{- fail "configFile is an empty file: give one that has settings, or leave the value out" }}
{{- end }}
{{- $config = .Values.config | default dict | toYaml | fromYaml | mergeOverwrite $config }}
{{- if ne ($config.namespace | default .Release.Namespace) .Release.Namespace }}
  {{- fail (printf "config.namespace is %s: install Berth in that namespace, or leave the field out" $config.namespace) }}
{{- end }}
{{- $_ := set $config "apiVersion" ($config.apiVersion | default "config.kueue.x-k8s.io/v1beta2") }}
{{- $_ = set $config "kind" ($config.kind | default "Configuration") }}
{{- if ne (print $config.apiVersion " " $config.kind) "config.kueue.x-k8s.io/v1beta2 Configuration" }}
  {{- fail (printf "config is a %q of %q, but must be a Configuration of config.kueue.x-k8s.io/v1beta2" $config.kind $config.apiVersion) }}
{{- end }}
{{- $_ = set $config "namespace" .Release.Namespace }}
{{- $_ = set $config "internalCertManagement" (dict
  "enable" (empty .Values.certificateSecret)
  "webhookServiceName" "berth-webhook"
  "webhookSecretName" "berth-webhook-cert") }}
{{- /* --set makes a number of the "0" that turns metrics off. */}}
{{- if eq (toString ($config.metrics).bindAddress) "0" }}{{ $_ = set $config.metrics "bindAddress" "0" }}{{ end }}
{{- toYaml $config }}
{{- end }}

{{/* What the templates need of the Configuration, with Berth's defaults. A port of "0" is turned off. */}}
{{- define "berth.settings" -}}
{{- $config := include "berth.config" . | fromYaml }}
webhookPort: {{ ($config.webhook).port | default 9443 | quote }}
healthPort: {{ ($config.health).healthProbeBindAddress | default ":8081" | splitList ":" | last | quote }}
metricsPort: {{ ($config.metrics).bindAddress | default ":8443" | splitList ":" | last | quote }}
livenessPath: /{{ ($config.health).livenessEndpointName | default "healthz" | trimPrefix "/" }}
readinessPath: /{{ ($config.health).readinessEndpointName | default "readyz" | trimPrefix "/" }}
certDir: {{ ($config.webhook).certDir | default "/tmp/k8s-webhook-server/serving-certs" | quote }}
elects: {{ ne (toString ($config.leaderElection).leaderElect) "false" }}
leaseName: {{ ($config.leaderElection).resourceName | default "c1f6bfd2.kueue.x-k8s.io" | quote }}
leaseNamespace: {{ ($config.leaderElection).resourceNamespace | default .Release.Namespace | quote }}
frameworks: {{ ($config.integrations).frameworks | default (list "batch/job") | uniq | toJson }}
hasExternalFrameworks: {{ not (empty ($config.integrations).externalFrameworks) }}
deletesJobs: {{ not (kindIs "invalid" (($config.objectRetentionPolicies).workloads).afterDeactivatedByKueue) }}
{{- end }}

{{/* One RBAC rule, from a list of an API group, resources, verbs and, optionally, an object's name. */}}
{{- define "berth.rule" }}
  - apiGroups: [{{ index . 0 | quote }}]
    resources: [{{ index . 1 }}]
    verbs: [{{ index . 2 }}]
    {{- if gt (len .) 3 }}
    resourceNames: [{{ index . 3 | quote }}]
    {{- end }}
{{- end }}

{{/*
A binding of Berth's account, then its role as far as `rules:`. It takes a list of the chart's context, a name and a
namespace, which is empty for the whole cluster.
*/}}
{{- define "berth.boundRole" -}}
{{- $root := index . 0 }}
{{- $metadata := dict "name" (index . 1) "labels" (include "berth.labels" $root | fromYaml) }}
{{- $kind := "ClusterRole" }}
{{- with index . 2 }}{{ $kind = "Role" }}{{ $_ := set $metadata "namespace" . }}{{ end -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $metadata.name }}
subjects:
  - kind: ServiceAccount
    name: berth
    namespace: {{ $root.Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules:
{{- end }}
