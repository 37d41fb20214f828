# Generated from src/api/kueue by `node hack/generate-crds.ts`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: resourceflavors.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: ResourceFlavor
    listKind: ResourceFlavorList
    plural: resourceflavors
    singular: resourceflavor
    shortNames:
      - flavor
      - flavors
      - rf
  scope: Cluster
  versions:
    - name: v1beta2
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          description: A kind of node, such as a GPU model or a price class, in which quota is given.
          properties:
            apiVersion:
              type: string
              description: The API group and version.
            kind:
              type: string
              description: The kind of object.
            metadata:
              type: object
            spec:
              description: Which nodes these are; every node if left out.
              type: object
              properties:
                nodeLabels:
                  description: The labels of this flavor's nodes. They are added to the node selector of admitted pods.
                  type: object
                  additionalProperties:
                    type: string
                  x-kubernetes-map-type: atomic
                  maxProperties: 8
                nodeTaints:
                  description: Taints that a pod set must tolerate to get this flavor.
                  maxItems: 8
                  type: array
                  items:
                    type: object
                    properties:
                      key:
                        type: string
                        description: The key of the taint.
                      value:
                        description: The value of the taint.
                        type: string
                      effect:
                        type: string
                        description: NoSchedule, PreferNoSchedule or NoExecute.
                      timeAdded:
                        description: When the taint was put on.
                        type: string
                        format: date-time
                    required:
                      - key
                      - effect
                    x-kubernetes-validations:
                      - rule: self.effect in ['NoSchedule', 'PreferNoSchedule', 'NoExecute']
                        message: effect must be NoSchedule, PreferNoSchedule or NoExecute
                  x-kubernetes-list-type: atomic
                tolerations:
                  description: Tolerations that are added to admitted pods.
                  maxItems: 8
                  type: array
                  items:
                    type: object
                    properties:
                      key:
                        description: The taint key to tolerate; every key if left out.
                        type: string
                      operator:
                        description: Equal (the default) or Exists.
                        type: string
                      value:
                        description: The taint value that Equal matches.
                        type: string
                      effect:
                        description: The effect to tolerate; every effect if left out.
                        type: string
                      tolerationSeconds:
                        description: How long a pod stays on a node after a NoExecute taint appears.
                        type: integer
                        format: int64
                    x-kubernetes-validations:
                      - rule: "has(self.operator) && self.operator != 'Equal' ? self.operator == 'Exists' && !has(self.value) : has(self.key)"
                        message: use operator Equal with a key, or operator Exists with no value
                      - rule: "!has(self.effect) || self.effect in ['NoSchedule', 'PreferNoSchedule', 'NoExecute']"
                        message: effect must be NoSchedule, PreferNoSchedule or NoExecute
                      - rule: "!has(self.tolerationSeconds) || (has(self.effect) && self.effect == 'NoExecute')"
                        message: tolerationSeconds needs effect NoExecute
                  x-kubernetes-list-type: atomic
                topologyName:
                  description: The Topology of this flavor's nodes.
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
              x-kubernetes-validations:
                - rule: "!has(self.topologyName) || (has(self.nodeLabels) && size(self.nodeLabels) > 0)"
                  message: topologyName needs at least one entry in nodeLabels
                - rule: "!has(oldSelf.topologyName) || (has(self.topologyName) ? has(oldSelf.topologyName) && self.topologyName == oldSelf.topologyName : !has(oldSelf.topologyName))"
                  message: topologyName cannot change once topologyName is set
                - rule: "!has(oldSelf.topologyName) || (has(self.nodeLabels) ? has(oldSelf.nodeLabels) && self.nodeLabels == oldSelf.nodeLabels : !has(oldSelf.nodeLabels))"
                  message: nodeLabels cannot change once topologyName is set
                - rule: "!has(oldSelf.topologyName) || (has(self.tolerations) ? has(oldSelf.tolerations) && self.tolerations == oldSelf.tolerations : !has(oldSelf.tolerations))"
                  message: tolerations cannot change once topologyName is set
