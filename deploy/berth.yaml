# Generated from charts/berth by `make manifests`. Do not edit.
# To remove Berth and keep your queues: kubectl delete -f FILE -l app.kubernetes.io/name=berth
apiVersion: v1
kind: Namespace
metadata:
  name: kueue-system
---
# Source: berth/templates/disruption-budget.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: berth
  namespace: "kueue-system"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: berth

---
# Source: berth/templates/controller-roles.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth
  namespace: "kueue-system"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
---
# Source: berth/templates/config-map.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: berth
  namespace: "kueue-system"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
data:
  config.yaml: |
    apiVersion: config.kueue.x-k8s.io/v1beta2
    internalCertManagement:
      enable: true
      webhookSecretName: berth-webhook-cert
      webhookServiceName: berth-webhook
    kind: Configuration
    namespace: kueue-system

---
# Source: berth/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: admissionchecks.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: AdmissionCheck
    listKind: AdmissionCheckList
    plural: admissionchecks
    shortNames:
    - ac
    singular: admissioncheck
  scope: Cluster
  versions:
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: A test that a Workload must pass after it gets quota and before
          it starts.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of object.
            type: string
          metadata:
            type: object
          spec:
            description: Who runs the check, and how.
            properties:
              controllerName:
                description: The controller that runs the check.
                maxLength: 253
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
              parameters:
                description: An object that holds the check's settings.
                properties:
                  apiGroup:
                    description: The API group of the object.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  kind:
                    description: Its kind.
                    maxLength: 63
                    minLength: 1
                    pattern: ^(?i)[a-z]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  name:
                    description: Its name.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - apiGroup
                - kind
                - name
                type: object
            required:
            - controllerName
            type: object
          status:
            description: What the check's controller reports.
            properties:
              conditions:
                description: Active says whether the check's controller is ready to
                  run it.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The generation of the object that was judged.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: Why, as one word for programs.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What the condition is about.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: berth/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: clusterqueues.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: ClusterQueue
    listKind: ClusterQueueList
    plural: clusterqueues
    shortNames:
    - cq
    singular: clusterqueue
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - description: Where it lends and borrows
      jsonPath: .spec.cohortName
      name: Cohort
      type: string
    - description: Queue order
      jsonPath: .spec.queueingStrategy
      name: Strategy
      priority: 1
      type: string
    - description: Waiting
      jsonPath: .status.pendingWorkloads
      name: Pending Workloads
      type: integer
    - description: Admitted and unfinished
      jsonPath: .status.admittedWorkloads
      name: Admitted Workloads
      priority: 1
      type: integer
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: A pool of quota, and the rules by which Workloads get it.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of object.
            type: string
          metadata:
            type: object
          spec:
            description: Quotas and policies.
            properties:
              admissionChecksStrategy:
                description: Checks that a Workload must pass after it gets quota
                  and before it starts.
                properties:
                  admissionChecks:
                    description: The checks to run.
                    items:
                      properties:
                        name:
                          description: The AdmissionCheck.
                          maxLength: 316
                          minLength: 1
                          type: string
                        onFlavors:
                          description: The flavors it applies to; all if empty.
                          items:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          maxItems: 64
                          type: array
                          x-kubernetes-list-type: set
                      required:
                      - name
                      type: object
                    maxItems: 64
                    minItems: 1
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                required:
                - admissionChecks
                type: object
              admissionScope:
                description: How the LocalQueues of this queue share it.
                properties:
                  admissionMode:
                    description: Whether LocalQueues that have used less go first.
                    enum:
                    - UsageBasedAdmissionFairSharing
                    - NoAdmissionFairSharing
                    type: string
                required:
                - admissionMode
                type: object
              cohortName:
                description: The Cohort within which this queue lends and borrows.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              concurrentAdmissionPolicy:
                description: Lets a Workload wait for several flavors at once. Cannot
                  be changed.
                properties:
                  migration:
                    description: What happens when a better flavor frees up.
                    properties:
                      constraints:
                        description: Limits on moving.
                        properties:
                          lastAcceptableFlavorName:
                            description: The worst flavor worth moving to.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                        type: object
                      mode:
                        description: Whether a running Workload moves to a better
                          flavor.
                        enum:
                        - TryPreferredFlavors
                        - RetainFirstAdmission
                        maxLength: 253
                        type: string
                    required:
                    - mode
                    type: object
                required:
                - migration
                type: object
              fairSharing:
                description: Settings for fair sharing.
                properties:
                  weight:
                    anyOf:
                    - type: integer
                    - type: string
                    default: 1
                    description: The claim on shared quota, relative to its peers.
                      0 comes last.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                type: object
              flavorFungibility:
                default: {}
                description: When to go on to the next flavor.
                properties:
                  preference:
                    description: Which to choose once every flavor has been tried.
                    enum:
                    - BorrowingOverPreemption
                    - PreemptionOverBorrowing
                    type: string
                  whenCanBorrow:
                    default: MayStopSearch
                    description: Whether to settle for a flavor that needs borrowing.
                    enum:
                    - MayStopSearch
                    - TryNextFlavor
                    type: string
                  whenCanPreempt:
                    default: TryNextFlavor
                    description: Whether to settle for a flavor that needs preemption.
                    enum:
                    - MayStopSearch
                    - TryNextFlavor
                    type: string
                type: object
                x-kubernetes-validations:
                - message: preference needs whenCanBorrow and whenCanPreempt to be
                    TryNextFlavor
                  rule: '!has(self.preference) || [self.whenCanBorrow, self.whenCanPreempt].all(when,
                    when == ''TryNextFlavor'')'
              namespaceSelector:
                description: 'The namespaces that may use this queue: all if {}, none
                  if left out.'
                properties:
                  matchExpressions:
                    description: Tests that must all pass.
                    items:
                      properties:
                        key:
                          description: The label to test.
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must all be present with these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              preemption:
                default: {}
                description: Whom a waiting Workload may evict.
                properties:
                  borrowWithinCohort:
                    default: {}
                    description: Preemption in other queues by a Workload that has
                      to borrow.
                    properties:
                      maxPriorityThreshold:
                        description: The highest priority that such a victim may have.
                        format: int32
                        type: integer
                      policy:
                        default: Never
                        description: Which Workloads may be preempted.
                        enum:
                        - Never
                        - LowerPriority
                        type: string
                    type: object
                  reclaimWithinCohort:
                    default: Never
                    description: Which Workloads of borrowing queues may be preempted
                      to get nominal quota back.
                    enum:
                    - Never
                    - LowerPriority
                    - Any
                    type: string
                  withinClusterQueue:
                    default: Never
                    description: Which Workloads of this queue may be preempted.
                    enum:
                    - Never
                    - LowerPriority
                    - LowerOrNewerEqualPriority
                    type: string
                type: object
                x-kubernetes-validations:
                - message: borrowWithinCohort needs a reclaimWithinCohort other than
                    Never
                  rule: self.reclaimWithinCohort != 'Never' || !has(self.borrowWithinCohort)
                    || self.borrowWithinCohort.policy == 'Never'
              queueingStrategy:
                default: BestEffortFIFO
                description: Under StrictFIFO a waiting Workload blocks those behind
                  it; under BestEffortFIFO they may pass.
                enum:
                - StrictFIFO
                - BestEffortFIFO
                type: string
              resourceGroups:
                description: Quotas by flavor. A resource or a flavor belongs to one
                  group only.
                items:
                  properties:
                    coveredResources:
                      description: Resources that a pod set takes from one flavor
                        together.
                      items:
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    flavors:
                      description: The flavors on offer, in the order they are tried.
                      items:
                        properties:
                          name:
                            description: The ResourceFlavor.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          resources:
                            description: One quota per covered resource, in their
                              order.
                            items:
                              properties:
                                borrowingLimit:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  description: The most that may be borrowed on top;
                                    no limit if left out.
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                lendingLimit:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  description: The most that others may borrow while
                                    it is idle; all if left out.
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                name:
                                  description: The resource, such as cpu.
                                  type: string
                                nominalQuota:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  description: How much is guaranteed.
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                              required:
                              - name
                              - nominalQuota
                              type: object
                            maxItems: 64
                            minItems: 1
                            type: array
                            x-kubernetes-list-map-keys:
                            - name
                            x-kubernetes-list-type: map
                        required:
                        - name
                        - resources
                        type: object
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                  required:
                  - coveredResources
                  - flavors
                  type: object
                  x-kubernetes-validations:
                  - message: each flavor needs exactly one quota per covered resource
                    rule: self.flavors.all(flavor, size(self.coveredResources) ==
                      size(flavor.resources))
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
              stopPolicy:
                default: None
                description: Hold stops admission. HoldAndDrain also evicts what is
                  admitted.
                enum:
                - None
                - Hold
                - HoldAndDrain
                type: string
            type: object
            x-kubernetes-validations:
            - message: borrowingLimit needs cohortName
              rule: has(self.cohortName) || !has(self.resourceGroups) || !self.resourceGroups.exists(group,
                group.flavors.exists(flavor, flavor.resources.exists(quota, has(quota.borrowingLimit))))
          status:
            description: What waits and what is in use.
            properties:
              admittedWorkloads:
                description: How many Workloads are admitted and unfinished.
                format: int32
                type: integer
              conditions:
                description: Active says whether the queue admits, and if not, why.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The generation of the object that was judged.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: Why, as one word for programs.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What the condition is about.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              fairSharing:
                description: The standing under fair sharing.
                properties:
                  weightedShare:
                    description: The share in use, divided by the weight. The lowest
                      is served first.
                    format: int64
                    type: integer
                required:
                - weightedShare
                type: object
              flavorsReservation:
                description: The quota taken by all Workloads that hold any.
                items:
                  properties:
                    name:
                      description: The ResourceFlavor.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    resources:
                      description: The amounts by resource.
                      items:
                        properties:
                          borrowed:
                            anyOf:
                            - type: integer
                            - type: string
                            description: The part above the nominal quota.
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          name:
                            description: The resource.
                            type: string
                          total:
                            anyOf:
                            - type: integer
                            - type: string
                            description: How much is taken.
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                        required:
                        - name
                        type: object
                      maxItems: 64
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                  required:
                  - name
                  - resources
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              flavorsUsage:
                description: The quota taken by admitted Workloads.
                items:
                  properties:
                    name:
                      description: The ResourceFlavor.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    resources:
                      description: The amounts by resource.
                      items:
                        properties:
                          borrowed:
                            anyOf:
                            - type: integer
                            - type: string
                            description: The part above the nominal quota.
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          name:
                            description: The resource.
                            type: string
                          total:
                            anyOf:
                            - type: integer
                            - type: string
                            description: How much is taken.
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                        required:
                        - name
                        type: object
                      maxItems: 64
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                  required:
                  - name
                  - resources
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              pendingWorkloads:
                description: How many Workloads wait for quota.
                format: int32
                type: integer
              reservingWorkloads:
                description: How many Workloads hold quota.
                format: int32
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: berth/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: cohorts.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: Cohort
    listKind: CohortList
    plural: cohorts
    shortNames:
    - co
    singular: cohort
  scope: Cluster
  versions:
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: A group of ClusterQueues and other Cohorts that lend each other
          idle quota.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of object.
            type: string
          metadata:
            type: object
          spec:
            description: The Cohort's place in the tree, and quota that it adds to
              its members'.
            properties:
              fairSharing:
                description: Settings for fair sharing.
                properties:
                  weight:
                    anyOf:
                    - type: integer
                    - type: string
                    default: 1
                    description: The claim on shared quota, relative to its peers.
                      0 comes last.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                type: object
              parentName:
                description: The Cohort above this one; a root has none.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              resourceGroups:
                description: Quotas by flavor. A resource or a flavor belongs to one
                  group only.
                items:
                  properties:
                    coveredResources:
                      description: Resources that a pod set takes from one flavor
                        together.
                      items:
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    flavors:
                      description: The flavors on offer, in the order they are tried.
                      items:
                        properties:
                          name:
                            description: The ResourceFlavor.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          resources:
                            description: One quota per covered resource, in their
                              order.
                            items:
                              properties:
                                borrowingLimit:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  description: The most that may be borrowed on top;
                                    no limit if left out.
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                lendingLimit:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  description: The most that others may borrow while
                                    it is idle; all if left out.
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                name:
                                  description: The resource, such as cpu.
                                  type: string
                                nominalQuota:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  description: How much is guaranteed.
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                              required:
                              - name
                              - nominalQuota
                              type: object
                            maxItems: 64
                            minItems: 1
                            type: array
                            x-kubernetes-list-map-keys:
                            - name
                            x-kubernetes-list-type: map
                        required:
                        - name
                        - resources
                        type: object
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                  required:
                  - coveredResources
                  - flavors
                  type: object
                  x-kubernetes-validations:
                  - message: each flavor needs exactly one quota per covered resource
                    rule: self.flavors.all(flavor, size(self.coveredResources) ==
                      size(flavor.resources))
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
            type: object
          status:
            description: What is in use.
            properties:
              fairSharing:
                description: The standing under fair sharing.
                properties:
                  weightedShare:
                    description: The share in use, divided by the weight. The lowest
                      is served first.
                    format: int64
                    type: integer
                required:
                - weightedShare
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: berth/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: localqueues.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: LocalQueue
    listKind: LocalQueueList
    plural: localqueues
    shortNames:
    - queue
    - queues
    - lq
    singular: localqueue
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - description: The queue it feeds
      jsonPath: .spec.clusterQueue
      name: ClusterQueue
      type: string
    - description: Waiting
      jsonPath: .status.pendingWorkloads
      name: Pending Workloads
      type: integer
    - description: Admitted and unfinished
      jsonPath: .status.admittedWorkloads
      name: Admitted Workloads
      type: integer
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: A namespace's way into a ClusterQueue. Jobs name it in the label
          kueue.x-k8s.io/queue-name.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of object.
            type: string
          metadata:
            type: object
          spec:
            description: Where the queue leads.
            properties:
              clusterQueue:
                description: The ClusterQueue that this queue feeds.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
              fairSharing:
                description: Settings for fair sharing.
                properties:
                  weight:
                    anyOf:
                    - type: integer
                    - type: string
                    default: 1
                    description: The claim on shared quota, relative to its peers.
                      0 comes last.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                type: object
              stopPolicy:
                default: None
                description: Hold stops admission. HoldAndDrain also evicts what is
                  admitted.
                enum:
                - None
                - Hold
                - HoldAndDrain
                type: string
            type: object
          status:
            description: What waits and what is in use.
            properties:
              admittedWorkloads:
                description: How many Workloads are admitted and unfinished.
                format: int32
                type: integer
              conditions:
                description: Active says whether the queue admits, and if not, why.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The generation of the object that was judged.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: Why, as one word for programs.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What the condition is about.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              fairSharing:
                description: The standing under fair sharing.
                properties:
                  admissionFairSharingStatus:
                    description: Past usage.
                    properties:
                      consumedResources:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: Usage averaged over time, with older usage counting
                          less.
                        type: object
                      lastUpdate:
                        description: When the average was last taken.
                        format: date-time
                        type: string
                    required:
                    - consumedResources
                    - lastUpdate
                    type: object
                  weightedShare:
                    description: The share in use, divided by the weight. The lowest
                      is served first.
                    format: int64
                    type: integer
                required:
                - weightedShare
                type: object
              flavorsReservation:
                description: The quota taken by all Workloads that hold any.
                items:
                  properties:
                    name:
                      description: The ResourceFlavor.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    resources:
                      description: The amounts by resource.
                      items:
                        properties:
                          name:
                            description: The resource.
                            type: string
                          total:
                            anyOf:
                            - type: integer
                            - type: string
                            description: How much is taken.
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                        required:
                        - name
                        type: object
                      maxItems: 64
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                  required:
                  - name
                  - resources
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              flavorsUsage:
                description: The quota taken by admitted Workloads.
                items:
                  properties:
                    name:
                      description: The ResourceFlavor.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    resources:
                      description: The amounts by resource.
                      items:
                        properties:
                          name:
                            description: The resource.
                            type: string
                          total:
                            anyOf:
                            - type: integer
                            - type: string
                            description: How much is taken.
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                        required:
                        - name
                        type: object
                      maxItems: 64
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                  required:
                  - name
                  - resources
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              pendingWorkloads:
                description: How many Workloads wait for quota.
                format: int32
                type: integer
              reservingWorkloads:
                description: How many Workloads hold quota.
                format: int32
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: berth/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: provisioningrequestconfigs.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: ProvisioningRequestConfig
    listKind: ProvisioningRequestConfigList
    plural: provisioningrequestconfigs
    shortNames:
    - prc
    singular: provisioningrequestconfig
  scope: Cluster
  versions:
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: The settings of an AdmissionCheck that asks an autoscaler for
          nodes.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of object.
            type: string
          metadata:
            type: object
          spec:
            description: What to ask for.
            properties:
              managedResources:
                description: Only pod sets that request one of these are provisioned
                  for; all are if empty.
                items:
                  type: string
                maxItems: 100
                type: array
                x-kubernetes-list-type: set
              parameters:
                additionalProperties:
                  maxLength: 255
                  type: string
                description: Settings passed on in each request.
                maxProperties: 100
                type: object
              podSetMergePolicy:
                description: Which pod sets are asked for as one; none if left out.
                enum:
                - IdenticalPodTemplates
                - IdenticalWorkloadSchedulingRequirements
                type: string
              podSetUpdates:
                description: Changes that send the pods to the new nodes.
                properties:
                  nodeSelector:
                    description: Node selector entries to add.
                    items:
                      properties:
                        key:
                          description: The node label to select on.
                          maxLength: 317
                          minLength: 1
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                          type: string
                        valueFromProvisioningClassDetail:
                          description: The key in the request's provisioningClassDetails
                            that holds the label's value.
                          maxLength: 32768
                          minLength: 1
                          type: string
                      required:
                      - key
                      - valueFromProvisioningClassDetail
                      type: object
                    maxItems: 8
                    type: array
                    x-kubernetes-list-map-keys:
                    - key
                    x-kubernetes-list-type: map
                type: object
              provisioningClassName:
                description: The provisioning class to ask the autoscaler for.
                maxLength: 253
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              retryStrategy:
                default:
                  backoffBaseSeconds: 60
                  backoffLimitCount: 3
                  backoffMaxSeconds: 1800
                description: How a failed request is retried.
                properties:
                  backoffBaseSeconds:
                    default: 60
                    description: The first wait, which doubles each time.
                    format: int32
                    type: integer
                  backoffLimitCount:
                    default: 3
                    description: Retries before the Workload is deactivated.
                    format: int32
                    type: integer
                  backoffMaxSeconds:
                    default: 1800
                    description: The longest wait.
                    format: int32
                    type: integer
                type: object
            required:
            - provisioningClassName
            type: object
        type: object
    served: true
    storage: true
