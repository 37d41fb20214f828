# Generated from src/api/kueue by `node hack/generate-crds.ts`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: provisioningrequestconfigs.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  names:
    kind: ProvisioningRequestConfig
    listKind: ProvisioningRequestConfigList
    plural: provisioningrequestconfigs
    singular: provisioningrequestconfig
    shortNames:
      - prc
  scope: Cluster
  versions:
    - name: v1beta2
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          description: The settings of an AdmissionCheck that asks an autoscaler for nodes.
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
              description: What to ask for.
              type: object
              properties:
                provisioningClassName:
                  type: string
                  minLength: 1
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  description: The provisioning class to ask the autoscaler for.
                parameters:
                  description: Settings passed on in each request.
                  type: object
                  additionalProperties:
                    type: string
                    maxLength: 255
                  maxProperties: 100
                managedResources:
                  description: Only pod sets that request one of these are provisioned for; all are if empty.
                  maxItems: 100
                  type: array
                  items:
                    type: string
                  x-kubernetes-list-type: set
                retryStrategy:
                  default:
                    backoffLimitCount: 3
                    backoffBaseSeconds: 60
                    backoffMaxSeconds: 1800
                  description: How a failed request is retried.
                  type: object
                  properties:
                    backoffLimitCount:
                      default: 3
                      description: Retries before the Workload is deactivated.
                      type: integer
                      format: int32
                    backoffBaseSeconds:
                      default: 60
                      description: The first wait, which doubles each time.
                      type: integer
                      format: int32
                    backoffMaxSeconds:
                      default: 1800
                      description: The longest wait.
                      type: integer
                      format: int32
                podSetUpdates:
                  description: Changes that send the pods to the new nodes.
                  type: object
                  properties:
                    nodeSelector:
                      description: Node selector entries to add.
                      maxItems: 8
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            minLength: 1
                            maxLength: 317
                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                            description: The node label to select on.
                          valueFromProvisioningClassDetail:
                            type: string
                            minLength: 1
                            maxLength: 32768
                            description: The key in the request's provisioningClassDetails that holds the label's value.
                        required:
                          - key
                          - valueFromProvisioningClassDetail
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                        - key
                podSetMergePolicy:
                  description: Which pod sets are asked for as one; none if left out.
                  type: string
                  enum:
                    - IdenticalPodTemplates
                    - IdenticalWorkloadSchedulingRequirements
              required:
                - provisioningClassName
