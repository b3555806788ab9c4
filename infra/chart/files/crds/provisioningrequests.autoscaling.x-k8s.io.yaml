# Written by `npm run crds` from shared/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: provisioningrequests.autoscaling.x-k8s.io
spec:
  group: autoscaling.x-k8s.io
  scope: Namespaced
  names:
    kind: ProvisioningRequest
    listKind: ProvisioningRequestList
    plural: provisioningrequests
    singular: provisioningrequest
    shortNames:
      - provreq
      - provreqs
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Accepted
          type: string
          jsonPath: .status.conditions[?(@.type=="Accepted")].status
        - name: Provisioned
          type: string
          jsonPath: .status.conditions[?(@.type=="Provisioned")].status
        - name: BookingExpired
          type: string
          jsonPath: .status.conditions[?(@.type=="BookingExpired")].status
        - name: Failed
          type: string
          jsonPath: .status.conditions[?(@.type=="Failed")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Provisioned")].message
          priority: 1
      schema:
        openAPIV3Schema:
          description: Room for a group of pods that can only run together.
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
              required:
                - podSets
                - provisioningClassName
              x-kubernetes-validations:
                - rule: self == oldSelf
                  message: a request cannot be changed; make a new one
              properties:
                podSets:
                  minItems: 1
                  maxItems: 32
                  type: array
                  description: The pods that need room together.
                  items:
                    type: object
                    required:
                      - podTemplateRef
                      - count
                    properties:
                      podTemplateRef:
                        type: object
                        required:
                          - name
                        description: A PodTemplate in the same namespace.
                        properties:
                          name:
                            type: string
                            minLength: 1
                            maxLength: 253
                      count:
                        type: integer
                        minimum: 1
                        maximum: 2147483647
                provisioningClassName:
                  type: string
                  minLength: 1
                  maxLength: 253
                  description: Joinery serves best-effort-atomic-scale-up.autoscaling.x-k8s.io and check-capacity.autoscaling.x-k8s.io.
                parameters:
                  type: object
                  maxProperties: 100
                  additionalProperties:
                    type: string
                    maxLength: 255
            status:
              type: object
              properties:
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
                provisioningClassDetails:
                  type: object
                  additionalProperties:
                    type: string
