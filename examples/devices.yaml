# Pods that claim GPUs through Dynamic Resource Allocation. Apply it with a pool that has GPU sizes, such as gpu.yaml's.
# NVIDIA's DRA driver brings this class with it. Only the sandbox needs it applied.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: gpu.nvidia.com
spec:
  selectors:
    - cel:
        expression: device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type == 'gpu'
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: inference
spec:
  spec:
    devices:
      requests:
        - name: gpu
          firstAvailable:
            - name: large
              deviceClassName: gpu.nvidia.com
              selectors:
                - cel:
                    expression: device.capacity['gpu.nvidia.com'].memory.compareTo(quantity('40Gi')) >= 0
            - name: two-small
              deviceClassName: gpu.nvidia.com
              count: 2
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: inference
spec:
  replicas: 2
  selector:
    matchLabels: { app: inference }
  template:
    metadata:
      labels: { app: inference }
    spec:
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists }
      resourceClaims:
        - name: gpu
          resourceClaimTemplateName: inference
      containers:
        - name: server
          image: registry.k8s.io/pause:3.10
          resources:
            requests: { cpu: "2", memory: 8Gi }
            claims:
              - name: gpu
