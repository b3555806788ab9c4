# `joinery cluster values NAME` prints the values for your cluster.

# This cluster's name in the registry.
clusterName: ""
# The function app, such as https://my-joinery.azurewebsites.net.
functionsUrl: ""
# manage, or observe for read-only permissions.
mode: manage

app:
  # The object ID of the app's managed identity, on AKS with Entra sign-in.
  # Left empty, the app is the service account below, whose token is in the Secret of the same name plus "-token".
  entraObjectId: ""
  serviceAccount: joinery

crds:
  # Turn this off where something else must own them. In observe mode, Helm leaves those of another release alone.
  install: true
  # Kinds to install even where the chart cannot tell that nothing else owns them, such as [CapacityBuffer, ProvisioningRequest].
  # Argo CD and `helm template` cannot see the cluster, so there those of autoscaling.x-k8s.io need this, as do all in observe mode.
  own: []
  # Kinds to leave out.
  skip: []

conversion:
  # Also serve NodePool and NodeClaim as karpenter.sh/v1beta1, converted by the app.
  enabled: false
  # Base64 PEM. Only for an app whose certificate is not publicly trusted.
  caBundle: ""

relay:
  # Off leaves out the Deployment, and keeps the account and its permissions.
  enabled: true
  replicas: 1
  serviceAccount: joinery-relay
  # The chart that `joinery chart` writes has the relay's code in it.
  # Otherwise give one of these two: --set-file relay.bundle=dist/relay.packed, which runs on nodeImage,
  # or an image built from relay/Dockerfile.
  bundle: ""
  image: ""
  nodeImage: node:22.22.3-alpine
  imagePullSecrets: []
  resources:
    requests: { cpu: 20m, memory: 96Mi }
    limits: { memory: 384Mi }
  priorityClassName: system-cluster-critical
  nodeSelector:
    kubernetes.io/os: linux
  tolerations:
    - { key: CriticalAddonsOnly, operator: Exists }
  # Keeps the relay off the nodes that Joinery may take away.
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - { key: karpenter.sh/nodepool, operator: DoesNotExist }
