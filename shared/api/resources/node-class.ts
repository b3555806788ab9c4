import * as z from "zod";
import { aksKubelet, aksStatusFields, linuxOSConfig, localDNS, versions } from "./aks-settings.ts";
import { kubeletSchema } from "./kubelet.ts";
import { conditions, GROUP_NAME, int32, location, resource, resourceGroup, stringMap, withRules } from "../schema.ts";

function armId(what: string, provider: string, ...types: string[]) {
  const path = types.map((type) => `/${type}/[^/]+`).join("");
  const pattern = `^/subscriptions/[^/]+/resourceGroups/${GROUP_NAME}/providers/Microsoft\\.${provider}${path}$`;
  return z
    .string()
    .regex(new RegExp(pattern, "i"), `must be the full ARM ID of ${what}`)
    .meta({ pattern: `(?i)${pattern}` });
}

const vnetSubnetID = armId("a subnet", "Network", "virtualNetworks", "subnets")
  .optional()
  .describe("The nodes' subnet. Unset, the cluster's.");
const capacityReservationGroupID = armId("a capacity reservation group", "Compute", "capacityReservationGroups")
  .optional()
  .describe("Its free units are used first. Other sizes, zones and spot launch outside it.");
const maxPods = int32(10, 250).optional().describe("The most pods on a node.");
const security = z
  .strictObject({
    encryptionAtHost: z.boolean().optional(),
    trustedLaunch: z.strictObject({ vtpm: z.boolean().optional(), secureBoot: z.boolean().optional() }).optional(),
  })
  .optional()
  .describe("Sizes that lack what is turned on here are not offered.");
const script = z.string().max(65536);

const tags = withRules(z.record(z.string(), z.string().max(256)).meta({ maxProperties: 50 }), {
  message: "a tag's name has at most 512 characters, and none of < > % & ? \\",
  cel: String.raw`self.all(name, size(name) <= 512 && !name.matches(r'[<>%&?\\]'))`,
  holds: (map) => Object.keys(map).every((name) => name.length <= 512 && !/[<>%&?\\]/.test(name)),
})
  .optional()
  .describe("Azure tags. An edit updates running machines and replaces none.");

const bootstrap = withRules(
  z.strictObject({
    kind: z.enum(["kubeadm", "template"]),
    kubeletExtraArgs: stringMap.optional().describe("kubeadm only: more kubelet flags, named without the dashes."),
    criSocket: z.string().optional().describe("kubeadm only: the container runtime's socket, if there are several."),
  }),
  {
    message: "kubeletExtraArgs and criSocket are only for kind kubeadm",
    cel: "self.kind == 'kubeadm' || (!has(self.kubeletExtraArgs) && !has(self.criSocket))",
    holds: ({ kind, ...options }) => kind === "kubeadm" || Object.keys(options).length === 0,
  },
);

const named = z.string().min(1);

export const purchasePlan = z.strictObject({ name: named, publisher: named, product: named });

const azureSpec = withRules(
  z.strictObject({
    imageID: z
      .string()
      .regex(/^\/[a-zA-Z]/, "must start /subscriptions/, /CommunityGalleries/ or /SharedGalleries/")
      .optional()
      .describe("A managed, gallery, community or shared image."),
    marketplaceImage: z
      .strictObject({ publisher: named, offer: named, sku: named, version: named.default("latest") })
      .optional()
      .describe("In place of imageID. At version latest, nodes are replaced when that moves."),
    plan: purchasePlan.optional().describe("The marketplace plan, for an image whose definition does not give it."),
    imageFamily: z.enum(["Ubuntu", "AzureLinux"]).optional().describe("Decides which GPU sizes are offered."),
    userData: script
      .optional()
      .describe("Plain text. Sent as it is, merged with the kubeadm preset, or used as the template: see bootstrap."),
    bootstrap: bootstrap.optional().describe("How a node joins. Unset, userData passes through unchanged."),
    kubelet: kubeletSchema.optional().describe("Kubelet settings, which the planner also uses."),
    maxPods,
    subscriptionID: z
      .string()
      .regex(/^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$/, "must be a GUID")
      .optional()
      .describe("The VMs' subscription. Unset, the cluster's."),
    resourceGroup: resourceGroup.optional().describe("An existing group for the VMs. Unset, the cluster's."),
    location: location.optional().describe("The VMs' region. Unset, the cluster's."),
    vnetSubnetID,
    capacityReservationGroupID,
    networkSecurityGroupID: armId("a network security group", "Network", "networkSecurityGroups")
      .optional()
      .describe("Attached to each NIC."),
    enableIPForwarding: z.boolean().optional().describe("Lets each NIC carry pods' traffic that a route table sends."),
    loadBalancerBackendPoolIDs: z
      .array(armId("a backend pool", "Network", "loadBalancers", "backendAddressPools"))
      .max(10)
      .optional()
      .describe("Backend pools for each NIC."),
    managedIdentities: z
      .array(armId("a user-assigned identity", "ManagedIdentity", "userAssignedIdentities"))
      .max(10)
      .optional()
      .describe("Added to the cluster's node identities."),
    sshPublicKey: z.string().max(16384).optional().describe("For the VMs' administrator. Unset, the cluster's."),
    osDiskSizeGB: int32(30, 4096).default(128).describe("An ephemeral disk may have 2040 at most."),
    osDiskType: z.enum(["Managed", "Ephemeral"]).optional().describe("Unset, ephemeral wherever it fits."),
    security,
    tags,
  }),
  {
    message: "set exactly one of imageID and marketplaceImage",
    cel: "has(self.imageID) != has(self.marketplaceImage)",
    // A class in a file may have neither, since a plan launches nothing.
    holds: ({ imageID, marketplaceImage }) => !imageID || !marketplaceImage,
  },
  {
    message: "bootstrap.kind template needs the script in userData",
    cel: "!has(self.bootstrap) || self.bootstrap.kind != 'template' || has(self.userData)",
    holds: (spec) => spec.bootstrap?.kind !== "template" || spec.userData !== undefined,
  },
);

