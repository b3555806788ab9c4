# For `joinery cluster apply -f`. See docs/fleet.md.
x-usual: &usual
  caps: { nodes: 200, pricePerHour: 50 }
  ttlAfterNotInitialized: 45m

clusters:
  # On AKS, the rest is read from Azure.
  - <<: *usual
    name: prod
    aksID: /subscriptions/aaaaaaaa-0000-4000-8000-000000000001/resourceGroups/prod/providers/Microsoft.ContainerService/managedClusters/prod

  - <<: *usual
    name: lab
    mode: observe
    # In your own kubeconfig, to find the address, CA and UID when the cluster is first added.
    context: lab
    access:
      secretUrl: https://VAULT.vault.azure.net/secrets/lab
    defaults:
      subscriptionID: aaaaaaaa-0000-4000-8000-000000000001
      resourceGroup: lab-nodes
      location: westus2
    scopes:
      - bbbbbbbb-0000-4000-8000-000000000002/overflow
    allowedIDs:
      - /subscriptions/bbbbbbbb-0000-4000-8000-000000000002/resourceGroups/overflow
