# Deploys Joinery's Bicep, compiled to JSON. See docs/fleet.md.
terraform {
  required_providers {
    azurerm = { source = "hashicorp/azurerm", version = ">= 4.0" }
  }
}

provider "azurerm" {
  features {}
  subscription_id = var.subscription_id
}

variable "subscription_id" {
  type = string
}

variable "aks_cluster_ids" {
  type = list(string)
}

variable "location" {
  default = "westus2"
}

data "azurerm_client_config" "operator" {}

resource "azurerm_subscription_template_deployment" "joinery" {
  name             = "joinery"
  location         = var.location
  template_content = file("${path.module}/main.json")
  parameters_content = jsonencode({
    environmentName = { value = "prod" }
    location        = { value = var.location }
    operatorID      = { value = data.azurerm_client_config.operator.object_id }
  })
}

locals {
  # ARM changes the case of output names.
  outputs = { for name, each in jsondecode(azurerm_subscription_template_deployment.joinery.output_content) : upper(name) => each.value }
}

resource "terraform_data" "code" {
  triggers_replace = [filesha256("${path.module}/app.zip"), local.outputs.JOINERY_APP_ID]

  provisioner "local-exec" {
    command = "az functionapp deployment source config-zip --ids '${local.outputs.JOINERY_APP_ID}' --src '${path.module}/app.zip' --build-remote false"
  }
}

resource "azurerm_subscription_template_deployment" "onboard" {
  # Event Grid refuses a function that does not exist yet.
  depends_on       = [terraform_data.code]
  name             = "joinery-onboard"
  location         = var.location
  template_content = file("${path.module}/subscription.json")
  parameters_content = jsonencode({
    principalID   = { value = local.outputs.JOINERY_PRINCIPAL_ID }
    appID         = { value = local.outputs.JOINERY_APP_ID }
    storageID     = { value = local.outputs.JOINERY_STORAGE_ID }
    aksClusterIDs = { value = var.aks_cluster_ids }
  })
}

output "environment" {
  value = join("\n", [for name, value in local.outputs : "export ${name}='${value}'"])
}
