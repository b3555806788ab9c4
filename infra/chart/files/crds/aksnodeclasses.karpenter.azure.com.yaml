# Written by `npm run crds` from shared/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: aksnodeclasses.karpenter.azure.com
spec:
  group: karpenter.azure.com
  scope: Cluster
  names:
    kind: AKSNodeClass
    listKind: AKSNodeClassList
    plural: aksnodeclasses
    singular: aksnodeclass
    shortNames:
      - aksnc
      - aksncs
    categories:
      - karpenter
      - nap
  versions:
    - name: v1beta1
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
        - name: ImageFamily
          type: string
          jsonPath: .spec.imageFamily
          priority: 1
      schema:
        openAPIV3Schema:
          description: How to make a node on AKS.
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              default:
                osDiskSizeGB: 128
                imageFamily: Ubuntu
              type: object
              x-kubernetes-validations:
                - rule: "!has(self.fipsMode) || self.fipsMode != 'FIPS' || self.imageFamily != 'Ubuntu2404'"
                  message: FIPS is not supported with imageFamily Ubuntu2404
                - rule: "!(has(self.fipsMode) && self.fipsMode == 'FIPS') || !(has(self.security) && has(self.security.trustedLaunch) && ((has(self.security.trustedLaunch.vtpm) && self.security.trustedLaunch.vtpm) || (has(self.security.trustedLaunch.secureBoot) && self.security.trustedLaunch.secureBoot))) || self.imageFamily != 'AzureLinux'"
                  message: FIPS with Trusted Launch needs imageFamily Ubuntu or Ubuntu2204
                - rule: "!has(self.workloadRuntime) || self.workloadRuntime != 'KataVmIsolation' || (self.imageFamily == 'AzureLinux' && !(has(self.fipsMode) && self.fipsMode == 'FIPS') && !(has(self.security) && has(self.security.trustedLaunch) && ((has(self.security.trustedLaunch.vtpm) && self.security.trustedLaunch.vtpm) || (has(self.security.trustedLaunch.secureBoot) && self.security.trustedLaunch.secureBoot))))"
                  message: workloadRuntime KataVmIsolation needs imageFamily AzureLinux, with neither FIPS nor Trusted Launch
              properties:
                vnetSubnetID:
                  description: The nodes' subnet. Unset, the cluster's.
                  type: string
                  pattern: (?i)^/subscriptions/[^/]+/resourceGroups/[a-zA-Z0-9_().-]{0,89}[a-zA-Z0-9_()-]/providers/Microsoft\.Network/virtualNetworks/[^/]+/subnets/[^/]+$
                capacityReservationGroupID:
                  description: Its free units are used first. Other sizes, zones and spot launch outside it.
                  type: string
                  pattern: (?i)^/subscriptions/[^/]+/resourceGroups/[a-zA-Z0-9_().-]{0,89}[a-zA-Z0-9_()-]/providers/Microsoft\.Compute/capacityReservationGroups/[^/]+$
                osDiskSizeGB:
                  default: 128
                  description: The size of each node's OS disk.
                  type: integer
                  minimum: 30
                  maximum: 2048
                imageFamily:
                  default: Ubuntu
                  description: Which of AKS's node images to run.
                  type: string
                  enum:
                    - Ubuntu
                    - Ubuntu2204
                    - Ubuntu2404
                    - AzureLinux
                fipsMode:
                  description: FIPS chooses a FIPS image, which Ubuntu2404 lacks.
                  type: string
                  enum:
                    - FIPS
                    - Disabled
                maxPods:
                  description: The most pods on a node.
                  type: integer
                  minimum: 10
                  maximum: 250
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
                gpu:
                  description: Mode None leaves the GPU driver to you.
                  type: object
                  properties:
                    mode:
                      default: Driver
                      type: string
                      enum:
                        - Driver
                        - None
                kubelet:
                  description: The kubelet settings that AKS lets you change.
                  type: object
                  x-kubernetes-validations:
                    - rule: "!has(self.imageGCHighThresholdPercent) || !has(self.imageGCLowThresholdPercent) || self.imageGCHighThresholdPercent > self.imageGCLowThresholdPercent"
                      message: imageGCHighThresholdPercent must be greater than imageGCLowThresholdPercent
                  properties:
                    cpuManagerPolicy:
                      default: none
                      type: string
                      enum:
                        - none
                        - static
                    cpuCFSQuota:
                      default: true
                      type: boolean
                    cpuCFSQuotaPeriod:
                      default: 100ms
                      type: string
                      pattern: ^([0-9]+(\.[0-9]+)?(us|ms|s))+$
                    imageGCHighThresholdPercent:
                      type: integer
                      minimum: 0
                      maximum: 100
                    imageGCLowThresholdPercent:
                      type: integer
                      minimum: 0
                      maximum: 100
                    topologyManagerPolicy:
                      default: none
                      type: string
                      enum:
                        - none
                        - best-effort
                        - restricted
                        - single-numa-node
                    allowedUnsafeSysctls:
                      type: array
                      items:
                        type: string
                    containerLogMaxSize:
                      default: 50Mi
                      type: string
                      pattern: ^\d+([KMGTPE]i?|k)?$
                    containerLogMaxFiles:
                      default: 5
                      type: integer
                      minimum: 2
                      maximum: 2147483647
                    podPidsLimit:
                      type: integer
                    failSwapOn:
                      type: boolean
                linuxOSConfig:
                  description: Swap, transparent huge pages and sysctls.
                  type: object
                  properties:
                    swapFileSize:
                      description: "Needs kubelet.failSwapOn: false."
                      type: string
                      pattern: ^\d+([KMGTPE]i?|k)?$
                    transparentHugePageEnabled:
                      type: string
                      enum:
                        - always
                        - madvise
                        - never
                    transparentHugePageDefrag:
                      type: string
                      enum:
                        - always
                        - defer
                        - defer+madvise
                        - madvise
                        - never
                    sysctls:
                      type: object
                      x-kubernetes-validations:
                        - rule: "!has(self.netCoreRmemDefault) || !has(self.netCoreRmemMax) || self.netCoreRmemDefault <= self.netCoreRmemMax"
                          message: netCoreRmemDefault must be at most netCoreRmemMax
                        - rule: "!has(self.netCoreWmemDefault) || !has(self.netCoreWmemMax) || self.netCoreWmemDefault <= self.netCoreWmemMax"
                          message: netCoreWmemDefault must be at most netCoreWmemMax
                        - rule: "!has(self.netIPv4NeighDefaultGcThresh1) || !has(self.netIPv4NeighDefaultGcThresh2) || self.netIPv4NeighDefaultGcThresh1 <= self.netIPv4NeighDefaultGcThresh2"
                          message: netIPv4NeighDefaultGcThresh1 must be at most netIPv4NeighDefaultGcThresh2
                        - rule: "!has(self.netIPv4NeighDefaultGcThresh2) || !has(self.netIPv4NeighDefaultGcThresh3) || self.netIPv4NeighDefaultGcThresh2 <= self.netIPv4NeighDefaultGcThresh3"
                          message: netIPv4NeighDefaultGcThresh2 must be at most netIPv4NeighDefaultGcThresh3
                      properties:
                        fsAioMaxNr:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        fsFileMax:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        fsInotifyMaxUserWatches:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        fsNrOpen:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        kernelThreadsMax:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netCoreNetdevMaxBacklog:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netCoreOptmemMax:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netCoreRmemDefault:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netCoreRmemMax:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netCoreSomaxconn:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netCoreWmemDefault:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netCoreWmemMax:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netIPv4NeighDefaultGcThresh1:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netIPv4NeighDefaultGcThresh2:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netIPv4NeighDefaultGcThresh3:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netIPv4TCPFinTimeout:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netIPv4TCPKeepaliveIntvl:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netIPv4TCPKeepaliveProbes:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netIPv4TCPKeepaliveTime:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netIPv4TCPMaxSynBacklog:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netIPv4TCPMaxTwBuckets:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netNetfilterNfConntrackBuckets:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netNetfilterNfConntrackMax:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        vmMaxMapCount:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        vmSwappiness:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        vmVfsCachePressure:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netIPv4IPLocalPortRange:
                          type: string
                          maxLength: 11
                          pattern: ^\d+ \d+$
                          x-kubernetes-validations:
                            - rule: int(self.split(' ')[0]) >= 1024 && int(self.split(' ')[0]) <= 60999 && int(self.split(' ')[1]) >= 32768 && int(self.split(' ')[1]) <= 65535 && int(self.split(' ')[0]) <= int(self.split(' ')[1])
                              message: must be a port from 1024 to 60999, then one from 32768 to 65535 that is no lower
                        netIPv4TCPTwReuse:
                          type: boolean
                localDNS:
                  description: A DNS cache on each node, which needs 4 vCPUs.
                  type: object
                  required:
                    - mode
                  properties:
                    mode:
                      type: string
                      enum:
                        - Preferred
                        - Required
                        - Disabled
                    vnetDNSOverrides:
                      maxItems: 100
                      type: array
                      x-kubernetes-validations:
                        - rule: size(self) == 0 || (self.exists(each, each.zone == '.') && self.exists(each, each.zone == 'cluster.local'))
                          message: must have the zones '.' and 'cluster.local'; add them, or leave the list out for AKS's defaults
                        - rule: self.all(each, !has(each.forwardDestination) || each.forwardDestination != 'ClusterCoreDNS' || each.zone.endsWith('cluster.local'))
                          message: only zones under cluster.local can be forwarded to ClusterCoreDNS here; use VnetDNS
                      items:
                        type: object
                        required:
                          - zone
                        x-kubernetes-validations:
                          - rule: "!has(self.forwardDestination) || self.forwardDestination != 'VnetDNS' || !self.zone.endsWith('cluster.local')"
                            message: a zone under cluster.local cannot be forwarded to VnetDNS; use ClusterCoreDNS
                          - rule: "!has(self.serveStale) || !has(self.protocol) || self.serveStale != 'Verify' || self.protocol != 'ForceTCP'"
                            message: serveStale Verify cannot be used with protocol ForceTCP; change either
                        properties:
                          zone:
                            type: string
                            minLength: 1
                            maxLength: 254
                          queryLogging:
                            type: string
                            enum:
                              - Error
                              - Log
                          protocol:
                            type: string
                            enum:
                              - PreferUDP
                              - ForceTCP
                          forwardDestination:
                            type: string
                            enum:
                              - ClusterCoreDNS
                              - VnetDNS
                          forwardPolicy:
                            type: string
                            enum:
                              - Sequential
                              - RoundRobin
                              - Random
                          maxConcurrent:
                            type: integer
                            minimum: 0
                            maximum: 2147483647
                          cacheDuration:
                            type: string
                            pattern: ^([0-9]+[smh])+$
                          serveStaleDuration:
                            type: string
                            pattern: ^([0-9]+[smh])+$
                          serveStale:
                            type: string
                            enum:
                              - Verify
                              - Immediate
                              - Disable
                    kubeDNSOverrides:
                      maxItems: 100
                      type: array
                      x-kubernetes-validations:
                        - rule: size(self) == 0 || (self.exists(each, each.zone == '.') && self.exists(each, each.zone == 'cluster.local'))
                          message: must have the zones '.' and 'cluster.local'; add them, or leave the list out for AKS's defaults
                      items:
                        type: object
                        required:
                          - zone
                        x-kubernetes-validations:
                          - rule: "!has(self.forwardDestination) || self.forwardDestination != 'VnetDNS' || !self.zone.endsWith('cluster.local')"
                            message: a zone under cluster.local cannot be forwarded to VnetDNS; use ClusterCoreDNS
                          - rule: "!has(self.serveStale) || !has(self.protocol) || self.serveStale != 'Verify' || self.protocol != 'ForceTCP'"
                            message: serveStale Verify cannot be used with protocol ForceTCP; change either
                        properties:
                          zone:
                            type: string
                            minLength: 1
                            maxLength: 254
                          queryLogging:
                            type: string
                            enum:
                              - Error
                              - Log
                          protocol:
                            type: string
                            enum:
                              - PreferUDP
                              - ForceTCP
                          forwardDestination:
                            type: string
                            enum:
                              - ClusterCoreDNS
                              - VnetDNS
                          forwardPolicy:
                            type: string
                            enum:
                              - Sequential
                              - RoundRobin
                              - Random
                          maxConcurrent:
                            type: integer
                            minimum: 0
                            maximum: 2147483647
                          cacheDuration:
                            type: string
                            pattern: ^([0-9]+[smh])+$
                          serveStaleDuration:
                            type: string
                            pattern: ^([0-9]+[smh])+$
                          serveStale:
                            type: string
                            enum:
                              - Verify
                              - Immediate
                              - Disable
                versions:
                  type: object
                  description: Pins what nodes run. Unset, they follow the control plane and AKS's newest image.
                  properties:
                    kubernetesVersion:
                      type: string
                      pattern: ^[0-9]+\.[0-9]+(\.[0-9]+)?$
                    nodeImageVersion:
                      type: string
                      pattern: ^[0-9]+\.[0-9]+\.[0-9]+$
                workloadRuntime:
                  description: KataVmIsolation adds pod sandboxing.
                  type: string
                  enum:
                    - OCIContainer
                    - KataVmIsolation
                artifactStreaming:
                  description: Starts containers while their images download.
                  type: object
                  properties:
                    enabled:
                      type: boolean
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
                images:
                  type: array
                  items:
                    type: object
                    required:
                      - id
                    properties:
                      id:
                        type: string
                      requirements:
                        type: array
                        items:
                          type: object
                          required:
                            - key
                            - operator
                          properties:
                            key:
                              type: string
                            operator:
                              type: string
                            values:
                              type: array
                              items:
                                type: string
                kubernetesVersion:
                  type: string
                versions:
                  type: object
                  properties:
                    controlPlaneKubernetesVersion:
                      type: string
                    latestImageVersion:
                      type: string
                localDNSState:
                  type: string
                  enum:
                    - Enabled
                    - Disabled
    - name: v1alpha2
      served: true
      storage: false
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: ImageFamily
          type: string
          jsonPath: .spec.imageFamily
          priority: 1
      schema:
        openAPIV3Schema:
          description: How to make a node on AKS.
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              default:
                osDiskSizeGB: 128
                imageFamily: Ubuntu
              type: object
              x-kubernetes-validations:
                - rule: "!has(self.fipsMode) || self.fipsMode != 'FIPS' || self.imageFamily != 'Ubuntu2404'"
                  message: FIPS is not supported with imageFamily Ubuntu2404
                - rule: "!(has(self.fipsMode) && self.fipsMode == 'FIPS') || !(has(self.security) && has(self.security.trustedLaunch) && ((has(self.security.trustedLaunch.vtpm) && self.security.trustedLaunch.vtpm) || (has(self.security.trustedLaunch.secureBoot) && self.security.trustedLaunch.secureBoot))) || self.imageFamily != 'AzureLinux'"
                  message: FIPS with Trusted Launch needs imageFamily Ubuntu or Ubuntu2204
                - rule: "!has(self.workloadRuntime) || self.workloadRuntime != 'KataVmIsolation' || (self.imageFamily == 'AzureLinux' && !(has(self.fipsMode) && self.fipsMode == 'FIPS') && !(has(self.security) && has(self.security.trustedLaunch) && ((has(self.security.trustedLaunch.vtpm) && self.security.trustedLaunch.vtpm) || (has(self.security.trustedLaunch.secureBoot) && self.security.trustedLaunch.secureBoot))))"
                  message: workloadRuntime KataVmIsolation needs imageFamily AzureLinux, with neither FIPS nor Trusted Launch
              properties:
                vnetSubnetID:
                  description: The nodes' subnet. Unset, the cluster's.
                  type: string
                  pattern: (?i)^/subscriptions/[^/]+/resourceGroups/[a-zA-Z0-9_().-]{0,89}[a-zA-Z0-9_()-]/providers/Microsoft\.Network/virtualNetworks/[^/]+/subnets/[^/]+$
                capacityReservationGroupID:
                  description: Its free units are used first. Other sizes, zones and spot launch outside it.
                  type: string
                  pattern: (?i)^/subscriptions/[^/]+/resourceGroups/[a-zA-Z0-9_().-]{0,89}[a-zA-Z0-9_()-]/providers/Microsoft\.Compute/capacityReservationGroups/[^/]+$
                osDiskSizeGB:
                  default: 128
                  description: The size of each node's OS disk.
                  type: integer
                  minimum: 30
                  maximum: 2048
                imageFamily:
                  default: Ubuntu
                  description: Which of AKS's node images to run.
                  type: string
                  enum:
                    - Ubuntu
                    - Ubuntu2204
                    - Ubuntu2404
                    - AzureLinux
                fipsMode:
                  description: FIPS chooses a FIPS image, which Ubuntu2404 lacks.
                  type: string
                  enum:
                    - FIPS
                    - Disabled
                maxPods:
                  description: The most pods on a node.
                  type: integer
                  minimum: 10
                  maximum: 250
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
                gpu:
                  description: Mode None leaves the GPU driver to you.
                  type: object
                  properties:
                    mode:
                      default: Driver
                      type: string
                      enum:
                        - Driver
                        - None
                kubelet:
                  description: The kubelet settings that AKS lets you change.
                  type: object
                  x-kubernetes-validations:
                    - rule: "!has(self.imageGCHighThresholdPercent) || !has(self.imageGCLowThresholdPercent) || self.imageGCHighThresholdPercent > self.imageGCLowThresholdPercent"
                      message: imageGCHighThresholdPercent must be greater than imageGCLowThresholdPercent
                  properties:
                    cpuManagerPolicy:
                      default: none
                      type: string
                      enum:
                        - none
                        - static
                    cpuCFSQuota:
                      default: true
                      type: boolean
                    cpuCFSQuotaPeriod:
                      default: 100ms
                      type: string
                      pattern: ^([0-9]+(\.[0-9]+)?(us|ms|s))+$
                    imageGCHighThresholdPercent:
                      type: integer
                      minimum: 0
                      maximum: 100
                    imageGCLowThresholdPercent:
                      type: integer
                      minimum: 0
                      maximum: 100
                    topologyManagerPolicy:
                      default: none
                      type: string
                      enum:
                        - none
                        - best-effort
                        - restricted
                        - single-numa-node
                    allowedUnsafeSysctls:
                      type: array
                      items:
                        type: string
                    containerLogMaxSize:
                      default: 50Mi
                      type: string
                      pattern: ^\d+([KMGTPE]i?|k)?$
                    containerLogMaxFiles:
                      default: 5
                      type: integer
                      minimum: 2
                      maximum: 2147483647
                    podPidsLimit:
                      type: integer
                    failSwapOn:
                      type: boolean
                linuxOSConfig:
                  description: Swap, transparent huge pages and sysctls.
                  type: object
                  properties:
                    swapFileSize:
                      description: "Needs kubelet.failSwapOn: false."
                      type: string
                      pattern: ^\d+([KMGTPE]i?|k)?$
                    transparentHugePageEnabled:
                      type: string
                      enum:
                        - always
                        - madvise
                        - never
                    transparentHugePageDefrag:
                      type: string
                      enum:
                        - always
                        - defer
                        - defer+madvise
                        - madvise
                        - never
                    sysctls:
                      type: object
                      x-kubernetes-validations:
                        - rule: "!has(self.netCoreRmemDefault) || !has(self.netCoreRmemMax) || self.netCoreRmemDefault <= self.netCoreRmemMax"
                          message: netCoreRmemDefault must be at most netCoreRmemMax
                        - rule: "!has(self.netCoreWmemDefault) || !has(self.netCoreWmemMax) || self.netCoreWmemDefault <= self.netCoreWmemMax"
                          message: netCoreWmemDefault must be at most netCoreWmemMax
                        - rule: "!has(self.netIPv4NeighDefaultGcThresh1) || !has(self.netIPv4NeighDefaultGcThresh2) || self.netIPv4NeighDefaultGcThresh1 <= self.netIPv4NeighDefaultGcThresh2"
                          message: netIPv4NeighDefaultGcThresh1 must be at most netIPv4NeighDefaultGcThresh2
                        - rule: "!has(self.netIPv4NeighDefaultGcThresh2) || !has(self.netIPv4NeighDefaultGcThresh3) || self.netIPv4NeighDefaultGcThresh2 <= self.netIPv4NeighDefaultGcThresh3"
                          message: netIPv4NeighDefaultGcThresh2 must be at most netIPv4NeighDefaultGcThresh3
                      properties:
                        fsAioMaxNr:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        fsFileMax:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        fsInotifyMaxUserWatches:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        fsNrOpen:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        kernelThreadsMax:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netCoreNetdevMaxBacklog:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netCoreOptmemMax:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netCoreRmemDefault:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netCoreRmemMax:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netCoreSomaxconn:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netCoreWmemDefault:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netCoreWmemMax:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netIPv4NeighDefaultGcThresh1:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netIPv4NeighDefaultGcThresh2:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netIPv4NeighDefaultGcThresh3:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netIPv4TCPFinTimeout:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netIPv4TCPKeepaliveIntvl:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netIPv4TCPKeepaliveProbes:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netIPv4TCPKeepaliveTime:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netIPv4TCPMaxSynBacklog:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netIPv4TCPMaxTwBuckets:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netNetfilterNfConntrackBuckets:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netNetfilterNfConntrackMax:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        vmMaxMapCount:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        vmSwappiness:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        vmVfsCachePressure:
                          type: integer
                          minimum: 0
                          maximum: 2147483647
                        netIPv4IPLocalPortRange:
                          type: string
                          maxLength: 11
                          pattern: ^\d+ \d+$
                          x-kubernetes-validations:
                            - rule: int(self.split(' ')[0]) >= 1024 && int(self.split(' ')[0]) <= 60999 && int(self.split(' ')[1]) >= 32768 && int(self.split(' ')[1]) <= 65535 && int(self.split(' ')[0]) <= int(self.split(' ')[1])
                              message: must be a port from 1024 to 60999, then one from 32768 to 65535 that is no lower
                        netIPv4TCPTwReuse:
                          type: boolean
                localDNS:
                  description: A DNS cache on each node, which needs 4 vCPUs.
                  type: object
                  required:
                    - mode
                  properties:
                    mode:
                      type: string
                      enum:
                        - Preferred
                        - Required
                        - Disabled
                    vnetDNSOverrides:
                      maxItems: 100
                      type: array
                      x-kubernetes-validations:
                        - rule: size(self) == 0 || (self.exists(each, each.zone == '.') && self.exists(each, each.zone == 'cluster.local'))
                          message: must have the zones '.' and 'cluster.local'; add them, or leave the list out for AKS's defaults
                        - rule: self.all(each, !has(each.forwardDestination) || each.forwardDestination != 'ClusterCoreDNS' || each.zone.endsWith('cluster.local'))
                          message: only zones under cluster.local can be forwarded to ClusterCoreDNS here; use VnetDNS
                      items:
                        type: object
                        required:
                          - zone
                        x-kubernetes-validations:
                          - rule: "!has(self.forwardDestination) || self.forwardDestination != 'VnetDNS' || !self.zone.endsWith('cluster.local')"
                            message: a zone under cluster.local cannot be forwarded to VnetDNS; use ClusterCoreDNS
                          - rule: "!has(self.serveStale) || !has(self.protocol) || self.serveStale != 'Verify' || self.protocol != 'ForceTCP'"
                            message: serveStale Verify cannot be used with protocol ForceTCP; change either
                        properties:
                          zone:
                            type: string
                            minLength: 1
                            maxLength: 254
                          queryLogging:
                            type: string
                            enum:
                              - Error
                              - Log
                          protocol:
                            type: string
                            enum:
                              - PreferUDP
                              - ForceTCP
                          forwardDestination:
                            type: string
                            enum:
                              - ClusterCoreDNS
                              - VnetDNS
                          forwardPolicy:
                            type: string
                            enum:
                              - Sequential
                              - RoundRobin
                              - Random
                          maxConcurrent:
                            type: integer
                            minimum: 0
                            maximum: 2147483647
                          cacheDuration:
                            type: string
                            pattern: ^([0-9]+[smh])+$
                          serveStaleDuration:
                            type: string
                            pattern: ^([0-9]+[smh])+$
                          serveStale:
                            type: string
                            enum:
                              - Verify
                              - Immediate
                              - Disable
                    kubeDNSOverrides:
                      maxItems: 100
                      type: array
                      x-kubernetes-validations:
                        - rule: size(self) == 0 || (self.exists(each, each.zone == '.') && self.exists(each, each.zone == 'cluster.local'))
                          message: must have the zones '.' and 'cluster.local'; add them, or leave the list out for AKS's defaults
                      items:
                        type: object
                        required:
                          - zone
                        x-kubernetes-validations:
                          - rule: "!has(self.forwardDestination) || self.forwardDestination != 'VnetDNS' || !self.zone.endsWith('cluster.local')"
                            message: a zone under cluster.local cannot be forwarded to VnetDNS; use ClusterCoreDNS
                          - rule: "!has(self.serveStale) || !has(self.protocol) || self.serveStale != 'Verify' || self.protocol != 'ForceTCP'"
                            message: serveStale Verify cannot be used with protocol ForceTCP; change either
                        properties:
                          zone:
                            type: string
                            minLength: 1
                            maxLength: 254
                          queryLogging:
                            type: string
                            enum:
                              - Error
                              - Log
                          protocol:
                            type: string
                            enum:
                              - PreferUDP
                              - ForceTCP
                          forwardDestination:
                            type: string
                            enum:
                              - ClusterCoreDNS
                              - VnetDNS
                          forwardPolicy:
                            type: string
                            enum:
                              - Sequential
                              - RoundRobin
                              - Random
                          maxConcurrent:
                            type: integer
                            minimum: 0
                            maximum: 2147483647
                          cacheDuration:
                            type: string
                            pattern: ^([0-9]+[smh])+$
                          serveStaleDuration:
                            type: string
                            pattern: ^([0-9]+[smh])+$
                          serveStale:
                            type: string
                            enum:
                              - Verify
                              - Immediate
                              - Disable
                versions:
                  type: object
                  description: Pins what nodes run. Unset, they follow the control plane and AKS's newest image.
                  properties:
                    kubernetesVersion:
                      type: string
                      pattern: ^[0-9]+\.[0-9]+(\.[0-9]+)?$
                    nodeImageVersion:
                      type: string
                      pattern: ^[0-9]+\.[0-9]+\.[0-9]+$
                workloadRuntime:
                  description: KataVmIsolation adds pod sandboxing.
                  type: string
                  enum:
                    - OCIContainer
                    - KataVmIsolation
                artifactStreaming:
                  description: Starts containers while their images download.
                  type: object
                  properties:
                    enabled:
                      type: boolean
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
                images:
                  type: array
                  items:
                    type: object
                    required:
                      - id
                    properties:
                      id:
                        type: string
                      requirements:
                        type: array
                        items:
                          type: object
                          required:
                            - key
                            - operator
                          properties:
                            key:
                              type: string
                            operator:
                              type: string
                            values:
                              type: array
                              items:
                                type: string
                kubernetesVersion:
                  type: string
                versions:
                  type: object
                  properties:
                    controlPlaneKubernetesVersion:
                      type: string
                    latestImageVersion:
                      type: string
                localDNSState:
                  type: string
                  enum:
                    - Enabled
                    - Disabled
      deprecated: true
