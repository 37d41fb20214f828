# Generated from src/api/kueue by `node hack/generate-crds.ts`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: localqueues.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: LocalQueue
    listKind: LocalQueueList
    plural: localqueues
    singular: localqueue
    shortNames:
      - queue
      - queues
      - lq
  scope: Namespaced
  versions:
    - name: v1beta2
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: ClusterQueue
          type: string
          jsonPath: .spec.clusterQueue
          description: The queue it feeds
        - name: Pending Workloads
          type: integer
          jsonPath: .status.pendingWorkloads
          description: Waiting
        - name: Admitted Workloads
          type: integer
          jsonPath: .status.admittedWorkloads
          description: Admitted and unfinished
      schema:
        openAPIV3Schema:
          type: object
          description: A namespace's way into a ClusterQueue. Jobs name it in the label kueue.x-k8s.io/queue-name.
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
              description: Where the queue leads.
              type: object
              properties:
                clusterQueue:
                  description: The ClusterQueue that this queue feeds.
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: cannot be changed
                stopPolicy:
                  default: None
                  description: Hold stops admission. HoldAndDrain also evicts what is admitted.
                  type: string
                  enum:
                    - None
                    - Hold
                    - HoldAndDrain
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
              description: What waits and what is in use.
              type: object
              properties:
                conditions:
                  description: Active says whether the queue admits, and if not, why.
                  maxItems: 16
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        maxLength: 316
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it holds.
                      reason:
                        type: string
                        minLength: 1
                        maxLength: 1024
                        pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                        description: Why, as one word for programs.
                      message:
                        type: string
                        maxLength: 32768
                        description: Why, for people.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status last changed.
                      observedGeneration:
                        description: The generation of the object that was judged.
                        type: integer
                        minimum: 0
                        format: int64
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                pendingWorkloads:
                  description: How many Workloads wait for quota.
                  type: integer
                  format: int32
                reservingWorkloads:
                  description: How many Workloads hold quota.
                  type: integer
                  format: int32
                admittedWorkloads:
                  description: How many Workloads are admitted and unfinished.
                  type: integer
                  format: int32
                flavorsReservation:
                  description: The quota taken by all Workloads that hold any.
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
                        maxItems: 64
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                              description: The resource.
                            total:
                              description: How much is taken.
                              anyOf:
                                - type: integer
                                - type: string
                              x-kubernetes-int-or-string: true
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          required:
                            - name
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys:
                          - name
                        description: The amounts by resource.
                    required:
                      - name
                      - resources
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                flavorsUsage:
                  description: The quota taken by admitted Workloads.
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
                        maxItems: 64
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                              description: The resource.
                            total:
                              description: How much is taken.
                              anyOf:
                                - type: integer
                                - type: string
                              x-kubernetes-int-or-string: true
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          required:
                            - name
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys:
                          - name
                        description: The amounts by resource.
                    required:
                      - name
                      - resources
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                fairSharing:
                  description: The standing under fair sharing.
                  type: object
                  properties:
                    weightedShare:
                      type: integer
                      format: int64
                      description: The share in use, divided by the weight. The lowest is served first.
                    admissionFairSharingStatus:
                      description: Past usage.
                      type: object
                      properties:
                        consumedResources:
                          type: object
                          additionalProperties:
                            anyOf:
                              - type: integer
                              - type: string
                            x-kubernetes-int-or-string: true
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          description: Usage averaged over time, with older usage counting less.
                        lastUpdate:
                          type: string
                          format: date-time
                          description: When the average was last taken.
                      required:
                        - consumedResources
                        - lastUpdate
                  required:
                    - weightedShare