---
# Source: berth/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: resourceflavors.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: ResourceFlavor
    listKind: ResourceFlavorList
    plural: resourceflavors
    shortNames:
    - flavor
    - flavors
    - rf
    singular: resourceflavor
  scope: Cluster
  versions:
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: A kind of node, such as a GPU model or a price class, in which
          quota is given.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of object.
            type: string
          metadata:
            type: object
          spec:
            description: Which nodes these are; every node if left out.
            properties:
              nodeLabels:
                additionalProperties:
                  type: string
                description: The labels of this flavor's nodes. They are added to
                  the node selector of admitted pods.
                maxProperties: 8
                type: object
                x-kubernetes-map-type: atomic
              nodeTaints:
                description: Taints that a pod set must tolerate to get this flavor.
                items:
                  properties:
                    effect:
                      description: NoSchedule, PreferNoSchedule or NoExecute.
                      type: string
                    key:
                      description: The key of the taint.
                      type: string
                    timeAdded:
                      description: When the taint was put on.
                      format: date-time
                      type: string
                    value:
                      description: The value of the taint.
                      type: string
                  required:
                  - key
                  - effect
                  type: object
                  x-kubernetes-validations:
                  - message: effect must be NoSchedule, PreferNoSchedule or NoExecute
                    rule: self.effect in ['NoSchedule', 'PreferNoSchedule', 'NoExecute']
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              tolerations:
                description: Tolerations that are added to admitted pods.
                items:
                  properties:
                    effect:
                      description: The effect to tolerate; every effect if left out.
                      type: string
                    key:
                      description: The taint key to tolerate; every key if left out.
                      type: string
                    operator:
                      description: Equal (the default) or Exists.
                      type: string
                    tolerationSeconds:
                      description: How long a pod stays on a node after a NoExecute
                        taint appears.
                      format: int64
                      type: integer
                    value:
                      description: The taint value that Equal matches.
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: use operator Equal with a key, or operator Exists with
                      no value
                    rule: 'has(self.operator) && self.operator != ''Equal'' ? self.operator
                      == ''Exists'' && !has(self.value) : has(self.key)'
                  - message: effect must be NoSchedule, PreferNoSchedule or NoExecute
                    rule: '!has(self.effect) || self.effect in [''NoSchedule'', ''PreferNoSchedule'',
                      ''NoExecute'']'
                  - message: tolerationSeconds needs effect NoExecute
                    rule: '!has(self.tolerationSeconds) || (has(self.effect) && self.effect
                      == ''NoExecute'')'
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              topologyName:
                description: The Topology of this flavor's nodes.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
            type: object
            x-kubernetes-validations:
            - message: topologyName needs at least one entry in nodeLabels
              rule: '!has(self.topologyName) || (has(self.nodeLabels) && size(self.nodeLabels)
                > 0)'
            - message: topologyName cannot change once topologyName is set
              rule: '!has(oldSelf.topologyName) || (has(self.topologyName) ? has(oldSelf.topologyName)
                && self.topologyName == oldSelf.topologyName : !has(oldSelf.topologyName))'
            - message: nodeLabels cannot change once topologyName is set
              rule: '!has(oldSelf.topologyName) || (has(self.nodeLabels) ? has(oldSelf.nodeLabels)
                && self.nodeLabels == oldSelf.nodeLabels : !has(oldSelf.nodeLabels))'
            - message: tolerations cannot change once topologyName is set
              rule: '!has(oldSelf.topologyName) || (has(self.tolerations) ? has(oldSelf.tolerations)
                && self.tolerations == oldSelf.tolerations : !has(oldSelf.tolerations))'
        type: object
    served: true
    storage: true
