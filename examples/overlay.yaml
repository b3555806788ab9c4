# Tells the planner of a discount that you have negotiated.
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata:
  name: e-family-discount
spec:
  requirements:
    - key: karpenter.azure.com/sku-family
      operator: In
      values: [E]
    - key: karpenter.sh/capacity-type
      operator: In
      values: [on-demand]
  priceAdjustment: "-30%"
---
# Tells the planner of a resource that a device plugin will advertise once the node is up.
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata:
  name: fuse-devices
spec:
  requirements:
    - key: karpenter.azure.com/sku-family
      operator: In
      values: [D]
  capacity:
    example.com/fuse: "10"
