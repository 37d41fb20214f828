{{- /* Kueue's names and labels, so that existing bindings, and roles that join by label, keep working. */}}
{{- define "berth.memberRole" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-{{ .name }}-role
  labels: {{- include "berth.labels" .root | nindent 4 }}
    rbac.kueue.x-k8s.io/role: {{ .name }}
    rbac.kueue.x-k8s.io/batch-admin: "true"
    {{- if .forUsers }}
    rbac.kueue.x-k8s.io/batch-user: "true"
    {{- end }}
    {{- range .builtIn }}
    rbac.authorization.k8s.io/aggregate-to-{{ . }}: "true"
    {{- end }}
rules:
  {{- $writes := hasSuffix "-editor" .name | ternary ", create, update, patch, delete" "" }}
  {{- template "berth.rule" list .group .resource (print "get, list, watch" $writes) }}
  {{- if not (contains "/" .resource) }}{{ template "berth.rule" list .group (print .resource "/status") "get" }}{{ end }}
{{- end }}

{{- if .Values.userRoles.install }}
{{- range list "batch-admin" "batch-user" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-{{ . }}-role
  {{- /* Deleted along with its members, it can be put back half filled by the controller that aggregates them. */}}
  annotations:
    helm.sh/resource-policy: keep
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        rbac.kueue.x-k8s.io/{{ . }}: "true"
{{- end }}

{{- $everyone := list "view" "edit" "admin" }}
{{- range $kind, $resource := dict "clusterqueue" "clusterqueues" "cohort" "cohorts" "resourceflavor" "resourceflavors" "topology" "topologies" "localqueue" "localqueues" "workload" "workloads" }}
  {{- $of := dict "root" $ "group" "kueue.x-k8s.io" "resource" $resource }}
  {{- $isNamespaced := has $kind (list "localqueue" "workload") }}
  {{- template "berth.memberRole" merge (dict "name" (print $kind "-editor")) $of }}
  {{- template "berth.memberRole" merge (dict "name" (print $kind "-viewer") "forUsers" $isNamespaced "builtIn" ($isNamespaced | ternary $everyone (list "admin"))) $of }}
{{- end }}

{{- /* Berth does not serve this API. kueuectl goes on without it, but not if it is forbidden. */}}
{{- range $kind, $resource := dict "cq" "clusterqueues" "lq" "localqueues" }}
  {{- $of := dict "root" $ "group" "visibility.kueue.x-k8s.io" "resource" (print $resource "/pendingworkloads") }}
  {{- template "berth.memberRole" merge (dict "name" (print "pending-workloads-" $kind "-viewer") "forUsers" (eq $kind "lq") "builtIn" $everyone) $of }}
{{- end }}

{{- range $framework, $kind := .Files.Get "kinds.yaml" | fromYaml }}
  {{- if dig "roles" true $kind }}
    {{- $of := dict "root" $ "group" $kind.group "resource" $kind.resource }}
    {{- template "berth.memberRole" merge (dict "name" (print (base $framework) "-editor") "forUsers" true) $of }}
    {{- template "berth.memberRole" merge (dict "name" (print (base $framework) "-viewer") "forUsers" (not $kind.adminOnly) "builtIn" $everyone) $of }}
  {{- end }}
{{- end }}
{{- end }}
