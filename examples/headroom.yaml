# Two ways to have room ready before pods need it. See docs/headroom.md.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: general
  annotations:
    # Learn how much room lets all but 1% of new pods start at once, and pay at most 8% more for it.
    joinery.dev/headroom-waits: 1%
    joinery.dev/headroom-budget: 8%
spec:
  template:
    spec:
      nodeClassRef: { group: karpenter.azure.com, kind: AzureNodeClass, name: default }
      requirements:
        - { key: kubernetes.io/arch, operator: In, values: [amd64] }
        - { key: karpenter.sh/capacity-type, operator: In, values: [on-demand] }
  disruption:
    consolidateAfter: 1m
---
# Room for three build agents, whatever has come so far.
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata:
  name: agents
  namespace: default
spec:
  podTemplateRef: { name: agent }
  replicas: 3
---
apiVersion: v1
kind: PodTemplate
metadata:
  name: agent
  namespace: default
template:
  spec:
    containers:
      - name: agent
        image: registry.k8s.io/pause:3.10
        resources:
          requests: { cpu: "2", memory: 4Gi }
