{{- /* All that `berth explain`, `queues`, `nodes` and `wait` read. It shows every pod, so it joins no other role. */}}
{{- $kueue := "kueue.x-k8s.io" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-viewer
  labels: {{- include "berth.labels" . | nindent 4 }}
rules:
  {{- template "berth.rule" list $kueue "admissionchecks, clusterqueues, cohorts, localqueues, provisioningrequestconfigs, resourceflavors, topologies, workloadpriorityclasses, workloads" "get, list, watch" }}
  {{- template "berth.rule" list "" "limitranges, namespaces, nodes, persistentvolumeclaims, persistentvolumes, resourcequotas" "list" }}
  {{- template "berth.rule" list "scheduling.k8s.io" "priorityclasses" "list" }}
  {{- template "berth.rule" list "node.k8s.io" "runtimeclasses" "list" }}
  {{- template "berth.rule" list "storage.k8s.io" "csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments" "list" }}
  {{- template "berth.rule" list "karpenter.sh" "nodeclaims, nodepools" "list" }}
  {{- template "berth.rule" list "autoscaling.x-k8s.io" "provisioningrequests" "list" }}
  {{- template "berth.rule" list "" "configmaps" "list" "cluster-autoscaler-status" }}
  {{- template "berth.rule" list "" "configmaps" "get" "berth" }}
  {{- template "berth.rule" list "apps" "replicasets" "get" }}
  {{- /* Pods and Deployments, the controller's own included, are among these. */}}
  {{- range $kind := .Files.Get "kinds.yaml" | fromYaml }}
    {{- template "berth.rule" list $kind.group $kind.resource "get, list, watch" }}
    {{- with $kind.templates }}{{ template "berth.rule" list $kind.group (join ", " .) "list" }}{{ end }}
  {{- end }}