---
# Source: berth/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: topologies.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: Topology
    listKind: TopologyList
    plural: topologies
    shortNames:
    - topo
    singular: topology
  scope: Cluster
  versions:
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: How nodes nest into domains, such as blocks, racks and hosts.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of object.
            type: string
          metadata:
            type: object
          spec:
            description: The hierarchy.
            properties:
              levels:
                description: The levels, widest first.
                items:
                  properties:
                    nodeLabel:
                      description: The node label whose value names a domain at this
                        level.
                      maxLength: 316
                      minLength: 1
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - nodeLabel
                  type: object
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
                - message: a node label can name only one level
                  rule: self.all(a, self.exists_one(b, a.nodeLabel == b.nodeLabel))
                - message: kubernetes.io/hostname can only be the last level
                  rule: self.all(level, level.nodeLabel != 'kubernetes.io/hostname'
                    || level == self[size(self) - 1])
            required:
            - levels
            type: object
        type: object
    served: true
    storage: true
---
# Source: berth/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: workloadpriorityclasses.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: WorkloadPriorityClass
    listKind: WorkloadPriorityClassList
    plural: workloadpriorityclasses
    shortNames:
    - wpc
    singular: workloadpriorityclass
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - description: Higher goes first
      jsonPath: .value
      name: Value
      type: integer
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: A priority for queueing and preemption that leaves the priority
          of pods alone.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          description:
            description: What the class is for.
            maxLength: 2048
            type: string
          kind:
            description: The kind of object.
            type: string
          metadata:
            type: object
          value:
            description: The priority. Higher goes first.
            format: int32
            type: integer
        required:
        - value
        type: object
    served: true
    storage: true
