// All that the app may do in a subscription, in four parts so that each is assigned no wider than it must be.
// Every action states its reason. After a change, `npm run roles` compiles this into roles.json.

targetScope = 'subscription'

resource reader 'Microsoft.Authorization/roleDefinitions@2022-04-01' = {
  name: guid(subscription().id, 'joinery', 'reader')
  properties: {
    roleName: 'Joinery Reader (${subscription().subscriptionId})'
    description: 'Reads sizes, quota, zones and public images, and checks its own set-up. Assigned on the subscription.'
    type: 'CustomRole'
    assignableScopes: [subscription().id]
    permissions: [
      {
        actions: [
          'Microsoft.Compute/skus/read' // The sizes on offer, and their restrictions.
          'Microsoft.Compute/locations/usages/read' // Quota, so that no launch is planned past it.
          'Microsoft.Compute/locations/publishers/artifacttypes/offers/skus/versions/read' // What a marketplace image boots on, and its latest version.
          'Microsoft.Compute/locations/communityGalleries/images/read' // What a community image boots on.
          'Microsoft.Compute/locations/communityGalleries/images/versions/read' // Its latest version.
          'Microsoft.Compute/locations/sharedGalleries/images/read' // What a shared image boots on.
          'Microsoft.Compute/locations/sharedGalleries/images/versions/read' // Its latest version.
          'Microsoft.ContainerService/locations/nodeImageVersions/read' // Whether AKS has a newer node image.
          'Microsoft.Capacity/catalogs/read' // Which sizes a flexible reservation covers.
          'Microsoft.Resources/subscriptions/locations/read' // Which physical zone each zone number is.
          'Microsoft.Resources/subscriptions/providers/read' // A health check sees that Compute and Network are registered.
          'Microsoft.Authorization/permissions/read' // A health check reads which of these actions are held.
          'Microsoft.Features/providers/features/read' // A health check sees whether AKS machines can be made.
          'Microsoft.EventGrid/systemTopics/read' // A health check finds the topics that VM events come from.
          'Microsoft.EventGrid/systemTopics/eventSubscriptions/read' // A health check sees that they reach the app.
        ]
      }
    ]
  }
}

resource machines 'Microsoft.Authorization/roleDefinitions@2022-04-01' = {
  name: guid(subscription().id, 'joinery', 'machines')
  properties: {
    roleName: 'Joinery Machines (${subscription().subscriptionId})'
    description: 'Makes and deletes VMs. Assigned on each resource group for nodes.'
    type: 'CustomRole'
    assignableScopes: [subscription().id]
    permissions: [
      {
        actions: [
          'Microsoft.Compute/virtualMachines/read' // Direct reads, and being shown VMs by Resource Graph.
          'Microsoft.Compute/virtualMachines/instanceView/read' // Power state, and why a create failed.
          'Microsoft.Compute/virtualMachines/write' // Launch, and tag updates.
          'Microsoft.Compute/virtualMachines/delete' // Termination.
          'Microsoft.Compute/disks/read' // Finding a disk that was left behind.
          'Microsoft.Compute/disks/write' // A launch makes its OS disk.
          'Microsoft.Compute/disks/delete' // With the VM, or when left behind.
          'Microsoft.Network/networkInterfaces/read' // Finding a NIC that was left behind.
          'Microsoft.Network/networkInterfaces/write' // A launch makes its NIC.
          'Microsoft.Network/networkInterfaces/join/action' // A launch attaches that NIC.
          'Microsoft.Network/networkInterfaces/delete' // With the VM, or when left behind.
        ]
      }
    ]
  }
}

resource user 'Microsoft.Authorization/roleDefinitions@2022-04-01' = {
  name: guid(subscription().id, 'joinery', 'user')
  properties: {
    roleName: 'Joinery User (${subscription().subscriptionId})'
    description: 'Uses networks, images, identities and capacity reservations, and changes none. Assigned on the resource groups that hold them.'
    type: 'CustomRole'
    assignableScopes: [subscription().id]
    permissions: [
      {
        actions: [
          'Microsoft.Network/virtualNetworks/read' // The region of a subnet.
          'Microsoft.Network/virtualNetworks/subnets/read' // The condition SubnetsReady.
          'Microsoft.Network/virtualNetworks/subnets/join/action' // vnetSubnetID.
          'Microsoft.Network/networkSecurityGroups/join/action' // networkSecurityGroupID.
          'Microsoft.Network/loadBalancers/backendAddressPools/join/action' // loadBalancerBackendPoolIDs.
          'Microsoft.ManagedIdentity/userAssignedIdentities/assign/action' // managedIdentities.
          'Microsoft.Compute/images/read' // An imageID that is a managed image.
          'Microsoft.Compute/galleries/images/read' // What a gallery image boots on.
          'Microsoft.Compute/galleries/images/versions/read' // Launching one of its versions, and finding the latest.
          'Microsoft.Compute/capacityReservationGroups/read' // How many units of a capacityReservationGroupID are free.
          'Microsoft.Compute/capacityReservationGroups/capacityReservations/read' // Their sizes and zones.
          'Microsoft.Compute/capacityReservationGroups/deploy/action' // Launching into the group.
          'Microsoft.Compute/capacityReservationGroups/capacityReservations/deploy/action' // And into its reservation.
        ]
      }
    ]
  }
}

resource agentPools 'Microsoft.Authorization/roleDefinitions@2022-04-01' = {
  name: guid(subscription().id, 'joinery', 'agentPools')
  properties: {
    roleName: 'Joinery AKS (${subscription().subscriptionId})'
    description: 'Finds the API server, and makes and deletes AKS machines and one-node agent pools. Assigned on each AKS cluster.'
    type: 'CustomRole'
    assignableScopes: [subscription().id]
    permissions: [
      {
        actions: [
          'Microsoft.ContainerService/managedClusters/read' // The region, which a pool does not state.
          'Microsoft.ContainerService/managedClusters/listClusterUserCredential/action' // The one address that an Entra token may go to.
          'Microsoft.ContainerService/managedClusters/maintenanceConfigurations/read' // When nodes may take a new image.
          'Microsoft.ContainerService/managedClusters/agentPools/read' // Direct reads, leaked pools, and room for more.
          'Microsoft.ContainerService/managedClusters/agentPools/write' // Launch, and tag updates.
          'Microsoft.ContainerService/managedClusters/agentPools/delete' // Termination.
          'Microsoft.ContainerService/managedClusters/agentPools/machines/read' // Reads of AKS machines, and the provider ID of a pool's node.
          'Microsoft.ContainerService/managedClusters/agentPools/machines/write' // Launch of an AKS machine, and tag updates.
          'Microsoft.ContainerService/managedClusters/agentPools/deleteMachines/action' // Termination of an AKS machine.
        ]
      }
    ]
  }
}

output readerID string = reader.id
output machinesID string = machines.id
output userID string = user.id
output agentPoolsID string = agentPools.id
