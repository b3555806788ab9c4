// What of an agent pool Joinery cannot carry over, each with its cure.
import { isLabelKey, isLabelValue } from "../../shared/api/core/labels.ts";
import { LABEL, TAINT } from "../../shared/api/names.ts";
import { keyRules } from "../../shared/api/resources/node-fields.ts";
import { hasJoineryTags } from "../../shared/adoption/identify.ts";
import { isReservedByAks } from "../../shared/bootstrap/agent-pool.ts";
import { SIZE_NAME, UNUSABLE_SIZE } from "../../shared/catalog/sizes.ts";
import { counted } from "../../shared/report/words.ts";
import { shellWord } from "../../shared/util/text.ts";
import { isFields, type Fields } from "../manifests/documents.ts";
import { type AgentPool } from "./agent-pools.ts";
import { imageFamilyOf, TAGS_KEPT } from "./node-class.ts";
import { properName } from "./sizes.ts";

const KEEP_IT = "Keep this pool, with its autoscaler on.";

const KEY_RULES = keyRules("key", { mayNamePool: false });

export const maySetLabel = ([key, value]: [string, string]): boolean =>
  isLabelKey(key) && isLabelValue(value) && !isReservedByAks(key) && KEY_RULES.every(({ holds }) => holds?.(key));

const hasField = (pool: AgentPool, name: RegExp) =>
  Object.entries(pool.unread).some(([key, value]) => name.test(key) && value);

/** Why no NodePool can stand in for it. */
export function whyLeftOut(pool: AgentPool, isNamed: boolean): string | undefined {
  const { name, vmSize, nodeLabels = {} } = pool;
  const mode = pool.mode?.toLowerCase() ?? "user";
  if (hasJoineryTags(pool.tags ?? {}) || mode === "machines") return "It holds Joinery's or Karpenter's own nodes.";
  if (LABEL.kaitoWorkspace in nodeLabels || LABEL.kaitoRagEngine in nodeLabels)
    return "It is KAITO's. Take it over with joinery adopt.";
  if (pool.osType === "Windows") return `Joinery makes no Windows nodes. ${KEEP_IT}`;
  if (mode === "system" && !isNamed)
    return `AKS needs a system pool, so keep it. If your own pods run there, give them a pool like it with --pool ${name}.`;
  if (mode !== "user" && mode !== "system") return `Joinery makes no nodes of mode ${pool.mode}. ${KEEP_IT}`;
  if (!imageFamilyOf(pool)) return `Joinery has no ${pool.osSKU} image. ${KEEP_IT}`;
  if (!vmSize)
    return "It has no one vmSize. Add the size that it mostly uses to the file, or write its NodePool yourself.";
  const size = properName(vmSize);
  if (!SIZE_NAME.test(size) || UNUSABLE_SIZE.test(size)) return `Joinery offers no size like ${vmSize}. ${KEEP_IT}`;
  if (hasField(pool, /^hostGroupID$/i)) return `Joinery cannot use dedicated hosts. ${KEEP_IT}`;
  if (hasField(pool, /^gpuInstanceProfile$/i)) return `Joinery cannot partition GPUs (MIG). ${KEEP_IT}`;
  return undefined;
}

/** Fields that say how the pool is doing, or how AKS scales and upgrades it. */
const NO_SETTING =
  /^(id|name|type|typePropertiesType|resourceGroup|eTag|systemData|status|provisioningState|powerState|nodeImageVersion|orchestratorVersion|enableAutoScaling|upgradeS\w+|virtualMachine\w+|podIPAllocationMode|windowsProfile|localDNSProfile\.state)[.=]/i;

/** The values that mean the same as none. */
const USUAL =
  /^(spotMaxPrice=-1|kubeletDiskType=OS|(scaleDownMode|scaleSetEvictionPolicy)=Delete|securityProfile\.sshAccess=LocalUser|.*=(false)?)$/i;

