# Installs the chart that `joinery chart charts/joinery` wrote, from the repository that Flux was bootstrapped with.
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: joinery
  namespace: flux-system
spec:
  interval: 10m
  releaseName: joinery
  targetNamespace: joinery
  storageNamespace: joinery
  install:
    createNamespace: true
  chart:
    spec:
      chart: ./charts/joinery
      sourceRef: { kind: GitRepository, name: flux-system }
      # Or a change to the values alone would not be applied.
      reconcileStrategy: Revision
      # These take the place of the chart's values.yaml, so that comes first.
      valuesFiles: [./charts/joinery/values.yaml, ./values/prod.yaml]
