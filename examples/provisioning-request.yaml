# Eight GPU workers, all or none, on the pool of gpu.yaml. Kueue writes objects like these itself.
apiVersion: v1
kind: PodTemplate
metadata:
  name: worker
template:
  spec:
    tolerations:
      - { key: nvidia.com/gpu, operator: Exists }
    containers:
      - name: worker
        image: registry.k8s.io/pause:3.10
        resources:
          limits: { nvidia.com/gpu: "1" }
---
apiVersion: autoscaling.x-k8s.io/v1
kind: ProvisioningRequest
metadata:
  name: train
spec:
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
  podSets:
    - podTemplateRef: { name: worker }
      count: 8