const CURES: [RegExp, string][] = [
  [/^spotMaxPrice/i, "Spot nodes may cost up to the on-demand price. Bound the bill with the pool's limits."],
  [
    /^(scaleDownMode|scaleSetEvictionPolicy)/i,
    "Nodes are deleted, never deallocated. For fast starts, see docs/headroom.md.",
  ],
  [
    /^podSubnetID/i,
    "Every node gets the cluster's one pod subnet. Choose it with joinery cluster update --pod-subnet.",
  ],
  [/^[^=]*PublicIP/i, "Nodes get no public address. Use a load balancer or a NAT gateway, or keep this pool."],
];

function settingsIn(fields: Fields, prefix = ""): string[] {
  return Object.entries(fields).flatMap(([key, value]) => {
    if (isFields(value)) return settingsIn(value, `${prefix}${key}.`);
    const text = Array.isArray(value) && value.length > 0 ? JSON.stringify(value) : String(value);
    return `${prefix}${key}=${text}`;
  });
}

const isArm = ({ vmSize = "" }: AgentPool) => SIZE_NAME.exec(properName(vmSize))?.[3]?.includes("p");
const isOpenArm = (pool: AgentPool) =>
  isArm(pool) && !pool.nodeTaints?.some(({ effect }) => effect !== "PreferNoSchedule");

const minorOf = (version = "") => Number(version.split(".")[1]);

/** How the nodes of a pool that is imported will differ. */
export function notesOn(pool: AgentPool, all: AgentPool[]): string[] {
  const { minCount, maxCount, count, vnetSubnetID, capacityReservationGroupID: groupID } = pool;
  const labels = Object.entries(pool.nodeLabels ?? {}).filter(
    (label) => label[0] !== TAINT.aksSpot.key && !maySetLabel(label),
  );
  const tags = Object.keys(pool.tags ?? {}).slice(TAGS_KEPT);
  const settings = settingsIn(pool.unread).filter((each) => !NO_SETTING.test(each) && !USUAL.test(each));
  const isBehind = all.some(
    (each) => minorOf(each.currentOrchestratorVersion) > minorOf(pool.currentOrchestratorVersion),
  );
  return [
    maxCount === undefined &&
      `It has no autoscaler, so its limit is its ${counted(count ?? 0, "node")} of today, and it shrinks when idle. Raise spec.limits to let it grow.`,
    minCount &&
      `Its minimum of ${counted(minCount, "node")} is not kept, since a NodePool shrinks to none. To keep spare room, see docs/headroom.md.`,
    ...labels.map(([key]) => `Label ${key} is reserved or malformed, and is left out. Use a key of your own.`),
    tags.length > 0 &&
      `A class holds ${TAGS_KEPT} tags, so these are left out: ${tags.join(", ")}. Drop others to keep them.`,
    isOpenArm(pool) &&
      all.some((each) => each.mode !== "System" && !isArm(each)) &&
      "It is Arm and has no taint, and Joinery buys what is cheapest. Give pods with no Arm image the selector kubernetes.io/arch: amd64, or taint it.",
    isBehind &&
      `It runs Kubernetes ${pool.currentOrchestratorVersion}, and new nodes follow the control plane. To stay, set the class's versions.kubernetesVersion.`,
    vnetSubnetID &&
      vnetSubnetID !== all.find((each) => each.vnetSubnetID)?.vnetSubnetID &&
      `It has a subnet of its own, and is not Ready until you run: joinery cluster update NAME --allow ${shellWord(vnetSubnetID)}`,
    groupID &&
      `It has a capacity reservation group, and is not Ready until you run: joinery cluster update NAME --allow ${shellWord(groupID)}`,
    ...settings.map((setting) => {
      const cure = CURES.find(([name]) => name.test(setting))?.[1] ?? "If its pods need that, keep this pool.";
      return `A class cannot hold ${setting}. ${cure}`;
    }),
  ].filter((note): note is string => Boolean(note));
}
