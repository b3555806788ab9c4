# Written by `npm run crds` from shared/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: azurenodeclasses.karpenter.azure.com
spec:
  group: karpenter.azure.com
  scope: Cluster
  names:
    kind: AzureNodeClass
    listKind: AzureNodeClassList
    plural: azurenodeclasses
    singular: azurenodeclass
    shortNames:
      - aznc
      - azncs
    categories:
      - karpenter
      - nap
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: How to make a node from a plain Azure VM.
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
                - rule: has(self.imageID) != has(self.marketplaceImage)
                  message: set exactly one of imageID and marketplaceImage
                - rule: "!has(self.bootstrap) || self.bootstrap.kind != 'template' || has(self.userData)"
                  message: bootstrap.kind template needs the script in userData
              properties:
                imageID:
                  description: A managed, gallery, community or shared image.
                  type: string
                  pattern: ^\/[a-zA-Z]
                marketplaceImage:
                  description: In place of imageID. At version latest, nodes are replaced when that moves.
                  type: object
                  required:
                    - publisher
                    - offer
                    - sku
                  properties:
                    publisher:
                      type: string
                      minLength: 1
                    offer:
                      type: string
                      minLength: 1
                    sku:
                      type: string
                      minLength: 1
                    version:
                      default: latest
                      type: string
                      minLength: 1
                plan:
                  description: The marketplace plan, for an image whose definition does not give it.
                  type: object
                  required:
                    - name
                    - publisher
                    - product
                  properties:
                    name:
                      type: string
                      minLength: 1
                    publisher:
                      type: string
                      minLength: 1
                    product:
                      type: string
                      minLength: 1
                imageFamily:
                  description: Decides which GPU sizes are offered.
                  type: string
                  enum:
                    - Ubuntu
                    - AzureLinux
                userData:
                  description: "Plain text. Sent as it is, merged with the kubeadm preset, or used as the template: see bootstrap."
                  type: string
                  maxLength: 65536
                bootstrap:
                  description: How a node joins. Unset, userData passes through unchanged.
                  type: object
                  required:
                    - kind
                  x-kubernetes-validations:
                    - rule: self.kind == 'kubeadm' || (!has(self.kubeletExtraArgs) && !has(self.criSocket))
                      message: kubeletExtraArgs and criSocket are only for kind kubeadm
                  properties:
                    kind:
                      type: string
                      enum:
                        - kubeadm
                        - template
                    kubeletExtraArgs:
                      description: "kubeadm only: more kubelet flags, named without the dashes."
                      type: object
                      additionalProperties:
                        type: string
                    criSocket:
                      description: "kubeadm only: the container runtime's socket, if there are several."
                      type: string
                kubelet:
                  description: Kubelet settings, which the planner also uses.
                  type: object
                  x-kubernetes-validations:
                    - rule: "!has(self.imageGCHighThresholdPercent) || !has(self.imageGCLowThresholdPercent) || self.imageGCHighThresholdPercent > self.imageGCLowThresholdPercent"
                      message: imageGCHighThresholdPercent must be greater than imageGCLowThresholdPercent
                    - rule: "!has(self.evictionSoft) || self.evictionSoft.all(key, has(self.evictionSoftGracePeriod) && key in self.evictionSoftGracePeriod)"
                      message: each evictionSoft key needs a matching evictionSoftGracePeriod
                    - rule: "!has(self.evictionSoftGracePeriod) || self.evictionSoftGracePeriod.all(key, has(self.evictionSoft) && key in self.evictionSoft)"
                      message: each evictionSoftGracePeriod key needs a matching evictionSoft
                  properties:
                    clusterDNS:
                      type: array
                      items:
                        type: string
                        pattern: ^[0-9a-fA-F.:]+$
                    maxPods:
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    podsPerCore:
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    systemReserved:
                      type: object
                      maxProperties: 4
                      x-kubernetes-validations:
                        - rule: self.all(key, key in ["cpu","memory","ephemeral-storage","pid"])
                          message: valid keys are cpu, memory, ephemeral-storage, pid
                      additionalProperties:
                        type: string
                        maxLength: 63
                        pattern: ^(([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?)$
                    kubeReserved:
                      type: object
                      maxProperties: 4
                      x-kubernetes-validations:
                        - rule: self.all(key, key in ["cpu","memory","ephemeral-storage","pid"])
                          message: valid keys are cpu, memory, ephemeral-storage, pid
                      additionalProperties:
                        type: string
                        maxLength: 63
                        pattern: ^(([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?)$
                    evictionHard:
                      type: object
                      maxProperties: 6
                      x-kubernetes-validations:
                        - rule: self.all(key, key in ["memory.available","nodefs.available","nodefs.inodesFree","imagefs.available","imagefs.inodesFree","pid.available"])
                          message: valid keys are memory.available, nodefs.available, nodefs.inodesFree, imagefs.available, imagefs.inodesFree, pid.available
                      additionalProperties:
                        type: string
                        maxLength: 63
                        pattern: ^(([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?|(100|[0-9]{1,2}(\.[0-9]+)?)%)$
                    evictionSoft:
                      type: object
                      maxProperties: 6
                      x-kubernetes-validations:
                        - rule: self.all(key, key in ["memory.available","nodefs.available","nodefs.inodesFree","imagefs.available","imagefs.inodesFree","pid.available"])
                          message: valid keys are memory.available, nodefs.available, nodefs.inodesFree, imagefs.available, imagefs.inodesFree, pid.available
                      additionalProperties:
                        type: string
                        maxLength: 63
                        pattern: ^(([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?|(100|[0-9]{1,2}(\.[0-9]+)?)%)$
                    evictionSoftGracePeriod:
                      type: object
                      maxProperties: 6
                      x-kubernetes-validations:
                        - rule: self.all(key, key in ["memory.available","nodefs.available","nodefs.inodesFree","imagefs.available","imagefs.inodesFree","pid.available"])
                          message: valid keys are memory.available, nodefs.available, nodefs.inodesFree, imagefs.available, imagefs.inodesFree, pid.available
                      additionalProperties:
                        type: string
                        maxLength: 63
                        pattern: ^(([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$
                    evictionMaxPodGracePeriod:
                      type: integer
                      minimum: -1
                      maximum: 2147483647
                    imageGCHighThresholdPercent:
                      type: integer
                      minimum: 0
                      maximum: 100
                    imageGCLowThresholdPercent:
                      type: integer
                      minimum: 0
                      maximum: 100
                    cpuCFSQuota:
                      type: boolean
                maxPods:
                  description: The most pods on a node.
                  type: integer
                  minimum: 10
                  maximum: 250
                subscriptionID:
                  description: The VMs' subscription. Unset, the cluster's.
                  type: string
                  pattern: ^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$
                resourceGroup:
                  description: An existing group for the VMs. Unset, the cluster's.
                  type: string
                  pattern: ^[a-zA-Z0-9_().-]{0,89}[a-zA-Z0-9_()-]$
                location:
                  description: The VMs' region. Unset, the cluster's.
                  type: string
                  pattern: ^[a-z0-9]+$
                vnetSubnetID:
                  description: The nodes' subnet. Unset, the cluster's.
                  type: string
                  pattern: (?i)^/subscriptions/[^/]+/resourceGroups/[a-zA-Z0-9_().-]{0,89}[a-zA-Z0-9_()-]/providers/Microsoft\.Network/virtualNetworks/[^/]+/subnets/[^/]+$
                capacityReservationGroupID:
                  description: Its free units are used first. Other sizes, zones and spot launch outside it.
                  type: string
                  pattern: (?i)^/subscriptions/[^/]+/resourceGroups/[a-zA-Z0-9_().-]{0,89}[a-zA-Z0-9_()-]/providers/Microsoft\.Compute/capacityReservationGroups/[^/]+$
                networkSecurityGroupID:
                  description: Attached to each NIC.
                  type: string
                  pattern: (?i)^/subscriptions/[^/]+/resourceGroups/[a-zA-Z0-9_().-]{0,89}[a-zA-Z0-9_()-]/providers/Microsoft\.Network/networkSecurityGroups/[^/]+$
                enableIPForwarding:
                  description: Lets each NIC carry pods' traffic that a route table sends.
                  type: boolean
                loadBalancerBackendPoolIDs:
                  description: Backend pools for each NIC.
                  maxItems: 10
                  type: array
                  items:
                    type: string
                    pattern: (?i)^/subscriptions/[^/]+/resourceGroups/[a-zA-Z0-9_().-]{0,89}[a-zA-Z0-9_()-]/providers/Microsoft\.Network/loadBalancers/[^/]+/backendAddressPools/[^/]+$
                managedIdentities:
                  description: Added to the cluster's node identities.
                  maxItems: 10
                  type: array
                  items:
                    type: string
                    pattern: (?i)^/subscriptions/[^/]+/resourceGroups/[a-zA-Z0-9_().-]{0,89}[a-zA-Z0-9_()-]/providers/Microsoft\.ManagedIdentity/userAssignedIdentities/[^/]+$
                sshPublicKey:
                  description: For the VMs' administrator. Unset, the cluster's.
                  type: string
                  maxLength: 16384
                osDiskSizeGB:
                  default: 128
                  description: An ephemeral disk may have 2040 at most.
                  type: integer
                  minimum: 30
                  maximum: 4096
                osDiskType:
                  description: Unset, ephemeral wherever it fits.
                  type: string
                  enum:
                    - Managed
                    - Ephemeral
                security:
                  description: Sizes that lack what is turned on here are not offered.
                  type: object
                  properties:
                    encryptionAtHost:
                      type: boolean
                    trustedLaunch:
                      type: object
                      properties:
                        vtpm:
                          type: boolean
                        secureBoot:
                          type: boolean
                tags:
                  description: Azure tags. An edit updates running machines and replaces none.
                  type: object
                  maxProperties: 50
                  x-kubernetes-validations:
                    - rule: self.all(name, size(name) <= 512 && !name.matches(r'[<>%&?\\]'))
                      message: a tag's name has at most 512 characters, and none of < > % & ? \
                  additionalProperties:
                    type: string
                    maxLength: 256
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
