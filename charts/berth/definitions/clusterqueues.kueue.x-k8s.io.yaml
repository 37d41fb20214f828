# Generated from src/api/kueue by `node hack/generate-crds.ts`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterqueues.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: ClusterQueue
    listKind: ClusterQueueList
    plural: clusterqueues
    singular: clusterqueue
    shortNames:
      - cq
  scope: Cluster
  versions:
    - name: v1beta2
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Cohort
          type: string
          jsonPath: .spec.cohortName
          description: Where it lends and borrows
        - name: Strategy
          type: string
          jsonPath: .spec.queueingStrategy
          description: Queue order
          priority: 1
        - name: Pending Workloads
          type: integer
          jsonPath: .status.pendingWorkloads
          description: Waiting
        - name: Admitted Workloads
          type: integer
          jsonPath: .status.admittedWorkloads
          description: Admitted and unfinished
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          description: A pool of quota, and the rules by which Workloads get it.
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
              description: Quotas and policies.
              type: object
              properties:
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
                cohortName:
                  description: The Cohort within which this queue lends and borrows.
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                queueingStrategy:
                  default: BestEffortFIFO
                  description: Under StrictFIFO a waiting Workload blocks those behind it; under BestEffortFIFO they may pass.
                  type: string
                  enum:
                    - StrictFIFO
                    - BestEffortFIFO
                namespaceSelector:
                  description: "The namespaces that may use this queue: all if {}, none if left out."
                  type: object
                  properties:
                    matchLabels:
                      description: Labels that must all be present with these values.
                      type: object
                      additionalProperties:
                        type: string
                    matchExpressions:
                      description: Tests that must all pass.
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            description: The label to test.
                          operator:
                            type: string
                            description: In, NotIn, Exists or DoesNotExist.
                          values:
                            description: The values for In and NotIn.
                            type: array
                            items:
                              type: string
                            x-kubernetes-list-type: atomic
                        required:
                          - key
                          - operator
                      x-kubernetes-list-type: atomic
                  x-kubernetes-map-type: atomic
                flavorFungibility:
                  description: When to go on to the next flavor.
                  default: {}
                  type: object
                  properties:
                    whenCanBorrow:
                      default: MayStopSearch
                      description: Whether to settle for a flavor that needs borrowing.
                      type: string
                      enum:
                        - MayStopSearch
                        - TryNextFlavor
                    whenCanPreempt:
                      default: TryNextFlavor
                      description: Whether to settle for a flavor that needs preemption.
                      type: string
                      enum:
                        - MayStopSearch
                        - TryNextFlavor
                    preference:
                      description: Which to choose once every flavor has been tried.
                      type: string
                      enum:
                        - BorrowingOverPreemption
                        - PreemptionOverBorrowing
                  x-kubernetes-validations:
                    - rule: "!has(self.preference) || [self.whenCanBorrow, self.whenCanPreempt].all(when, when == 'TryNextFlavor')"
                      message: preference needs whenCanBorrow and whenCanPreempt to be TryNextFlavor
                preemption:
                  description: Whom a waiting Workload may evict.
                  default: {}
                  type: object
                  properties:
                    withinClusterQueue:
                      default: Never
                      description: Which Workloads of this queue may be preempted.
                      type: string
                      enum:
                        - Never
                        - LowerPriority
                        - LowerOrNewerEqualPriority
                    reclaimWithinCohort:
                      default: Never
                      description: Which Workloads of borrowing queues may be preempted to get nominal quota back.
                      type: string
                      enum:
                        - Never
                        - LowerPriority
                        - Any
                    borrowWithinCohort:
                      description: Preemption in other queues by a Workload that has to borrow.
                      default: {}
                      type: object
                      properties:
                        policy:
                          default: Never
                          description: Which Workloads may be preempted.
                          type: string
                          enum:
                            - Never
                            - LowerPriority
                        maxPriorityThreshold:
                          description: The highest priority that such a victim may have.
                          type: integer
                          format: int32
                  x-kubernetes-validations:
                    - rule: self.reclaimWithinCohort != 'Never' || !has(self.borrowWithinCohort) || self.borrowWithinCohort.policy == 'Never'
                      message: borrowWithinCohort needs a reclaimWithinCohort other than Never
                admissionChecksStrategy:
                  description: Checks that a Workload must pass after it gets quota and before it starts.
                  type: object
                  properties:
                    admissionChecks:
                      minItems: 1
                      maxItems: 64
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                            maxLength: 316
                            description: The AdmissionCheck.
                          onFlavors:
                            description: The flavors it applies to; all if empty.
                            maxItems: 64
                            type: array
                            items:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            x-kubernetes-list-type: set
                        required:
                          - name
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                        - name
                      description: The checks to run.
                  required:
                    - admissionChecks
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
                admissionScope:
                  description: How the LocalQueues of this queue share it.
                  type: object
                  properties:
                    admissionMode:
                      type: string
                      enum:
                        - UsageBasedAdmissionFairSharing
                        - NoAdmissionFairSharing
                      description: Whether LocalQueues that have used less go first.
                  required:
                    - admissionMode
                concurrentAdmissionPolicy:
                  description: Lets a Workload wait for several flavors at once. Cannot be changed.
                  type: object
                  properties:
                    migration:
                      type: object
                      properties:
                        mode:
                          type: string
                          enum:
                            - TryPreferredFlavors
                            - RetainFirstAdmission
                          maxLength: 253
                          description: Whether a running Workload moves to a better flavor.
                        constraints:
                          description: Limits on moving.
                          type: object
                          properties:
                            lastAcceptableFlavorName:
                              description: The worst flavor worth moving to.
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      required:
                        - mode
                      description: What happens when a better flavor frees up.
                  required:
                    - migration
              x-kubernetes-validations:
                - rule: has(self.cohortName) || !has(self.resourceGroups) || !self.resourceGroups.exists(group, group.flavors.exists(flavor, flavor.resources.exists(quota, has(quota.borrowingLimit))))
                  message: borrowingLimit needs cohortName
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
                            borrowed:
                              description: The part above the nominal quota.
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
                            borrowed:
                              description: The part above the nominal quota.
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
                  required:
                    - weightedShare
