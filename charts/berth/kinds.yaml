# The kinds that Berth can queue, by their name in integrations.frameworks. The roles are made from this table.
#   pods:      queued by way of its pods
#   watched:   queued by its pods, and watched as well
#   status:    the controller writes its status
#   templates: kinds that the controller reads to learn its pods
#   roles:     false if it has no editor and viewer role
#   adminOnly: kueue-batch-user-role does not include its viewer role
batch/job: {group: batch, resource: jobs, status: true}
jobset.x-k8s.io/jobset: {group: jobset.x-k8s.io, resource: jobsets}
ray.io/rayjob: {group: ray.io, resource: rayjobs}
ray.io/raycluster: {group: ray.io, resource: rayclusters, adminOnly: true}
ray.io/rayservice: {group: ray.io, resource: rayservices, adminOnly: true}
kubeflow.org/pytorchjob: {group: kubeflow.org, resource: pytorchjobs}
kubeflow.org/tfjob: {group: kubeflow.org, resource: tfjobs}
kubeflow.org/xgboostjob: {group: kubeflow.org, resource: xgboostjobs}
kubeflow.org/paddlejob: {group: kubeflow.org, resource: paddlejobs}
kubeflow.org/jaxjob: {group: kubeflow.org, resource: jaxjobs}
kubeflow.org/mpijob: {group: kubeflow.org, resource: mpijobs}
trainer.kubeflow.org/trainjob:
  {group: trainer.kubeflow.org, resource: trainjobs, templates: [trainingruntimes, clustertrainingruntimes]}
workload.codeflare.dev/appwrapper: {group: workload.codeflare.dev, resource: appwrappers, roles: false}
sparkoperator.k8s.io/sparkapplication: {group: sparkoperator.k8s.io, resource: sparkapplications}
pod: {group: '', resource: pods, pods: true, roles: false}
deployment: {group: apps, resource: deployments, pods: true, roles: false}
statefulset: {group: apps, resource: statefulsets, pods: true, watched: true, roles: false}
leaderworkerset.x-k8s.io/leaderworkerset:
  {group: leaderworkerset.x-k8s.io, resource: leaderworkersets, pods: true, watched: true}
