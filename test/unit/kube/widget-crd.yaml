# A kind whose status has a struct and nested keyed lists, for test/integration/kube.test.ts.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.test.berth.dev
spec:
  group: test.berth.dev
  scope: Namespaced
  names: { kind: Widget, plural: widgets }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status:
              type: object
              properties:
                note: { type: string }
                retry:
                  type: object
                  properties: { at: { type: string }, why: { type: string } }
                checks:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [id]
                  items:
                    type: object
                    required: [id]
                    properties:
                      id: { type: string }
                      state: { type: string }
                      updates:
                        type: array
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys: [target]
                        items:
                          type: object
                          required: [target]
                          properties: { target: { type: string } }
