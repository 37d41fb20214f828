{{- /* test/unit/chart holds these rules equal to what `berth controller` asks for at start-up. */}}
{{- $settings := include "berth.settings" . | fromYaml }}
{{- $kinds := .Files.Get "kinds.yaml" | fromYaml }}
{{- $kueue := "kueue.x-k8s.io" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "berth.labels" . | nindent 4 }}
---
{{ include "berth.boundRole" (list . "berth-controller" "") }}
  {{- template "berth.rule" list $kueue "cohorts, localqueues, provisioningrequestconfigs, workloadpriorityclasses" "list, watch" }}
  {{- template "berth.rule" list $kueue "admissionchecks, clusterqueues, resourceflavors, topologies" "list, watch, patch" }}
  {{- template "berth.rule" list $kueue "workloads" "list, watch, create, patch, delete" }}
  {{- template "berth.rule" list $kueue "admissionchecks/status, clusterqueues/status, cohorts/status, localqueues/status, workloads/status" "patch" }}
  {{- template "berth.rule" list $kueue "workloads/finalizers" "update" }}
  {{- template "berth.rule" list "" "limitranges, namespaces, nodes, persistentvolumeclaims, persistentvolumes, resourcequotas" "list, watch" }}
  {{- if .Values.protectNodes }}{{ template "berth.rule" list "" "nodes" "patch" }}{{ end }}
  {{- template "berth.rule" list "" "pods" "list, watch, patch" }}
  {{- template "berth.rule" list "" "pods/status" "patch" }}
  {{- template "berth.rule" list "" "events" "list, watch, create, patch" }}
  {{- template "berth.rule" list "scheduling.k8s.io" "priorityclasses" "list, watch" }}
  {{- template "berth.rule" list "node.k8s.io" "runtimeclasses" "list, watch" }}
  {{- template "berth.rule" list "storage.k8s.io" "csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments" "list, watch" }}
  {{- template "berth.rule" list "apiextensions.k8s.io" "customresourcedefinitions" "list, watch" }}
  {{- template "berth.rule" list "karpenter.sh" "nodeclaims, nodepools" "list, watch" }}
  {{- template "berth.rule" list "autoscaling.x-k8s.io" "provisioningrequests" "list, watch, create, delete" }}
  {{- template "berth.rule" list "autoscaling.x-k8s.io" "provisioningrequests/finalizers" "update" }}
  {{- template "berth.rule" list "" "podtemplates" "get, list, watch, create, patch, delete" }}
  {{- $registrations := "mutatingwebhookconfigurations, validatingwebhookconfigurations" }}
  {{- template "berth.rule" list "admissionregistration.k8s.io" $registrations "create" }}
  {{- template "berth.rule" list "admissionregistration.k8s.io" $registrations "get, list, watch, update" "berth" }}
  {{- template "berth.rule" list "admissionregistration.k8s.io" "mutatingwebhookconfigurations" "get, list, watch, update" "zz-berth" }}
  {{- template "berth.rule" list "admissionregistration.k8s.io" "mutatingwebhookconfigurations" "delete" "berth" }}
  {{- if ne $settings.metricsPort "0" }}
    {{- template "berth.rule" list "authentication.k8s.io" "tokenreviews" "create" }}
    {{- template "berth.rule" list "authorization.k8s.io" "subjectaccessreviews" "create" }}
  {{- end }}

  {{- /* Unless Jobs alone are queued, Berth follows a job's owners through any kind that it knows. */}}
  {{- $followsOwners := or $settings.hasExternalFrameworks (without $settings.frameworks "batch/job") }}
  {{- $queuesPods := false }}
  {{- range $framework, $kind := $kinds }}
    {{- $isEnabled := has $framework $settings.frameworks }}
    {{- $queuesPods = or $queuesPods (and $isEnabled $kind.pods) }}
    {{- if and $isEnabled (not $kind.pods) }}
      {{- template "berth.rule" list $kind.group $kind.resource (print "get, list, watch, patch" ($settings.deletesJobs | ternary ", delete" "")) }}
      {{- template "berth.rule" list $kind.group (print $kind.resource "/finalizers") "update" }}
      {{- if $kind.status }}{{ template "berth.rule" list $kind.group (print $kind.resource "/status") "patch" }}{{ end }}
      {{- with $kind.templates }}{{ template "berth.rule" list $kind.group (join ", " .) "list, watch" }}{{ end }}
    {{- else if and $isEnabled $kind.watched }}
      {{- template "berth.rule" list $kind.group $kind.resource "get, list, watch" }}
    {{- else if $followsOwners }}
      {{- template "berth.rule" list $kind.group $kind.resource "get" }}
    {{- end }}
  {{- end }}
  {{- if $followsOwners }}{{ template "berth.rule" list "apps" "replicasets" "get" }}{{ end }}
  {{- if $queuesPods }}
    {{- template "berth.rule" list "" "pods" "delete" }}
    {{- template "berth.rule" list "" "pods/finalizers" "update" }}
    {{- template "berth.rule" list $kueue "workloads" "get" }}
  {{- end }}
---
{{ include "berth.boundRole" (list . "berth-autoscaler-status" "kube-system") }}
  {{- template "berth.rule" list "" "configmaps" "list, watch" "cluster-autoscaler-status" }}
{{- if not .Values.certificateSecret }}
---
{{ include "berth.boundRole" (list . "berth-certificates" .Release.Namespace) }}
  {{- template "berth.rule" list "" "secrets" "create" }}
  {{- template "berth.rule" list "" "secrets" "get, update" "berth-webhook-cert" }}
{{- end }}
{{- if $settings.elects }}
---
{{ include "berth.boundRole" (list . "berth-leader-election" $settings.leaseNamespace) }}
  {{- template "berth.rule" list "coordination.k8s.io" "leases" "create" }}
  {{- template "berth.rule" list "coordination.k8s.io" "leases" "get, update" $settings.leaseName }}
{{- end }}
