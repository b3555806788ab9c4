// Stand-ins for the NodePools that an observed cluster does not have yet, modelled on the nodes that it has.
import { KINDS } from "../../api/kinds.ts";
import type { Node, Pod } from "../../api/core/kubernetes.ts";
import { GROUP, LABEL, TAINT } from "../../api/names.ts";
import { aksNodeClassSchema, azureNodeClassSchema, type NodeClass } from "../../api/resources/node-class.ts";
import { disruption, type NodePool } from "../../api/resources/node-pool.ts";
import { SIZE_LABEL } from "../../catalog/sizes.ts";
import { instanceTypesOf } from "../../lifecycle/pools/offerings.ts";
import { allPods, type Facts } from "../../model/facts.ts";
import type { PlanPool } from "../../scheduling/types.ts";
import { anyNodeCapacityType, catalogSizeOf, isLinux } from "../status/node-rows.ts";

/** Burstable and special sizes are cheap for a reason, so they count only where the cluster runs them already. */
export const ORDINARY_FAMILIES = ["D", "E", "F"];
/** Taints that say how a node is doing, or that come with spot, and not what the node is for. */
const PASSING_TAINT = /^node\.(cloudprovider\.)?kubernetes\.io\/|^karpenter\.sh\/|ClusterAutoscaler$/;
const SYSTEM_LABELS = ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];
const CLASS_SPECS = { AKSNodeClass: {}, AzureNodeClass: { bootstrap: { kind: "kubeadm" } } };

/** The control plane and AKS's system pools, which stay whoever scales the rest. */
export const isSystemNode = ({ metadata: { labels = {} } }: Node): boolean =>
  labels["kubernetes.azure.com/mode"] === "system" || SYSTEM_LABELS.some((key) => key in labels);

export function assumedClass({ cluster }: Facts): NodeClass {
  const kind = cluster.aksID ? "AKSNodeClass" : "AzureNodeClass";
  const schema = cluster.aksID ? aksNodeClassSchema : azureNodeClassSchema;
  return schema.parse({
    apiVersion: KINDS[kind].apiVersion,
    kind,
    metadata: { name: "assumed" },
    spec: CLASS_SPECS[kind],
  });
}

/** A pool with the default disruption settings. */
export function assumedPool(name: string, { kind, metadata }: NodeClass, spec = {}, labels = {}): NodePool {
  const nodeClassRef = { group: GROUP.azure, kind, name: metadata.name };
  const template = { metadata: { labels }, spec: { nodeClassRef, requirements: [], expireAfter: "Never", ...spec } };
  return {
    apiVersion: KINDS.NodePool.apiVersion,
    kind: "NodePool",
    metadata: { name },
    spec: { template, disruption: disruption.parse({}) },
  };
}

function selectedKeys(pods: Pod[]): Set<string> {
  const keys = new Set<string>();
  for (const { spec } of pods) {
    for (const key in spec.nodeSelector) keys.add(key);
    const terms = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
    for (const term of terms ?? []) for (const { key } of term.matchExpressions ?? []) keys.add(key);
  }
  return keys;
}

/** One pool for each kind of node: by capacity type, architecture, taints, and the labels that pods ask for. */
export function assumedPools(facts: Facts): PlanPool[] {
  const nodeClass = assumedClass(facts);
  const instanceTypes = instanceTypesOf(facts, nodeClass, {}, { name: undefined, labels: undefined });
  const decided = new Set(
    instanceTypes.flatMap(({ labels, offerings }) => Object.keys({ ...labels, ...offerings[0]?.labels })),
  );
  const asked = selectedKeys(allPods(facts));
  const keys = [...asked].filter((key) => !decided.has(key) && key !== LABEL.hostname).sort();

  const traitsOf = ({ metadata: { labels = {} }, spec }: Pick<Node, "metadata" | "spec">) => ({
    capacityType: anyNodeCapacityType(labels),
    arch: labels[LABEL.arch] ?? "amd64",
    labels: Object.fromEntries(keys.flatMap((key) => (labels[key] === undefined ? [] : [[key, labels[key]]]))),
    taints: (spec.taints ?? [])
      .filter(({ key }) => !PASSING_TAINT.test(key) && !(facts.cluster.aksID && key === TAINT.aksSpot.key))
      .map(({ key, value, effect }) => ({ key, value, effect })),
  });
  const workers = [...facts.nodes.values()].filter((node) => !isSystemNode(node) && isLinux(node));
  const kinds = [...Map.groupBy(workers, (node) => JSON.stringify(traitsOf(node))).values()];

  return (kinds.length > 0 ? kinds : [[]]).map((nodes, index) => {
    const { capacityType, arch, labels, taints } = traitsOf(nodes[0] ?? { metadata: { name: "" }, spec: {} });
    const families = nodes.flatMap((node) => catalogSizeOf(facts, node)?.labels[SIZE_LABEL.family] ?? []);
    const requirements = Object.entries({
      [LABEL.capacityType]: [capacityType],
      [LABEL.arch]: [arch],
      [SIZE_LABEL.family]: [...new Set([...ORDINARY_FAMILIES, ...families])],
    }).map(([key, values]) => ({ key, operator: "In" as const, values }));
    return { pool: assumedPool(`assumed-${index + 1}`, nodeClass, { requirements, taints }, labels), instanceTypes };
  });
}
