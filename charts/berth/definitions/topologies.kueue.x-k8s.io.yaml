# Generated from src/api/kueue by `node hack/generate-crds.ts`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: topologies.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: Topology
    listKind: TopologyList
    plural: topologies
    singular: topology
    shortNames:
      - topo
  scope: Cluster
  versions:
    - name: v1beta2
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          description: How nodes nest into domains, such as blocks, racks and hosts.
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
              description: The hierarchy.
              type: object
              properties:
                levels:
                  minItems: 1
                  maxItems: 16
                  type: array
                  items:
                    type: object
                    properties:
                      nodeLabel:
                        type: string
                        minLength: 1
                        maxLength: 316
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                        description: The node label whose value names a domain at this level.
                    required:
                      - nodeLabel
                  x-kubernetes-list-type: atomic
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: cannot be changed
                    - rule: self.all(a, self.exists_one(b, a.nodeLabel == b.nodeLabel))
                      message: a node label can name only one level
                    - rule: self.all(level, level.nodeLabel != 'kubernetes.io/hostname' || level == self[size(self) - 1])
                      message: kubernetes.io/hostname can only be the last level
                  description: The levels, widest first.
              required:
                - levels
