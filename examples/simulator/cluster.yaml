# For `berth simulate`, not for kubectl: four nodes of 8 GPUs, and two teams that each have quota for half of them.
apiVersion: v1
kind: Node
metadata:
  name: gpu-1
status:
  allocatable: { cpu: 64, memory: 512Gi, pods: 110, example.com/gpu: 8 }
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-2
status:
  allocatable: { cpu: 64, memory: 512Gi, pods: 110, example.com/gpu: 8 }
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-3
status:
  allocatable: { cpu: 64, memory: 512Gi, pods: 110, example.com/gpu: 8 }
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-4
status:
  allocatable: { cpu: 64, memory: 512Gi, pods: 110, example.com/gpu: 8 }
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: gpu-nodes
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: speech
spec:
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
kind: LocalQueue
metadata:
  name: main
  namespace: speech
spec:
  clusterQueue: speech
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: main
  namespace: vision
spec:
  clusterQueue: vision