export function usesTrustedLaunch({
  security,
}: {
  security?: { trustedLaunch?: { vtpm?: boolean; secureBoot?: boolean } };
}): boolean {
  return Boolean(security?.trustedLaunch?.vtpm || security?.trustedLaunch?.secureBoot);
}

const isOn = (field: string) => `(has(self.security.trustedLaunch.${field}) && self.security.trustedLaunch.${field})`;
const IS_TRUSTED = `has(self.security) && has(self.security.trustedLaunch) && (${isOn("vtpm")} || ${isOn("secureBoot")})`;
const IS_FIPS = "has(self.fipsMode) && self.fipsMode == 'FIPS'";

const aksSpec = withRules(
  z.strictObject({
    vnetSubnetID,
    capacityReservationGroupID,
    osDiskSizeGB: int32(30, 2048).default(128).describe("The size of each node's OS disk."),
    imageFamily: z
      .enum(["Ubuntu", "Ubuntu2204", "Ubuntu2404", "AzureLinux"])
      .default("Ubuntu")
      .describe("Which of AKS's node images to run."),
    fipsMode: z.enum(["FIPS", "Disabled"]).optional().describe("FIPS chooses a FIPS image, which Ubuntu2404 lacks."),
    maxPods,
    tags,
    security,
    gpu: z
      .strictObject({ mode: z.enum(["Driver", "None"]).default("Driver") })
      .optional()
      .describe("Mode None leaves the GPU driver to you."),
    kubelet: aksKubelet.optional().describe("The kubelet settings that AKS lets you change."),
    linuxOSConfig: linuxOSConfig.optional().describe("Swap, transparent huge pages and sysctls."),
    localDNS: localDNS.optional().describe("A DNS cache on each node, which needs 4 vCPUs."),
    versions: versions.optional(),
    workloadRuntime: z
      .enum(["OCIContainer", "KataVmIsolation"])
      .optional()
      .describe("KataVmIsolation adds pod sandboxing."),
    artifactStreaming: z
      .strictObject({ enabled: z.boolean().optional() })
      .optional()
      .describe("Starts containers while their images download."),
  }),
  {
    message: "FIPS is not supported with imageFamily Ubuntu2404",
    cel: "!has(self.fipsMode) || self.fipsMode != 'FIPS' || self.imageFamily != 'Ubuntu2404'",
    holds: ({ fipsMode, imageFamily }) => fipsMode !== "FIPS" || imageFamily !== "Ubuntu2404",
  },
  {
    message: "FIPS with Trusted Launch needs imageFamily Ubuntu or Ubuntu2204",
    cel: `!(${IS_FIPS}) || !(${IS_TRUSTED}) || self.imageFamily != 'AzureLinux'`,
    holds: (spec) => spec.fipsMode !== "FIPS" || !usesTrustedLaunch(spec) || spec.imageFamily !== "AzureLinux",
  },
  {
    message: "workloadRuntime KataVmIsolation needs imageFamily AzureLinux, with neither FIPS nor Trusted Launch",
    cel: `!has(self.workloadRuntime) || self.workloadRuntime != 'KataVmIsolation' || (self.imageFamily == 'AzureLinux' && !(${IS_FIPS}) && !(${IS_TRUSTED}))`,
    holds: (spec) =>
      spec.workloadRuntime !== "KataVmIsolation" ||
      (spec.imageFamily === "AzureLinux" && spec.fipsMode !== "FIPS" && !usesTrustedLaunch(spec)),
  },
);

const status = z.object({ conditions });

export const azureNodeClassSchema = resource(
  "karpenter.azure.com/v1alpha1",
  "AzureNodeClass",
  azureSpec.prefault({}),
  status,
);
export const aksNodeClassSchema = resource(
  "karpenter.azure.com/v1beta1",
  "AKSNodeClass",
  aksSpec.prefault({}),
  status.extend(aksStatusFields),
);

export type AzureNodeClass = z.infer<typeof azureNodeClassSchema>;
export type AKSNodeClass = z.infer<typeof aksNodeClassSchema>;
export type NodeClass = AzureNodeClass | AKSNodeClass;
