# Written by `npm run crds` from shared/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: capacitybuffers.autoscaling.x-k8s.io
spec:
  group: autoscaling.x-k8s.io
  scope: Namespaced
  names:
    kind: CapacityBuffer
    listKind: CapacityBufferList
    plural: capacitybuffers
    singular: capacitybuffer
    shortNames:
      - cb
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Replicas
          type: integer
          jsonPath: .status.replicas
        - name: Provisioning
          type: string
          jsonPath: .status.conditions[?(@.type=="Provisioning")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Provisioning")].reason
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: Room to keep ready for pods that do not exist yet.
          type: object
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              x-kubernetes-validations:
                - rule: "!(has(self.podTemplateRef) && has(self.scalableRef))"
                  message: set podTemplateRef or scalableRef, not both
                - rule: "!has(self.podTemplateRef) || has(self.replicas) || has(self.limits)"
                  message: with podTemplateRef, set replicas or limits
              properties:
                provisioningStrategy:
                  default: buffer.x-k8s.io/active-capacity
                  description: Copied to the status.
                  type: string
                podTemplateRef:
                  description: The PodTemplate that gives the pods' shape.
                  type: object
                  required:
                    - name
                  properties:
                    name:
                      type: string
                      minLength: 1
                      maxLength: 253
                scalableRef:
                  description: The Deployment, StatefulSet or ReplicaSet that gives the pods' shape.
                  type: object
                  required:
                    - kind
                    - name
                  properties:
                    apiGroup:
                      type: string
                    kind:
                      type: string
                      minLength: 1
                    name:
                      type: string
                      minLength: 1
                      maxLength: 253
                replicas:
                  description: For how many pods to keep room.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                percentage:
                  description: The same, as a share of the workload's replicas. The larger counts.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                limits:
                  description: The most that the pods may request in all.
                  type: object
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                    anyOf:
                      - type: integer
                      - type: string
            status:
              type: object
              properties:
                replicas:
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                provisioningStrategy:
                  type: string
                podTemplateRef:
                  type: object
                  required:
                    - name
                  properties:
                    name:
                      type: string
                      minLength: 1
                      maxLength: 253
                podTemplateGeneration:
                  type: integer
                conditions:
                  type: array
                  items:
                    type: object
                    required:
                      - type
                      - status
                    properties:
                      type:
                        type: string
                        maxLength: 316
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                        maxLength: 1024
                      message:
                        type: string
                        maxLength: 32768
                      lastTransitionTime:
                        type: string
                        format: date-time
                      observedGeneration:
                        type: integer