---
# Source: berth/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: workloads.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: Workload
    listKind: WorkloadList
    plural: workloads
    shortNames:
    - kwl
    - kueueworkload
    - kueueworkloads
    singular: workload
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - description: The LocalQueue
      jsonPath: .spec.queueName
      name: Queue
      type: string
    - description: Whose quota it holds
      jsonPath: .status.admission.clusterQueue
      name: Reserved in
      type: string
    - description: Whether the nodes have room
      jsonPath: .status.conditions[?(@.type=='NodesFit')].reason
      name: Fit
      type: string
    - description: Whether it may run
      jsonPath: .status.conditions[?(@.type=='Admitted')].status
      name: Admitted
      type: string
    - description: Whether it has ended
      jsonPath: .status.conditions[?(@.type=='Finished')].status
      name: Finished
      type: string
    - description: Time since creation
      jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - description: When it should start
      jsonPath: .status.conditions[?(@.type=='StartEstimated')].message
      name: Estimate
      priority: 1
      type: string
    - description: Why it waits, or what it was given
      jsonPath: .status.conditions[?(@.type=='QuotaReserved')].message
      name: Message
      priority: 1
      type: string
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: 'A job''s request for quota and nodes: the unit that is queued,
          admitted and evicted.'
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of object.
            type: string
          metadata:
            type: object
          spec:
            description: What the job needs.
            properties:
              active:
                default: true
                description: False evicts the Workload and keeps it out of the queue.
                type: boolean
              maximumExecutionTimeSeconds:
                description: The Workload is deactivated after being admitted this
                  long in all.
                format: int32
                minimum: 1
                type: integer
              podSets:
                description: Groups of identical pods, all admitted together.
                items:
                  properties:
                    count:
                      default: 1
                      description: How many pods run at once.
                      format: int32
                      minimum: 0
                      type: integer
                    minCount:
                      description: The fewest pods worth starting when quota is short.
                      format: int32
                      minimum: 1
                      type: integer
                    name:
                      default: main
                      description: A name that is unique in the Workload.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    template:
                      description: What the pods look like.
                      properties:
                        metadata:
                          description: The pods' metadata.
                          properties:
                            annotations:
                              additionalProperties:
                                type: string
                              description: The pods' annotations.
                              type: object
                            finalizers:
                              description: The pods' finalizers.
                              items:
                                type: string
                              type: array
                            labels:
                              additionalProperties:
                                type: string
                              description: The pods' labels.
                              type: object
                            name:
                              description: The name in the template.
                              type: string
                            namespace:
                              description: The namespace in the template.
                              type: string
                          type: object
                        spec:
                          description: A pod spec; see `kubectl explain pod.spec`.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                    topologyRequest:
                      description: How close together the pods must be.
                      properties:
                        podIndexLabel:
                          description: The pod label that holds its rank.
                          maxLength: 317
                          type: string
                        podSetGroupName:
                          description: Pod sets with the same group name share a flavor
                            and a domain.
                          maxLength: 256
                          type: string
                        podSetSliceRequiredTopology:
                          description: The level at which a slice must lie within
                            one domain.
                          maxLength: 63
                          type: string
                        podSetSliceSize:
                          description: The pods in a slice.
                          format: int32
                          type: integer
                        podsetSliceRequiredTopologyConstraints:
                          description: Slices within slices, widest first.
                          items:
                            properties:
                              size:
                                description: The pods in a slice.
                                format: int32
                                minimum: 1
                                type: integer
                              topology:
                                description: The level at which a slice must lie within
                                  one domain.
                                maxLength: 63
                                minLength: 1
                                type: string
                            required:
                            - topology
                            - size
                            type: object
                          maxItems: 3
                          type: array
                          x-kubernetes-list-type: atomic
                        preferred:
                          description: The level at which all pods should lie within
                            one domain.
                          maxLength: 63
                          type: string
                        required:
                          description: The level at which all pods must lie within
                            one domain.
                          maxLength: 63
                          type: string
                        subGroupCount:
                          description: How many subgroups there are.
                          format: int32
                          type: integer
                        subGroupIndexLabel:
                          description: The pod label that holds its subgroup's index.
                          maxLength: 317
                          type: string
                        unconstrained:
                          description: Place the pods wherever there is room.
                          type: boolean
                      type: object
                  required:
                  - template
                  type: object
                  x-kubernetes-validations:
                  - message: minCount cannot exceed count
                    rule: '!has(self.minCount) || self.count >= self.minCount'
                maxItems: 18
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              preemptionGates:
                description: Gates that must open before the Workload may preempt.
                items:
                  properties:
                    name:
                      description: The gate.
                      maxLength: 63
                      minLength: 1
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              priority:
                description: Higher goes first.
                format: int32
                type: integer
              priorityClassRef:
                description: The class that the priority comes from.
                properties:
                  group:
                    description: The API group of the class.
                    enum:
                    - kueue.x-k8s.io
                    - scheduling.k8s.io
                    type: string
                  kind:
                    description: Its kind.
                    enum:
                    - WorkloadPriorityClass
                    - PriorityClass
                    type: string
                  name:
                    description: Its name.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - group
                - kind
                - name
                type: object
                x-kubernetes-validations:
                - message: WorkloadPriorityClass is in group kueue.x-k8s.io, and PriorityClass
                    in scheduling.k8s.io
                  rule: (self.kind == 'PriorityClass') == (self.group == 'scheduling.k8s.io')
              queueName:
                description: The LocalQueue to wait in.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
            type: object
            x-kubernetes-validations:
            - message: priorityClassRef needs priority
              rule: has(self.priority) || !has(self.priorityClassRef)
          status:
            description: What it was given, or why it waits.
            properties:
              accumulatedPastExecutionTimeSeconds:
                description: The time spent admitted before the present admission.
                format: int32
                type: integer
              admission:
                description: The quota that the Workload holds.
                properties:
                  clusterQueue:
                    description: The ClusterQueue whose quota is held.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  podSetAssignments:
                    description: What each pod set was given.
                    items:
                      properties:
                        count:
                          description: How many of its pods were admitted.
                          format: int32
                          minimum: 0
                          type: integer
                        delayedTopologyRequest:
                          description: Pending while placement waits for nodes to
                            be provisioned.
                          enum:
                          - Pending
                          - Ready
                          maxLength: 7
                          type: string
                        flavors:
                          additionalProperties:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          description: The flavor given for each resource.
                          type: object
                        name:
                          default: main
                          description: The pod set.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        resourceUsage:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: The quota taken by all these pods together.
                          type: object
                        topologyAssignment:
                          description: Where the pods go, on a flavor with a Topology.
                          properties:
                            levels:
                              description: The node labels that name a domain, widest
                                first.
                              items:
                                maxLength: 317
                                type: string
                              maxItems: 16
                              minItems: 1
                              type: array
                              x-kubernetes-list-type: atomic
                            slices:
                              description: The domains, in runs that are stored compactly.
                              items:
                                properties:
                                  domainCount:
                                    description: How many domains the slice has.
                                    format: int32
                                    minimum: 1
                                    type: integer
                                  podCounts:
                                    description: How many pods go to each domain.
                                    properties:
                                      individual:
                                        description: A count for each domain.
                                        items:
                                          format: int32
                                          minimum: 1
                                          type: integer
                                        maxItems: 100000
                                        minItems: 1
                                        type: array
                                        x-kubernetes-list-type: atomic
                                      universal:
                                        description: The count that every domain of
                                          the slice has.
                                        format: int32
                                        minimum: 1
                                        type: integer
                                    type: object
                                    x-kubernetes-validations:
                                    - message: set either universal or individual
                                      rule: 'has(self.individual) ? !has(self.universal)
                                        : has(self.universal)'
                                  valuesPerLevel:
                                    description: The domains' label values, one entry
                                      per level.
                                    items:
                                      properties:
                                        individual:
                                          description: A value for each domain.
                                          properties:
                                            prefix:
                                              description: What every value starts
                                                with.
                                              maxLength: 63
                                              type: string
                                            roots:
                                              description: The rest of the value,
                                                one per domain.
                                              items:
                                                maxLength: 63
                                                type: string
                                              maxItems: 100000
                                              minItems: 1
                                              type: array
                                              x-kubernetes-list-type: atomic
                                            suffix:
                                              description: What every value ends with.
                                              maxLength: 63
                                              type: string
                                          required:
                                          - roots
                                          type: object
                                        universal:
                                          description: The value that every domain
                                            of the slice has.
                                          maxLength: 63
                                          type: string
                                      type: object
                                      x-kubernetes-validations:
                                      - message: set either universal or individual
                                        rule: 'has(self.individual) ? !has(self.universal)
                                          : has(self.universal)'
                                    maxItems: 16
                                    minItems: 1
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - domainCount
                                - valuesPerLevel
                                - podCounts
                                type: object
                                x-kubernetes-validations:
                                - message: podCounts.individual needs domainCount
                                    entries
                                  rule: 'has(self.podCounts.individual) ? self.domainCount
                                    == size(self.podCounts.individual) : true'
                                - message: individual.roots needs domainCount entries
                                  rule: '!self.valuesPerLevel.exists(level, has(level.individual)
                                    && self.domainCount != size(level.individual.roots))'
                              maxItems: 1000
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - levels
                          - slices
                          type: object
                          x-kubernetes-validations:
                          - message: valuesPerLevel needs one entry per level
                            rule: '!self.slices.exists(slice, size(self.levels) !=
                              size(slice.valuesPerLevel))'
                      type: object
                    maxItems: 18
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                type: object
              admissionChecks:
                description: The checks that it must pass.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the state last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      maxLength: 32768
                      type: string
                    name:
                      description: The AdmissionCheck.
                      maxLength: 316
                      minLength: 1
                      type: string
                    podSetUpdates:
                      description: Changes to make to the pods when they start.
                      items:
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            description: Annotations to add to the pods.
                            type: object
                          labels:
                            additionalProperties:
                              type: string
                            description: Labels to add to the pods.
                            type: object
                          name:
                            description: The pod set.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          nodeSelector:
                            additionalProperties:
                              type: string
                            description: Node selector entries to add to the pods.
                            type: object
                          tolerations:
                            description: Tolerations to add to the pods.
                            items:
                              properties:
                                effect:
                                  description: The effect to tolerate; every effect
                                    if left out.
                                  type: string
                                key:
                                  description: The taint key to tolerate; every key
                                    if left out.
                                  type: string
                                operator:
                                  description: Equal (the default) or Exists.
                                  type: string
                                tolerationSeconds:
                                  description: How long a pod stays on a node after
                                    a NoExecute taint appears.
                                  format: int64
                                  type: integer
                                value:
                                  description: The taint value that Equal matches.
                                  type: string
                              type: object
                              x-kubernetes-validations:
                              - message: use operator Equal with a key, or operator
                                  Exists with no value
                                rule: 'has(self.operator) && self.operator != ''Equal''
                                  ? self.operator == ''Exists'' && !has(self.value)
                                  : has(self.key)'
                              - message: effect must be NoSchedule, PreferNoSchedule
                                  or NoExecute
                                rule: '!has(self.effect) || self.effect in [''NoSchedule'',
                                  ''PreferNoSchedule'', ''NoExecute'']'
                              - message: tolerationSeconds needs effect NoExecute
                                rule: '!has(self.tolerationSeconds) || (has(self.effect)
                                  && self.effect == ''NoExecute'')'
                            maxItems: 8
                            type: array
                            x-kubernetes-list-type: atomic
                        required:
                        - name
                        type: object
                      maxItems: 18
                      type: array
                      x-kubernetes-list-type: atomic
                    requeueAfterSeconds:
                      description: With Retry, how long to wait before queueing again.
                      format: int32
                      minimum: 0
                      type: integer
                    retryCount:
                      description: How often the check has asked for a retry.
                      format: int32
                      minimum: 0
                      type: integer
                    state:
                      description: Ready lets the Workload start, Retry requeues it
                        and Rejected deactivates it.
                      enum:
                      - Pending
                      - Ready
                      - Retry
                      - Rejected
                      type: string
                  required:
                  - name
                  - state
                  - message
                  - lastTransitionTime
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              clusterName:
                description: With several clusters, the one that runs the Workload.
                maxLength: 256
                type: string
              conditions:
                description: 'Where the Workload stands and why: QuotaReserved, NodesFit,
                  Admitted, Evicted, Finished and others.'
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The generation of the object that was judged.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: Why, as one word for programs.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What the condition is about.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              nominatedClusterNames:
                description: With several clusters, those that may run the Workload.
                items:
                  maxLength: 256
                  type: string
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              preemptionGates:
                description: The position of each preemption gate.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the position last changed.
                      format: date-time
                      type: string
                    name:
                      description: The gate.
                      maxLength: 63
                      minLength: 1
                      type: string
                    position:
                      description: While a gate is closed, the Workload preempts nobody.
                      enum:
                      - Closed
                      - Open
                      type: string
                  required:
                  - name
                  - position
                  - lastTransitionTime
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              reclaimablePods:
                description: Pods whose quota has been given back early.
                items:
                  properties:
                    count:
                      description: How many of its pods need no quota any more.
                      format: int32
                      minimum: 0
                      type: integer
                    name:
                      description: The pod set.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                  required:
                  - name
                  - count
                  type: object
                maxItems: 18
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              requeueState:
                description: The back-off after an eviction.
                properties:
                  count:
                    description: How often the Workload has been requeued with a back-off.
                    format: int32
                    minimum: 0
                    type: integer
                  requeueAt:
                    description: When it may queue again.
                    format: date-time
                    type: string
                type: object
              resourceRequests:
                description: The quota that a waiting Workload needs.
                items:
                  properties:
                    name:
                      description: The pod set.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    resources:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      description: What all its pods ask for together.
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 18
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              schedulingStats:
                description: Counts over the Workload's life.
                properties:
                  evictions:
                    description: Evictions by cause.
                    items:
                      properties:
                        count:
                          description: How often it happened.
                          format: int32
                          minimum: 0
                          type: integer
                        reason:
                          description: The reason of the Evicted condition.
                          maxLength: 316
                          type: string
                        underlyingCause:
                          description: The cause in more detail, or empty.
                          maxLength: 316
                          type: string
                      required:
                      - reason
                      - underlyingCause
                      - count
                      type: object
                    maxItems: 256
                    type: array
                    x-kubernetes-list-map-keys:
                    - reason
                    - underlyingCause
                    x-kubernetes-list-type: map
                type: object
              unhealthyNodes:
                description: Assigned nodes that have failed and need replacing.
                items:
                  properties:
                    name:
                      description: The node.
                      maxLength: 63
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            type: object
            x-kubernetes-validations:
            - message: clusterName can be set or removed, but not changed
              rule: '!has(self.clusterName) || !has(oldSelf.clusterName) || self.clusterName
                == oldSelf.clusterName'
            - message: nominatedClusterNames must be empty while clusterName is set
              rule: '!has(self.clusterName) || !has(self.nominatedClusterNames) ||
                size(self.nominatedClusterNames) == 0'
        type: object
        x-kubernetes-validations:
        - message: status.admission needs one assignment per pod set while quota is
            reserved
          rule: '!has(self.status) || !has(self.status.admission) || size(self.status.admission.podSetAssignments)
            == size(self.spec.podSets) || !(has(self.status) && has(self.status.conditions)
            && self.status.conditions.exists(c, c.type == ''QuotaReserved'' && c.status
            == ''True''))'
        - message: while quota is reserved, spec.priorityClassRef can only change
            from one WorkloadPriorityClass to another
          rule: '(has(self.spec.priorityClassRef) ? has(oldSelf.spec.priorityClassRef)
            && self.spec.priorityClassRef == oldSelf.spec.priorityClassRef : !has(oldSelf.spec.priorityClassRef))
            || !(has(oldSelf.status) && has(oldSelf.status.conditions) && oldSelf.status.conditions.exists(c,
            c.type == ''QuotaReserved'' && c.status == ''True'')) || [self, oldSelf].all(w,
            has(w.spec.priorityClassRef) && w.spec.priorityClassRef.kind == ''WorkloadPriorityClass'')'
        - message: spec.queueName cannot change while quota is reserved
          rule: '(has(self.spec.queueName) ? has(oldSelf.spec.queueName) && self.spec.queueName
            == oldSelf.spec.queueName : !has(oldSelf.spec.queueName)) || !(has(oldSelf.status)
            && has(oldSelf.status.conditions) && oldSelf.status.conditions.exists(c,
            c.type == ''QuotaReserved'' && c.status == ''True'')) || !(has(self.status)
            && has(self.status.conditions) && self.status.conditions.exists(c, c.type
            == ''QuotaReserved'' && c.status == ''True''))'
        - message: spec.maximumExecutionTimeSeconds cannot change while the Workload
            is admitted
          rule: '(has(self.spec.maximumExecutionTimeSeconds) ? has(oldSelf.spec.maximumExecutionTimeSeconds)
            && self.spec.maximumExecutionTimeSeconds == oldSelf.spec.maximumExecutionTimeSeconds
            : !has(oldSelf.spec.maximumExecutionTimeSeconds)) || !(has(oldSelf.status)
            && has(oldSelf.status.conditions) && oldSelf.status.conditions.exists(c,
            c.type == ''Admitted'' && c.status == ''True'')) || !(has(self.status)
            && has(self.status.conditions) && self.status.conditions.exists(c, c.type
            == ''Admitted'' && c.status == ''True''))'
    selectableFields:
    - jsonPath: .status.admission.clusterQueue
    served: true
    storage: true
    subresources:
      status: {}

