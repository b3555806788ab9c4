import { aksNodeClassSchema, azureNodeClassSchema } from "../../../shared/api/resources/node-class.ts";
import { buildCatalog } from "../../../shared/catalog/catalog.ts";
import { instanceTypesFor } from "../../../shared/catalog/instance-types.ts";

export const MI = 2 ** 20;

export const sku = (size, capabilities = {}, rest = {}) => ({
  resourceType: "virtualMachines",
  name: `Standard_${size}`,
  family: `standard${size[0]}Family`,
  locations: ["WestUS2"],
  locationInfo: [{ location: "WestUS2", zones: ["2", "1"] }],
  capabilities: Object.entries({
    vCPUs: 4,
    MemoryGB: 16,
    CpuArchitectureType: "x64",
    LowPriorityCapable: "True",
    PremiumIO: "True",
    ...capabilities,
  }).map(([name, value]) => ({ name, value: String(value) })),
  restrictions: [],
  ...rest,
});

export const price = (size, retailPrice, suffix = "", rest = {}) => ({
  type: "Consumption",
  armRegionName: "westus2",
  armSkuName: `Standard_${size}`,
  productName: "Virtual Machines Dsv5 Series",
  skuName: size + suffix,
  meterName: size + suffix,
  retailPrice,
  ...rest,
});

export const catalogOf = (skus, prices = []) => buildCatalog("westus2", skus, prices);

const metadata = { name: "default" };
export const azureClass = (spec = {}) =>
  azureNodeClassSchema.parse({ apiVersion: "karpenter.azure.com/v1alpha1", kind: "AzureNodeClass", metadata, spec });
export const aksClass = (spec = {}) =>
  aksNodeClassSchema.parse({ apiVersion: "karpenter.azure.com/v1beta1", kind: "AKSNodeClass", metadata, spec });

/** By default D4s_v5 at $0.20 ($0.04 as spot), and E8s_v5 at $0.50. */
export const typesOf = (input = {}) =>
  instanceTypesFor({
    catalog: catalogOf(
      [sku("D4s_v5"), sku("E8s_v5", { vCPUs: 8, MemoryGB: 64 })],
      [price("D4s_v5", 0.2), price("D4s_v5", 0.04, " Spot"), price("E8s_v5", 0.5)],
    ),
    nodeClass: azureClass(),
    kubelet: {},
    overlays: [],
    ...input,
  });
