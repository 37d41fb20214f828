# Generated from src/api/kueue by `node hack/generate-crds.ts`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloadpriorityclasses.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: WorkloadPriorityClass
    listKind: WorkloadPriorityClassList
    plural: workloadpriorityclasses
    singular: workloadpriorityclass
    shortNames:
      - wpc
  scope: Cluster
  versions:
    - name: v1beta2
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Value
          type: integer
          jsonPath: .value
          description: Higher goes first
      schema:
        openAPIV3Schema:
          type: object
          required:
            - value
          description: A priority for queueing and preemption that leaves the priority of pods alone.
          properties:
            apiVersion:
              type: string
              description: The API group and version.
            kind:
              type: string
              description: The kind of object.
            metadata:
              type: object
            value:
              type: integer
              format: int32
              description: The priority. Higher goes first.
            description:
              description: What the class is for.
              type: string
              maxLength: 2048
