# Generated from src/api/kueue by `node hack/generate-crds.ts`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cohorts.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: Cohort
    listKind: CohortList
    plural: cohorts
    singular: cohort
    shortNames:
      - co
  scope: Cluster
  versions:
    - name: v1beta2
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          type: object
          description: A group of ClusterQueues and other Cohorts that lend each other idle quota.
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
              description: The Cohort's place in the tree, and quota that it adds to its members'.
              type: object
              properties:
                parentName:
                  description: The Cohort above this one; a root has none.
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                resourceGroups:
                  description: Quotas by flavor. A resource or a flavor belongs to one group only.
                  maxItems: 16
                  type: array
                  items:
                    type: object
                    properties:
                      coveredResources:
                        minItems: 1
                        maxItems: 64
                        type: array
                        items:
                          type: string
                        x-kubernetes-list-type: atomic
                        description: Resources that a pod set takes from one flavor together.
                      flavors:
                        minItems: 1
                        maxItems: 64
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: The ResourceFlavor.
                            resources:
                              minItems: 1
                              maxItems: 64
                              type: array
                              items:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    description: The resource, such as cpu.
                                  nominalQuota:
                                    anyOf:
                                      - type: integer
                                      - type: string
                                    x-kubernetes-int-or-string: true
                                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                    description: How much is guaranteed.
                                  borrowingLimit:
                                    description: The most that may be borrowed on top; no limit if left out.
                                    anyOf:
                                      - type: integer
                                      - type: string
                                    x-kubernetes-int-or-string: true
                                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  lendingLimit:
                                    description: The most that others may borrow while it is idle; all if left out.
                                    anyOf:
                                      - type: integer
                                      - type: string
                                    x-kubernetes-int-or-string: true
                                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                required:
                                  - name
                                  - nominalQuota
                              x-kubernetes-list-type: map
                              x-kubernetes-list-map-keys:
                                - name
                              description: One quota per covered resource, in their order.
                          required:
                            - name
                            - resources
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys:
                          - name
                        description: The flavors on offer, in the order they are tried.
                    required:
                      - coveredResources
                      - flavors
                    x-kubernetes-validations:
                      - rule: self.flavors.all(flavor, size(self.coveredResources) == size(flavor.resources))
                        message: each flavor needs exactly one quota per covered resource
                  x-kubernetes-list-type: atomic
                fairSharing:
                  description: Settings for fair sharing.
                  type: object
                  properties:
                    weight:
                      default: 1
                      description: The claim on shared quota, relative to its peers. 0 comes last.
                      anyOf:
                        - type: integer
                        - type: string
                      x-kubernetes-int-or-string: true
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
            status:
              description: What is in use.
              type: object
              properties:
                fairSharing:
                  description: The standing under fair sharing.
                  type: object
                  properties:
                    weightedShare:
                      type: integer
                      format: int64
                      description: The share in use, divided by the weight. The lowest is served first.
                  required:
                    - weightedShare
