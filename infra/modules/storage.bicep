param name string
param location string
param tags object
param principalID string
param operatorID string
param retentionDays int

var blobDataOwner = 'b7e6dc6d-f1e8-4753-8033-0f276bb0955b'
var blobDataContributor = 'ba92f5b4-2d11-453d-a403-e96b0029c9fe'
var queueDataContributor = '974c5e8b-45b9-4653-ba55-5f855dd0fb88'

resource account 'Microsoft.Storage/storageAccounts@2023-05-01' = {
  name: name
  location: location
  tags: tags
  kind: 'StorageV2'
  sku: { name: empty(pickZones('Microsoft.Storage', 'storageAccounts', location)) ? 'Standard_LRS' : 'Standard_ZRS' }
  properties: {
    allowSharedKeyAccess: false
    allowBlobPublicAccess: false
    defaultToOAuthAuthentication: true
    minimumTlsVersion: 'TLS1_2'
    supportsHttpsTrafficOnly: true
  }
}

// Versions are for the registry, which nothing can rebuild. Azure keeps them for a whole account or not at all.
resource blobs 'Microsoft.Storage/storageAccounts/blobServices@2023-05-01' = {
  parent: account
  name: 'default'
  properties: { isVersioningEnabled: true, containerDeleteRetentionPolicy: { enabled: true, days: 7 } }

  resource state 'containers' = { name: 'joinery' }
  resource packages 'containers' = { name: 'packages' }
  resource deadLetters 'containers' = { name: 'dead-letters' }
}

resource queues 'Microsoft.Storage/storageAccounts/queueServices@2023-05-01' = {
  parent: account
  name: 'default'

  resource work 'queues' = { name: 'work' }
  resource poison 'queues' = { name: 'work-poison' }
}

resource retention 'Microsoft.Storage/storageAccounts/managementPolicies@2023-05-01' = {
  parent: account
  name: 'default'
  properties: {
    policy: {
      rules: [
        {
          name: 'history'
          type: 'Lifecycle'
          enabled: true
          definition: {
            filters: {
              blobTypes: ['blockBlob']
              // The last two are rebuilt on demand, and age only once no cluster uses their region or subscription.
              prefixMatch: ['dead-letters/', 'joinery/journal/', 'joinery/corrupt/', 'joinery/regions/', 'joinery/throttles/']
            }
            actions: { baseBlob: { delete: { daysAfterModificationGreaterThan: retentionDays } } }
          }
        }
        {
          // A rule cannot leave a prefix out, so these two name all but the registry's. Azure allows ten in each.
          name: 'versions'
          type: 'Lifecycle'
          enabled: true
          definition: {
            filters: {
              blobTypes: ['blockBlob']
              prefixMatch: [
                'joinery/clusters/'
                'joinery/regions/'
                'joinery/throttles/'
                'joinery/commitments/'
                'joinery/journal/'
                'joinery/corrupt/'
                'dead-letters/'
                'packages/'
                'azure-webjobs-hosts/'
                'azure-webjobs-secrets/'
              ]
            }
            actions: { version: { delete: { daysAfterCreationGreaterThan: 1 } } }
          }
        }
        {
          name: 'moreVersions'
          type: 'Lifecycle'
          enabled: true
          definition: {
            filters: { blobTypes: ['blockBlob'], prefixMatch: ['joinery/removed/'] }
            actions: { version: { delete: { daysAfterCreationGreaterThan: 1 } } }
          }
        }
      ]
    }
  }
}

// The Functions host makes containers of its own, so these cover the account.
resource appRoles 'Microsoft.Authorization/roleAssignments@2022-04-01' = [
  for role in [blobDataOwner, queueDataContributor]: {
    name: guid(account.id, principalID, role)
    scope: account
    properties: {
      principalId: principalID
      principalType: 'ServicePrincipal'
      roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', role)
    }
  }
]

resource operatorRole 'Microsoft.Authorization/roleAssignments@2022-04-01' = if (!empty(operatorID)) {
  name: guid(blobs::state.id, operatorID, blobDataContributor)
  scope: blobs::state
  properties: {
    principalId: operatorID
    roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', blobDataContributor)
  }
}

output id string = account.id
output blobUrl string = account.properties.primaryEndpoints.blob
output queueUrl string = account.properties.primaryEndpoints.queue
output packageUrl string = '${account.properties.primaryEndpoints.blob}${blobs::packages.name}'
