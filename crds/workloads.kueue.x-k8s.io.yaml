# Generated from src/api/kueue by `node hack/generate-crds.ts`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloads.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: Workload
    listKind: WorkloadList
    plural: workloads
    singular: workload
    shortNames:
      - kwl
      - kueueworkload
      - kueueworkloads
  scope: Namespaced
  versions:
    - name: v1beta2
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Queue
          type: string
          jsonPath: .spec.queueName
          description: The LocalQueue
        - name: Reserved in
          type: string
          jsonPath: .status.admission.clusterQueue
          description: Whose quota it holds
        - name: Fit
          type: string
          jsonPath: .status.conditions[?(@.type=='NodesFit')].reason
          description: Whether the nodes have room
        - name: Admitted
          type: string
          jsonPath: .status.conditions[?(@.type=='Admitted')].status
          description: Whether it may run
        - name: Finished
          type: string
          jsonPath: .status.conditions[?(@.type=='Finished')].status
          description: Whether it has ended
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
          description: Time since creation
        - name: Estimate
          type: string
          jsonPath: .status.conditions[?(@.type=='StartEstimated')].message
          description: When it should start
          priority: 1
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=='QuotaReserved')].message
          description: Why it waits, or what it was given
          priority: 1
      selectableFields:
        - jsonPath: .status.admission.clusterQueue
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-validations:
            - rule: "!has(self.status) || !has(self.status.admission) || size(self.status.admission.podSetAssignments) == size(self.spec.podSets) || !(has(self.status) && has(self.status.conditions) && self.status.conditions.exists(c, c.type == 'QuotaReserved' && c.status == 'True'))"
              message: status.admission needs one assignment per pod set while quota is reserved
            - rule: "(has(self.spec.priorityClassRef) ? has(oldSelf.spec.priorityClassRef) && self.spec.priorityClassRef == oldSelf.spec.priorityClassRef : !has(oldSelf.spec.priorityClassRef)) || !(has(oldSelf.status) && has(oldSelf.status.conditions) && oldSelf.status.conditions.exists(c, c.type == 'QuotaReserved' && c.status == 'True')) || [self, oldSelf].all(w, has(w.spec.priorityClassRef) && w.spec.priorityClassRef.kind == 'WorkloadPriorityClass')"
              message: while quota is reserved, spec.priorityClassRef can only change from one WorkloadPriorityClass to another
            - rule: "(has(self.spec.queueName) ? has(oldSelf.spec.queueName) && self.spec.queueName == oldSelf.spec.queueName : !has(oldSelf.spec.queueName)) || !(has(oldSelf.status) && has(oldSelf.status.conditions) && oldSelf.status.conditions.exists(c, c.type == 'QuotaReserved' && c.status == 'True')) || !(has(self.status) && has(self.status.conditions) && self.status.conditions.exists(c, c.type == 'QuotaReserved' && c.status == 'True'))"
              message: spec.queueName cannot change while quota is reserved
            - rule: "(has(self.spec.maximumExecutionTimeSeconds) ? has(oldSelf.spec.maximumExecutionTimeSeconds) && self.spec.maximumExecutionTimeSeconds == oldSelf.spec.maximumExecutionTimeSeconds : !has(oldSelf.spec.maximumExecutionTimeSeconds)) || !(has(oldSelf.status) && has(oldSelf.status.conditions) && oldSelf.status.conditions.exists(c, c.type == 'Admitted' && c.status == 'True')) || !(has(self.status) && has(self.status.conditions) && self.status.conditions.exists(c, c.type == 'Admitted' && c.status == 'True'))"
              message: spec.maximumExecutionTimeSeconds cannot change while the Workload is admitted
          description: "A job's request for quota and nodes: the unit that is queued, admitted and evicted."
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
              description: What the job needs.
              type: object
              properties:
                podSets:
                  description: Groups of identical pods, all admitted together.
                  minItems: 1
                  maxItems: 18
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        default: main
                        description: A name that is unique in the Workload.
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      count:
                        default: 1
                        description: How many pods run at once.
                        type: integer
                        minimum: 0
                        format: int32
                      minCount:
                        description: The fewest pods worth starting when quota is short.
                        type: integer
                        minimum: 1
                        format: int32
                      template:
                        type: object
                        properties:
                          metadata:
                            description: The pods' metadata.
                            type: object
                            properties:
                              name:
                                description: The name in the template.
                                type: string
                              namespace:
                                description: The namespace in the template.
                                type: string
                              labels:
                                description: The pods' labels.
                                type: object
                                additionalProperties:
                                  type: string
                              annotations:
                                description: The pods' annotations.
                                type: object
                                additionalProperties:
                                  type: string
                              finalizers:
                                description: The pods' finalizers.
                                type: array
                                items:
                                  type: string
                          spec:
                            description: A pod spec; see `kubectl explain pod.spec`.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        description: What the pods look like.
                      topologyRequest:
                        description: How close together the pods must be.
                        type: object
                        properties:
                          required:
                            description: The level at which all pods must lie within one domain.
                            type: string
                            maxLength: 63
                          preferred:
                            description: The level at which all pods should lie within one domain.
                            type: string
                            maxLength: 63
                          unconstrained:
                            description: Place the pods wherever there is room.
                            type: boolean
                          podIndexLabel:
                            description: The pod label that holds its rank.
                            type: string
                            maxLength: 317
                          subGroupIndexLabel:
                            description: The pod label that holds its subgroup's index.
                            type: string
                            maxLength: 317
                          subGroupCount:
                            description: How many subgroups there are.
                            type: integer
                            format: int32
                          podSetGroupName:
                            description: Pod sets with the same group name share a flavor and a domain.
                            type: string
                            maxLength: 256
                          podSetSliceRequiredTopology:
                            description: The level at which a slice must lie within one domain.
                            type: string
                            maxLength: 63
                          podSetSliceSize:
                            description: The pods in a slice.
                            type: integer
                            format: int32
                          podsetSliceRequiredTopologyConstraints:
                            description: Slices within slices, widest first.
                            maxItems: 3
                            type: array
                            items:
                              type: object
                              properties:
                                topology:
                                  type: string
                                  minLength: 1
                                  maxLength: 63
                                  description: The level at which a slice must lie within one domain.
                                size:
                                  type: integer
                                  minimum: 1
                                  format: int32
                                  description: The pods in a slice.
                              required:
                                - topology
                                - size
                            x-kubernetes-list-type: atomic
                    required:
                      - template
                    x-kubernetes-validations:
                      - rule: "!has(self.minCount) || self.count >= self.minCount"
                        message: minCount cannot exceed count
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                queueName:
                  description: The LocalQueue to wait in.
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                priority:
                  description: Higher goes first.
                  type: integer
                  format: int32
                priorityClassRef:
                  description: The class that the priority comes from.
                  type: object
                  properties:
                    group:
                      type: string
                      enum:
                        - kueue.x-k8s.io
                        - scheduling.k8s.io
                      description: The API group of the class.
                    kind:
                      type: string
                      enum:
                        - WorkloadPriorityClass
                        - PriorityClass
                      description: Its kind.
                    name:
                      type: string
                      minLength: 1
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: Its name.
                  required:
                    - group
                    - kind
                    - name
                  x-kubernetes-validations:
                    - rule: (self.kind == 'PriorityClass') == (self.group == 'scheduling.k8s.io')
                      message: WorkloadPriorityClass is in group kueue.x-k8s.io, and PriorityClass in scheduling.k8s.io
                active:
                  default: true
                  description: False evicts the Workload and keeps it out of the queue.
                  type: boolean
                maximumExecutionTimeSeconds:
                  description: The Workload is deactivated after being admitted this long in all.
                  type: integer
                  minimum: 1
                  format: int32
                preemptionGates:
                  description: Gates that must open before the Workload may preempt.
                  maxItems: 8
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        minLength: 1
                        maxLength: 63
                        description: The gate.
                    required:
                      - name
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
              x-kubernetes-validations:
                - rule: has(self.priority) || !has(self.priorityClassRef)
                  message: priorityClassRef needs priority
            status:
              description: What it was given, or why it waits.
              type: object
              properties:
                conditions:
                  description: "Where the Workload stands and why: QuotaReserved, NodesFit, Admitted, Evicted, Finished and others."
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
                admission:
                  description: The quota that the Workload holds.
                  type: object
                  properties:
                    clusterQueue:
                      description: The ClusterQueue whose quota is held.
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    podSetAssignments:
                      description: What each pod set was given.
                      maxItems: 18
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            default: main
                            description: The pod set.
                            type: string
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          count:
                            description: How many of its pods were admitted.
                            type: integer
                            minimum: 0
                            format: int32
                          flavors:
                            description: The flavor given for each resource.
                            type: object
                            additionalProperties:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          resourceUsage:
                            description: The quota taken by all these pods together.
                            type: object
                            additionalProperties:
                              anyOf:
                                - type: integer
                                - type: string
                              x-kubernetes-int-or-string: true
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          topologyAssignment:
                            description: Where the pods go, on a flavor with a Topology.
                            type: object
                            properties:
                              levels:
                                minItems: 1
                                maxItems: 16
                                type: array
                                items:
                                  type: string
                                  maxLength: 317
                                x-kubernetes-list-type: atomic
                                description: The node labels that name a domain, widest first.
                              slices:
                                maxItems: 1000
                                type: array
                                items:
                                  type: object
                                  properties:
                                    domainCount:
                                      type: integer
                                      minimum: 1
                                      format: int32
                                      description: How many domains the slice has.
                                    valuesPerLevel:
                                      minItems: 1
                                      maxItems: 16
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          universal:
                                            description: The value that every domain of the slice has.
                                            type: string
                                            maxLength: 63
                                          individual:
                                            description: A value for each domain.
                                            type: object
                                            properties:
                                              prefix:
                                                description: What every value starts with.
                                                type: string
                                                maxLength: 63
                                              roots:
                                                minItems: 1
                                                maxItems: 100000
                                                type: array
                                                items:
                                                  type: string
                                                  maxLength: 63
                                                x-kubernetes-list-type: atomic
                                                description: The rest of the value, one per domain.
                                              suffix:
                                                description: What every value ends with.
                                                type: string
                                                maxLength: 63
                                            required:
                                              - roots
                                        x-kubernetes-validations:
                                          - rule: "has(self.individual) ? !has(self.universal) : has(self.universal)"
                                            message: set either universal or individual
                                      x-kubernetes-list-type: atomic
                                      description: The domains' label values, one entry per level.
                                    podCounts:
                                      type: object
                                      properties:
                                        universal:
                                          description: The count that every domain of the slice has.
                                          type: integer
                                          minimum: 1
                                          format: int32
                                        individual:
                                          description: A count for each domain.
                                          minItems: 1
                                          maxItems: 100000
                                          type: array
                                          items:
                                            type: integer
                                            minimum: 1
                                            format: int32
                                          x-kubernetes-list-type: atomic
                                      x-kubernetes-validations:
                                        - rule: "has(self.individual) ? !has(self.universal) : has(self.universal)"
                                          message: set either universal or individual
                                      description: How many pods go to each domain.
                                  required:
                                    - domainCount
                                    - valuesPerLevel
                                    - podCounts
                                  x-kubernetes-validations:
                                    - rule: "has(self.podCounts.individual) ? self.domainCount == size(self.podCounts.individual) : true"
                                      message: podCounts.individual needs domainCount entries
                                    - rule: "!self.valuesPerLevel.exists(level, has(level.individual) && self.domainCount != size(level.individual.roots))"
                                      message: individual.roots needs domainCount entries
                                x-kubernetes-list-type: atomic
                                description: The domains, in runs that are stored compactly.
                            required:
                              - levels
                              - slices
                            x-kubernetes-validations:
                              - rule: "!self.slices.exists(slice, size(self.levels) != size(slice.valuesPerLevel))"
                                message: valuesPerLevel needs one entry per level
                          delayedTopologyRequest:
                            description: Pending while placement waits for nodes to be provisioned.
                            type: string
                            enum:
                              - Pending
                              - Ready
                            maxLength: 7
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                        - name
                admissionChecks:
                  description: The checks that it must pass.
                  maxItems: 8
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        minLength: 1
                        maxLength: 316
                        description: The AdmissionCheck.
                      state:
                        type: string
                        enum:
                          - Pending
                          - Ready
                          - Retry
                          - Rejected
                        description: Ready lets the Workload start, Retry requeues it and Rejected deactivates it.
                      message:
                        type: string
                        maxLength: 32768
                        description: Why, for people.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the state last changed.
                      requeueAfterSeconds:
                        description: With Retry, how long to wait before queueing again.
                        type: integer
                        minimum: 0
                        format: int32
                      retryCount:
                        description: How often the check has asked for a retry.
                        type: integer
                        minimum: 0
                        format: int32
                      podSetUpdates:
                        description: Changes to make to the pods when they start.
                        maxItems: 18
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 63
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              description: The pod set.
                            labels:
                              description: Labels to add to the pods.
                              type: object
                              additionalProperties:
                                type: string
                            annotations:
                              description: Annotations to add to the pods.
                              type: object
                              additionalProperties:
                                type: string
                            nodeSelector:
                              description: Node selector entries to add to the pods.
                              type: object
                              additionalProperties:
                                type: string
                            tolerations:
                              description: Tolerations to add to the pods.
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
                          required:
                            - name
                        x-kubernetes-list-type: atomic
                    required:
                      - name
                      - state
                      - message
                      - lastTransitionTime
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                reclaimablePods:
                  description: Pods whose quota has been given back early.
                  maxItems: 18
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        description: The pod set.
                      count:
                        type: integer
                        minimum: 0
                        format: int32
                        description: How many of its pods need no quota any more.
                    required:
                      - name
                      - count
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                resourceRequests:
                  description: The quota that a waiting Workload needs.
                  maxItems: 18
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        description: The pod set.
                      resources:
                        description: What all its pods ask for together.
                        type: object
                        additionalProperties:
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
                requeueState:
                  description: The back-off after an eviction.
                  type: object
                  properties:
                    count:
                      description: How often the Workload has been requeued with a back-off.
                      type: integer
                      minimum: 0
                      format: int32
                    requeueAt:
                      description: When it may queue again.
                      type: string
                      format: date-time
                accumulatedPastExecutionTimeSeconds:
                  description: The time spent admitted before the present admission.
                  type: integer
                  format: int32
                schedulingStats:
                  description: Counts over the Workload's life.
                  type: object
                  properties:
                    evictions:
                      description: Evictions by cause.
                      maxItems: 256
                      type: array
                      items:
                        type: object
                        properties:
                          reason:
                            type: string
                            maxLength: 316
                            description: The reason of the Evicted condition.
                          underlyingCause:
                            type: string
                            maxLength: 316
                            description: The cause in more detail, or empty.
                          count:
                            type: integer
                            minimum: 0
                            format: int32
                            description: How often it happened.
                        required:
                          - reason
                          - underlyingCause
                          - count
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                        - reason
                        - underlyingCause
                unhealthyNodes:
                  description: Assigned nodes that have failed and need replacing.
                  maxItems: 8
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        maxLength: 63
                        description: The node.
                    required:
                      - name
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                preemptionGates:
                  description: The position of each preemption gate.
                  maxItems: 8
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        minLength: 1
                        maxLength: 63
                        description: The gate.
                      position:
                        type: string
                        enum:
                          - Closed
                          - Open
                        description: While a gate is closed, the Workload preempts nobody.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the position last changed.
                    required:
                      - name
                      - position
                      - lastTransitionTime
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                nominatedClusterNames:
                  description: With several clusters, those that may run the Workload.
                  maxItems: 20
                  type: array
                  items:
                    type: string
                    maxLength: 256
                  x-kubernetes-list-type: atomic
                clusterName:
                  description: With several clusters, the one that runs the Workload.
                  type: string
                  maxLength: 256
              x-kubernetes-validations:
                - rule: "!has(self.clusterName) || !has(oldSelf.clusterName) || self.clusterName == oldSelf.clusterName"
                  message: clusterName can be set or removed, but not changed
                - rule: "!has(self.clusterName) || !has(self.nominatedClusterNames) || size(self.nominatedClusterNames) == 0"
                  message: nominatedClusterNames must be empty while clusterName is set
