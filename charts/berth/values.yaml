image:
  repository: berth
  # Empty for the chart's own version.
  tag: ''
  pullPolicy: IfNotPresent
# As in a pod: [{name: my-registry}].
imagePullSecrets: []

# The flags of `berth controller`.
fit: enforce
assumeExtendedTolerations: true
minValuesPolicy: strict
holdAfter: 10m
holdExpiry: 1h
raceTimeout: 30s
roomGrace: 1m
scaleUpGrace: 20s
stockOutBackoff: 1m
autoscalerTimeout: 10m
slotLapse: 10m
publishEstimates: true
logLevel: info

# The text of a Kueue Configuration file (--set-file configFile=FILE).
configFile: null
# The fields of such a Configuration, which override the file's.
# Berth's permissions and ports follow from it. The chart sets `internalCertManagement`.
config: {}

# A Secret with tls.crt, tls.key and ca.crt, for berth-webhook.NAMESPACE.svc. If empty, Berth makes its own certificates.
certificateSecret: ''

# Lets Berth patch nodes, to keep an autoscaler from removing those whose room is promised or on hold.
protectNodes: true

crds:
  # False on a cluster that has Kueue's CRDs. Helm never deletes CRDs, whatever this says.
  install: true

userRoles:
  # kueue-batch-admin-role, kueue-batch-user-role and their members. False on a cluster that has Kueue's.
  install: true

metrics:
  # Service accounts that may scrape: [{namespace: monitoring, name: prometheus}]. The ServiceMonitor brings its own.
  readers: []
  # These two need the Prometheus Operator. `labels` are those by which your Prometheus selects them.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    enabled: false
    labels: {}

replicas: 2
# True where the control plane has no route to pods, as on EKS with Calico or Cilium. Berth's ports are then the node's.
hostNetwork: false
# How long a new pod may take to get ready before the installation counts as failed.
progressDeadlineSeconds: 180
resources:
  requests:
    cpu: 500m
    memory: 512Mi
  limits:
    memory: 2Gi
# On OpenShift, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
podAnnotations: {}
podLabels: {}
priorityClassName: ''
nodeSelector: {}
tolerations: []
affinity: {}
env: []
