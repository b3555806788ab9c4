// What the app must be allowed to do, for doctor to ask about.
import type { Cluster } from "../../api/cluster.ts";
import { GROUP } from "../../api/names.ts";
import { kindOf, MACHINE_KINDS } from "../../model/kinds/kinds.ts";
import type { AzureNeed, LaunchTemplate } from "../../model/kinds/machine-kind.ts";

export interface KubeAccess {
  verb: string;
  group: string;
  resource: string;
  subresource?: string;
  namespace?: string;
}

const access = (verbs: string[], group: string, names: string[], namespace?: string): KubeAccess[] =>
  names.flatMap((name) => {
    const [resource = "", subresource] = name.split("/");
    return verbs.map((verb) => ({ verb, group, resource, subresource, namespace }));
  });

const CLASSES = ["azurenodeclasses", "aksnodeclasses"];

const READS = [
  ...access(["get", "list"], "", ["pods", "nodes"]),
  ...access(["watch"], "", ["pods"]),
  ...access(["list"], "", ["namespaces", "persistentvolumes", "persistentvolumeclaims", "services"]),
  ...access(["list"], "apps", ["daemonsets", "deployments"]),
  ...access(["list"], "storage.k8s.io", ["storageclasses", "csinodes", "volumeattachments"]),
  ...access(["list"], "scheduling.k8s.io", ["priorityclasses"]),
  ...access(["list"], "policy", ["poddisruptionbudgets"]),
  ...access(["list"], GROUP.karpenter, ["nodepools", "nodeoverlays", "nodeclaims"]),
  ...access(["list"], GROUP.azure, CLASSES),
  ...access(["list"], GROUP.autoscaling, ["capacitybuffers", "provisioningrequests"]),
  ...access(["get"], "", ["podtemplates"]),
  ...access(["get"], "apps", ["deployments", "statefulsets", "replicasets"]),
];

const WRITES = [
  ...access(["patch", "delete"], "", ["nodes"]),
  ...access(["patch"], "", ["nodes/status"]),
  ...access(["patch", "delete"], "", ["pods"]),
  ...access(["create"], "", ["pods/eviction", "events"]),
  ...access(["create", "patch", "delete"], GROUP.karpenter, ["nodeclaims"]),
  ...access(["patch"], GROUP.karpenter, ["nodepools", "nodepools/status", "nodeclaims/status", "nodeoverlays/status"]),
  ...access(["patch"], GROUP.autoscaling, ["capacitybuffers/status", "provisioningrequests/status"]),
  ...access(
    ["patch"],
    GROUP.azure,
    CLASSES.flatMap((name) => [name, `${name}/status`]),
  ),
];

/** Without these, a pass lists what it would have followed. */
export const WATCHES = [...access(["watch"], "", ["nodes"]), ...access(["watch"], GROUP.karpenter, ["nodeclaims"])];

/** Only a cluster whose pods have ResourceClaims needs these. */
export const DEVICE_READS = access(["list"], "resource.k8s.io", [
  "deviceclasses",
  "resourceclaims",
  "resourceclaimtemplates",
  "resourceslices",
]);

const TOKENS = access(["create", "delete"], "", ["secrets"], "kube-system");

export const kubeNeeds = ({ mode }: Cluster, templates: LaunchTemplate[]): KubeAccess[] =>
  mode === "observe" ? READS : [...READS, ...WRITES, ...(templates.some((each) => each.needsToken) ? TOKENS : [])];

export const accessWords = ({ verb, resource, subresource }: KubeAccess): string =>
  `${verb} ${resource}${subresource ? `/${subresource}` : ""}`;

const SUBNETS = ["read", "join/action"].map((verb) => `Microsoft.Network/virtualNetworks/subnets/${verb}`);
const FLAG_ORDER = ["--node-groups", "--shared-groups", "--aks-clusters"];

export const subnetsOf = ({ defaults, podSubnet }: Cluster, templates: LaunchTemplate[]): string[] => {
  const ids = [defaults.vnetSubnetID, podSubnet?.id, ...templates.map((each) => each.subnetID)].flatMap(
    (id) => id ?? [],
  );
  return [...new Map(ids.map((id) => [id.toLowerCase(), id])).values()];
};

export function azureNeeds(cluster: Cluster, templates: LaunchTemplate[], machineIds: string[] = []): AzureNeed[] {
  if (cluster.mode === "observe") return [];
  const inUse = templates.map(({ kind }) => kind);
  const idsOf = Map.groupBy(machineIds, kindOf);
  return [
    ...MACHINE_KINDS.flatMap((kind) => kind.permissions(cluster, inUse, idsOf.get(kind) ?? [])),
    ...subnetsOf(cluster, templates).map((id) => ({ id, actions: SUBNETS, flag: "--shared-groups" })),
  ].sort((a, b) => FLAG_ORDER.indexOf(a.flag) - FLAG_ORDER.indexOf(b.flag));
}

/** One role's share of what Azure grants at a scope. */
export interface Grant {
  actions: string[];
  notActions?: string[];
}

const covers = (patterns: string[] | undefined, action: string) =>
  patterns?.some((pattern) =>
    new RegExp(`^${pattern.replace(/[^\w*]/g, "\\$&").replaceAll("*", ".*")}$`, "i").test(action),
  );

export const isGranted = (grants: Grant[], action: string): boolean =>
  grants.some(({ actions, notActions }) => covers(actions, action) && !covers(notActions, action));