---
# Source: berth/templates/controller-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.1.0
  name: berth-controller
rules:
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [cohorts, localqueues, provisioningrequestconfigs, workloadpriorityclasses]
    verbs: [list, watch]
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [admissionchecks, clusterqueues, resourceflavors, topologies]
    verbs: [list, watch, patch]
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [workloads]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [admissionchecks/status, clusterqueues/status, cohorts/status, localqueues/status, workloads/status]
    verbs: [patch]
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [workloads/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [limitranges, namespaces, nodes, persistentvolumeclaims, persistentvolumes, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch, create, patch]
  - apiGroups: ["scheduling.k8s.io"]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: ["node.k8s.io"]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: ["storage.k8s.io"]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list, watch]
  - apiGroups: ["apiextensions.k8s.io"]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  - apiGroups: ["karpenter.sh"]
    resources: [nodeclaims, nodepools]
    verbs: [list, watch]
  - apiGroups: ["autoscaling.x-k8s.io"]
    resources: [provisioningrequests]
    verbs: [list, watch, create, delete]
  - apiGroups: ["autoscaling.x-k8s.io"]
    resources: [provisioningrequests/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: ["admissionregistration.k8s.io"]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [create]
  - apiGroups: ["admissionregistration.k8s.io"]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [get, list, watch, update]
    resourceNames: ["berth"]
  - apiGroups: ["admissionregistration.k8s.io"]
    resources: [mutatingwebhookconfigurations]
    verbs: [get, list, watch, update]
    resourceNames: ["zz-berth"]
  - apiGroups: ["admissionregistration.k8s.io"]
    resources: [mutatingwebhookconfigurations]
    verbs: [delete]
    resourceNames: ["berth"]
  - apiGroups: ["authentication.k8s.io"]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: ["authorization.k8s.io"]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: ["batch"]
    resources: [jobs]
    verbs: [get, list, watch, patch]
  - apiGroups: ["batch"]
    resources: [jobs/finalizers]
    verbs: [update]
  - apiGroups: ["batch"]
    resources: [jobs/status]
    verbs: [patch]
---
# Source: berth/templates/metrics.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-metrics-reader
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]

