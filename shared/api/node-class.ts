import * as z from "zod";
import { aksKubelet, aksStatusFields, linuxOSConfig, localDNS, versions } from "./aks-settings.ts";
import { kubeletSchema } from "./kubelet.ts";
import { conditions, int32, location, resource, stringMap, withRules } from "./schema.ts";

const GROUP_NAME = "[a-zA-Z0-9_().-]{0,89}[a-zA-Z0-9_()-]";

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
      .optional(),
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
      .optional(),
    resourceGroup: z
      .string()
      .regex(new RegExp(`^${GROUP_NAME}$`), "must be a resource group's name")
      .optional(),
    location: location.optional(),
    vnetSubnetID,
    capacityReservationGroupID,
    networkSecurityGroupID: armId("a network security group", "Network", "networkSecurityGroups").optional(),
    enableIPForwarding: z.boolean().optional().describe("Lets each NIC carry pods' traffic that a route table sends."),
    loadBalancerBackendPoolIDs: z
      .array(armId("a backend pool", "Network", "loadBalancers", "backendAddressPools"))
      .max(10)
      .optional(),
    managedIdentities: z
      .array(armId("a user-assigned identity", "ManagedIdentity", "userAssignedIdentities"))
      .max(10)
      .optional()
      .describe("Added to the cluster's node identities."),
    sshPublicKey: z.string().max(16384).optional(),
    osDiskSizeGB: int32(30, 4096).default(128),
    osDiskType: z.enum(["Managed", "Ephemeral"]).optional().describe("Unset, ephemeral wherever it fits."),
    security: z
      .strictObject({
        encryptionAtHost: z.boolean().optional(),
        trustedLaunch: z.strictObject({ vtpm: z.boolean().optional(), secureBoot: z.boolean().optional() }).optional(),
      })
      .optional(),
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
    osDiskSizeGB: int32(30, 2048).default(128),
    imageFamily: z.enum(["Ubuntu", "Ubuntu2204", "Ubuntu2404", "AzureLinux"]).default("Ubuntu"),
    fipsMode: z.enum(["FIPS", "Disabled"]).optional(),
    maxPods,
    tags,
    security: z
      .strictObject({
        encryptionAtHost: z.boolean().optional(),
        trustedLaunch: z.strictObject({ vtpm: z.boolean().optional(), secureBoot: z.boolean().optional() }).optional(),
      })
      .optional(),
    gpu: z.strictObject({ mode: z.enum(["Driver", "None"]).default("Driver") }).optional(),
    kubelet: aksKubelet.optional(),
    linuxOSConfig: linuxOSConfig.optional(),
    localDNS: localDNS.optional(),
    versions: versions.optional(),
    workloadRuntime: z
      .enum(["OCIContainer", "KataVmIsolation"])
      .optional()
      .describe("KataVmIsolation adds pod sandboxing."),
    artifactStreaming: z.strictObject({ enabled: z.boolean().optional() }).optional(),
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
