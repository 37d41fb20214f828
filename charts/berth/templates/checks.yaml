{{- /* Combinations that the schema cannot refuse. It renders nothing. */}}
{{- $settings := include "berth.settings" . | fromYaml }}
{{- $kinds := .Files.Get "kinds.yaml" | fromYaml }}

{{- range $settings.frameworks }}
  {{- if not (hasKey $kinds .) }}
    {{- fail (printf "config.integrations.frameworks: %q is not one of %s" . (keys $kinds | sortAlpha | join ", ")) }}
  {{- end }}
{{- end }}

{{- if eq $settings.healthPort "0" }}
  {{- fail "config.health.healthProbeBindAddress cannot be \"0\": the pods' probes need it" }}
{{- end }}

{{- $config := include "berth.config" . | fromYaml }}
{{- range $field, $address := dict "webhook.host" ($config.webhook).host "health.healthProbeBindAddress" ($config.health).healthProbeBindAddress }}
  {{- if regexMatch `^(127\.|localhost|\[?::1(\]|$))` (toString $address) }}
    {{- fail (printf "config.%s is on loopback, where nothing outside the pod can reach it" $field) }}
  {{- end }}
{{- end }}

{{- if and (eq $settings.metricsPort "0") (or .Values.metrics.serviceMonitor.enabled .Values.metrics.alerts.enabled) }}
  {{- fail "metrics.serviceMonitor and metrics.alerts need metrics, but config.metrics.bindAddress is \"0\"" }}
{{- end }}

{{- if and (not $settings.elects) (gt (int .Values.replicas) 1) }}
  {{- fail "without config.leaderElection.leaderElect, each replica would hand out the whole quota: set replicas to 1" }}
{{- end }}

{{- range (lookup "coordination.k8s.io/v1" "Lease" "" "").items }}
  {{- if and (eq .metadata.name $settings.leaseName) (ne .metadata.namespace $settings.leaseNamespace) }}
    {{- fail (printf "Kueue or Berth has its Lease in namespace %[1]s, and two leaders would hand out the same quota. Install Berth in %[1]s or, if that controller is gone for good, run: kubectl -n %[1]s delete lease %[2]s" .metadata.namespace .metadata.name) }}
  {{- end }}
{{- end }}