---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-batch-admin-role
  annotations:
    helm.sh/resource-policy: keep
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        rbac.kueue.x-k8s.io/batch-admin: "true"
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-batch-user-role
  annotations:
    helm.sh/resource-policy: keep
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        rbac.kueue.x-k8s.io/batch-user: "true"
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-clusterqueue-editor-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: clusterqueue-editor
    rbac.kueue.x-k8s.io/batch-admin: "true"
rules:
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [clusterqueues]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [clusterqueues/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-clusterqueue-viewer-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: clusterqueue-viewer
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [clusterqueues]
    verbs: [get, list, watch]
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [clusterqueues/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-cohort-editor-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: cohort-editor
    rbac.kueue.x-k8s.io/batch-admin: "true"
rules:
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [cohorts]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [cohorts/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-cohort-viewer-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: cohort-viewer
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [cohorts]
    verbs: [get, list, watch]
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [cohorts/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-localqueue-editor-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: localqueue-editor
    rbac.kueue.x-k8s.io/batch-admin: "true"
rules:
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [localqueues]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [localqueues/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-localqueue-viewer-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: localqueue-viewer
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [localqueues]
    verbs: [get, list, watch]
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [localqueues/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-resourceflavor-editor-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: resourceflavor-editor
    rbac.kueue.x-k8s.io/batch-admin: "true"
rules:
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [resourceflavors]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [resourceflavors/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-resourceflavor-viewer-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: resourceflavor-viewer
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [resourceflavors]
    verbs: [get, list, watch]
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [resourceflavors/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-topology-editor-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: topology-editor
    rbac.kueue.x-k8s.io/batch-admin: "true"
rules:
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [topologies]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [topologies/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-topology-viewer-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: topology-viewer
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [topologies]
    verbs: [get, list, watch]
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [topologies/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-workload-editor-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: workload-editor
    rbac.kueue.x-k8s.io/batch-admin: "true"
rules:
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [workloads]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [workloads/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-workload-viewer-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: workload-viewer
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [workloads]
    verbs: [get, list, watch]
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [workloads/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-pending-workloads-cq-viewer-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: pending-workloads-cq-viewer
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: ["visibility.kueue.x-k8s.io"]
    resources: [clusterqueues/pendingworkloads]
    verbs: [get, list, watch]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-pending-workloads-lq-viewer-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: pending-workloads-lq-viewer
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: ["visibility.kueue.x-k8s.io"]
    resources: [localqueues/pendingworkloads]
    verbs: [get, list, watch]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-job-editor-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: job-editor
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
rules:
  - apiGroups: ["batch"]
    resources: [jobs]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["batch"]
    resources: [jobs/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-job-viewer-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: job-viewer
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: ["batch"]
    resources: [jobs]
    verbs: [get, list, watch]
  - apiGroups: ["batch"]
    resources: [jobs/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-jobset-editor-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: jobset-editor
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
rules:
  - apiGroups: ["jobset.x-k8s.io"]
    resources: [jobsets]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["jobset.x-k8s.io"]
    resources: [jobsets/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-jobset-viewer-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: jobset-viewer
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: ["jobset.x-k8s.io"]
    resources: [jobsets]
    verbs: [get, list, watch]
  - apiGroups: ["jobset.x-k8s.io"]
    resources: [jobsets/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-jaxjob-editor-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: jaxjob-editor
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
rules:
  - apiGroups: ["kubeflow.org"]
    resources: [jaxjobs]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["kubeflow.org"]
    resources: [jaxjobs/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-jaxjob-viewer-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: jaxjob-viewer
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: ["kubeflow.org"]
    resources: [jaxjobs]
    verbs: [get, list, watch]
  - apiGroups: ["kubeflow.org"]
    resources: [jaxjobs/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-mpijob-editor-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: mpijob-editor
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
rules:
  - apiGroups: ["kubeflow.org"]
    resources: [mpijobs]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["kubeflow.org"]
    resources: [mpijobs/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-mpijob-viewer-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: mpijob-viewer
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: ["kubeflow.org"]
    resources: [mpijobs]
    verbs: [get, list, watch]
  - apiGroups: ["kubeflow.org"]
    resources: [mpijobs/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-paddlejob-editor-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: paddlejob-editor
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
rules:
  - apiGroups: ["kubeflow.org"]
    resources: [paddlejobs]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["kubeflow.org"]
    resources: [paddlejobs/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-paddlejob-viewer-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: paddlejob-viewer
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: ["kubeflow.org"]
    resources: [paddlejobs]
    verbs: [get, list, watch]
  - apiGroups: ["kubeflow.org"]
    resources: [paddlejobs/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-pytorchjob-editor-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: pytorchjob-editor
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
rules:
  - apiGroups: ["kubeflow.org"]
    resources: [pytorchjobs]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["kubeflow.org"]
    resources: [pytorchjobs/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-pytorchjob-viewer-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: pytorchjob-viewer
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: ["kubeflow.org"]
    resources: [pytorchjobs]
    verbs: [get, list, watch]
  - apiGroups: ["kubeflow.org"]
    resources: [pytorchjobs/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-tfjob-editor-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: tfjob-editor
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
rules:
  - apiGroups: ["kubeflow.org"]
    resources: [tfjobs]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["kubeflow.org"]
    resources: [tfjobs/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-tfjob-viewer-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: tfjob-viewer
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: ["kubeflow.org"]
    resources: [tfjobs]
    verbs: [get, list, watch]
  - apiGroups: ["kubeflow.org"]
    resources: [tfjobs/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-xgboostjob-editor-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: xgboostjob-editor
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
rules:
  - apiGroups: ["kubeflow.org"]
    resources: [xgboostjobs]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["kubeflow.org"]
    resources: [xgboostjobs/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-xgboostjob-viewer-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: xgboostjob-viewer
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: ["kubeflow.org"]
    resources: [xgboostjobs]
    verbs: [get, list, watch]
  - apiGroups: ["kubeflow.org"]
    resources: [xgboostjobs/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-leaderworkerset-editor-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: leaderworkerset-editor
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
rules:
  - apiGroups: ["leaderworkerset.x-k8s.io"]
    resources: [leaderworkersets]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["leaderworkerset.x-k8s.io"]
    resources: [leaderworkersets/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-leaderworkerset-viewer-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: leaderworkerset-viewer
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: ["leaderworkerset.x-k8s.io"]
    resources: [leaderworkersets]
    verbs: [get, list, watch]
  - apiGroups: ["leaderworkerset.x-k8s.io"]
    resources: [leaderworkersets/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-raycluster-editor-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: raycluster-editor
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
rules:
  - apiGroups: ["ray.io"]
    resources: [rayclusters]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["ray.io"]
    resources: [rayclusters/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-raycluster-viewer-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: raycluster-viewer
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: ["ray.io"]
    resources: [rayclusters]
    verbs: [get, list, watch]
  - apiGroups: ["ray.io"]
    resources: [rayclusters/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-rayjob-editor-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: rayjob-editor
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
rules:
  - apiGroups: ["ray.io"]
    resources: [rayjobs]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["ray.io"]
    resources: [rayjobs/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-rayjob-viewer-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: rayjob-viewer
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: ["ray.io"]
    resources: [rayjobs]
    verbs: [get, list, watch]
  - apiGroups: ["ray.io"]
    resources: [rayjobs/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-rayservice-editor-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: rayservice-editor
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
rules:
  - apiGroups: ["ray.io"]
    resources: [rayservices]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["ray.io"]
    resources: [rayservices/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-rayservice-viewer-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: rayservice-viewer
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: ["ray.io"]
    resources: [rayservices]
    verbs: [get, list, watch]
  - apiGroups: ["ray.io"]
    resources: [rayservices/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-sparkapplication-editor-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: sparkapplication-editor
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
rules:
  - apiGroups: ["sparkoperator.k8s.io"]
    resources: [sparkapplications]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["sparkoperator.k8s.io"]
    resources: [sparkapplications/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-sparkapplication-viewer-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: sparkapplication-viewer
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: ["sparkoperator.k8s.io"]
    resources: [sparkapplications]
    verbs: [get, list, watch]
  - apiGroups: ["sparkoperator.k8s.io"]
    resources: [sparkapplications/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-trainjob-editor-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: trainjob-editor
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
rules:
  - apiGroups: ["trainer.kubeflow.org"]
    resources: [trainjobs]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: ["trainer.kubeflow.org"]
    resources: [trainjobs/status]
    verbs: [get]
---
# Source: berth/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kueue-trainjob-viewer-role
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    rbac.kueue.x-k8s.io/role: trainjob-viewer
    rbac.kueue.x-k8s.io/batch-admin: "true"
    rbac.kueue.x-k8s.io/batch-user: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: ["trainer.kubeflow.org"]
    resources: [trainjobs]
    verbs: [get, list, watch]
  - apiGroups: ["trainer.kubeflow.org"]
    resources: [trainjobs/status]
    verbs: [get]

---
# Source: berth/templates/viewer-role.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-viewer
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [admissionchecks, clusterqueues, cohorts, localqueues, provisioningrequestconfigs, resourceflavors, topologies, workloadpriorityclasses, workloads]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [limitranges, namespaces, nodes, persistentvolumeclaims, persistentvolumes, resourcequotas]
    verbs: [list]
  - apiGroups: ["scheduling.k8s.io"]
    resources: [priorityclasses]
    verbs: [list]
  - apiGroups: ["node.k8s.io"]
    resources: [runtimeclasses]
    verbs: [list]
  - apiGroups: ["storage.k8s.io"]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list]
  - apiGroups: ["karpenter.sh"]
    resources: [nodeclaims, nodepools]
    verbs: [list]
  - apiGroups: ["autoscaling.x-k8s.io"]
    resources: [provisioningrequests]
    verbs: [list]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list]
    resourceNames: ["cluster-autoscaler-status"]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
    resourceNames: ["berth"]
  - apiGroups: ["apps"]
    resources: [replicasets]
    verbs: [get]
  - apiGroups: ["batch"]
    resources: [jobs]
    verbs: [get, list, watch]
  - apiGroups: ["apps"]
    resources: [deployments]
    verbs: [get, list, watch]
  - apiGroups: ["jobset.x-k8s.io"]
    resources: [jobsets]
    verbs: [get, list, watch]
  - apiGroups: ["kubeflow.org"]
    resources: [jaxjobs]
    verbs: [get, list, watch]
  - apiGroups: ["kubeflow.org"]
    resources: [mpijobs]
    verbs: [get, list, watch]
  - apiGroups: ["kubeflow.org"]
    resources: [paddlejobs]
    verbs: [get, list, watch]
  - apiGroups: ["kubeflow.org"]
    resources: [pytorchjobs]
    verbs: [get, list, watch]
  - apiGroups: ["kubeflow.org"]
    resources: [tfjobs]
    verbs: [get, list, watch]
  - apiGroups: ["kubeflow.org"]
    resources: [xgboostjobs]
    verbs: [get, list, watch]
  - apiGroups: ["leaderworkerset.x-k8s.io"]
    resources: [leaderworkersets]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: ["ray.io"]
    resources: [rayclusters]
    verbs: [get, list, watch]
  - apiGroups: ["ray.io"]
    resources: [rayjobs]
    verbs: [get, list, watch]
  - apiGroups: ["ray.io"]
    resources: [rayservices]
    verbs: [get, list, watch]
  - apiGroups: ["sparkoperator.k8s.io"]
    resources: [sparkapplications]
    verbs: [get, list, watch]
  - apiGroups: ["apps"]
    resources: [statefulsets]
    verbs: [get, list, watch]
  - apiGroups: ["trainer.kubeflow.org"]
    resources: [trainjobs]
    verbs: [get, list, watch]
  - apiGroups: ["trainer.kubeflow.org"]
    resources: [trainingruntimes, clustertrainingruntimes]
    verbs: [list]
  - apiGroups: ["workload.codeflare.dev"]
    resources: [appwrappers]
    verbs: [get, list, watch]

---
# Source: berth/templates/controller-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.1.0
  name: berth-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: berth-controller
subjects:
  - kind: ServiceAccount
    name: berth
    namespace: "kueue-system"
---
# Source: berth/templates/controller-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.1.0
  name: berth-autoscaler-status
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
    resourceNames: ["cluster-autoscaler-status"]
---
# Source: berth/templates/controller-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.1.0
  name: berth-certificates
  namespace: kueue-system
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, update]
    resourceNames: ["berth-webhook-cert"]
---
# Source: berth/templates/controller-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.1.0
  name: berth-leader-election
  namespace: kueue-system
rules:
  - apiGroups: ["coordination.k8s.io"]
    resources: [leases]
    verbs: [create]
  - apiGroups: ["coordination.k8s.io"]
    resources: [leases]
    verbs: [get, update]
    resourceNames: ["c1f6bfd2.kueue.x-k8s.io"]

---
# Source: berth/templates/controller-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.1.0
  name: berth-autoscaler-status
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: berth-autoscaler-status
subjects:
  - kind: ServiceAccount
    name: berth
    namespace: "kueue-system"
---
# Source: berth/templates/controller-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.1.0
  name: berth-certificates
  namespace: kueue-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: berth-certificates
subjects:
  - kind: ServiceAccount
    name: berth
    namespace: "kueue-system"
---
# Source: berth/templates/controller-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: 0.1.0
  name: berth-leader-election
  namespace: kueue-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: berth-leader-election
subjects:
  - kind: ServiceAccount
    name: berth
    namespace: "kueue-system"
---
# Source: berth/templates/metrics.yaml
apiVersion: v1
kind: Service
metadata:
  name: berth-metrics
  namespace: "kueue-system"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: metrics
spec:
  selector:
    app.kubernetes.io/name: berth
  ports:
    - name: metrics
      port: 8443
      targetPort: metrics
---
# Source: berth/templates/webhook-service.yaml
apiVersion: v1
kind: Service
metadata:
  name: berth-webhook
  namespace: "kueue-system"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: berth
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
---
# Source: berth/templates/webhook-service.yaml
apiVersion: v1
kind: Service
metadata:
  name: berth-webhook-probe
  namespace: "kueue-system"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: berth
  publishNotReadyAddresses: true
  ports:
    - name: webhook
      port: 443
      targetPort: webhook

---
# Source: berth/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: berth
  namespace: "kueue-system"
  labels:
    app.kubernetes.io/name: berth
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  progressDeadlineSeconds: 180
  selector:
    matchLabels:
      app.kubernetes.io/name: berth
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: berth
        app.kubernetes.io/version: 0.1.0
      annotations:
        berth.dev/config-digest: "13f9983c5efbb7cbcdaf61a85abaeea2f376bfcfc20fdda7da1427885b807653"
    spec:
      serviceAccountName: berth
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: berth
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: berth
          image: "berth:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - controller
            - --config=/etc/berth/config.yaml
            - --fit=enforce
            - --assume-extended-tolerations=true
            - --min-values-policy=strict
            - --hold-after=10m
            - --hold-expiry=1h
            - --race-timeout=30s
            - --room-grace=1m
            - --scale-up-grace=20s
            - --stock-out-backoff=1m
            - --autoscaler-timeout=10m
            - --slot-lapse=10m
            - --publish-estimates=true
            - --log-level=info
          ports:
            - name: webhook
              containerPort: 9443
            - name: health
              containerPort: 8081
            - name: metrics
              containerPort: 8443
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            initialDelaySeconds: 15
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            preStop:
              exec:
                command: [sleep, "5"]
          resources:
            limits:
              memory: 2Gi
            requests:
              cpu: 500m
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: config
              mountPath: /etc/berth
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: berth
