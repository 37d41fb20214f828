# The same two queues in a cohort: each may borrow what the other leaves idle, and takes its own back by preemption.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: speech
spec:
  cohortName: lab
  preemption:
    reclaimWithinCohort: Any
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [example.com/gpu]
      flavors:
        - name: gpu-nodes
          resources:
            - name: example.com/gpu
              nominalQuota: 16
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: vision
spec:
  cohortName: lab
  preemption:
    reclaimWithinCohort: Any
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [example.com/gpu]
      flavors:
        - name: gpu-nodes
          resources:
            - name: example.com/gpu
              nominalQuota: 16
