// Observe mode asks the disruption methods themselves, on facts in which each node has a claim of Joinery's.
import { timestampOf } from "../../api/core/conditions.ts";
import { KINDS } from "../../api/kinds.ts";
import type { Node } from "../../api/core/kubernetes.ts";
import { ANNOTATION, LABEL } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import type { NodePool } from "../../api/resources/node-pool.ts";
import { machineIdOf } from "../../api/resource-id.ts";
import { isStatic } from "../../disruption/candidates/disruptable-nodes.ts";
import { isOurs } from "../../model/claims.ts";
import { perFacts, podsOn, type Facts } from "../../model/facts.ts";
import { machineBehind } from "../../model/kinds/kinds.ts";
import { keyOf } from "../../model/ledger/ledger.ts";
import { isMovable } from "../../model/workloads/pods.ts";
import { createdAtMs } from "../../util/time.ts";
import { nodeRows } from "../status/node-rows.ts";
import type { NodeRow } from "../status/stored.ts";
import { assumedClass, assumedPool, isSystemNode } from "./assumed-pools.ts";

/** Whichever controller launched them. */
const claimedNodes = perFacts((facts) => new Set([...facts.claims.values()].map(({ status }) => status?.nodeName)));

/** Why no pool would ever consolidate the node. It completes "a node ...". */
export function whyUnmanaged(facts: Facts, row: NodeRow): string | undefined {
  const node = facts.nodes.get(row.name);
  if (!node) return "yet to join";
  if (isSystemNode(node)) return "of the control plane or a system pool";
  const pool = facts.pools.get(row.pool ?? "");
  const labels = node.metadata.labels ?? {};
  if (!pool && (LABEL.kaitoWorkspace in labels || LABEL.kaitoRagEngine in labels)) return "of KAITO's";
  if (!pool && (row.claim || claimedNodes(facts).has(row.name))) return "whose NodeClaim is in no pool";
  if (pool && isStatic(pool)) return "of a static pool";
  return row.pricePerHour === undefined ? "of unknown price" : undefined;
}

const NO_MACHINE = { number: 1, family: "", vcpus: 0, imageKey: "", hasToken: false, recordedAtMs: 0 };

/** The pool of the nodes that are in none. It buys nothing. */
export const NO_POOL = "(assumed)";

interface StandIn extends Pick<NodeRow, "size" | "zone" | "capacityType" | "pricePerHour"> {
  node: Node;
  pool: NodePool;
  machineId: string;
}

function claimFor(facts: Facts, { node, pool, machineId, size = "", zone = "", ...offering }: StandIn): NodeClaim {
  const { name } = node.metadata;
  const { capacityType, pricePerHour } = offering;
  const location = node.metadata.labels?.[LABEL.region] ?? facts.cluster.defaults.location;
  const attempt = { ...NO_MACHINE, claim: name, machineId, location, size, zone, capacityType, pricePerHour };
  const labels = { ...node.metadata.labels, [LABEL.nodePool]: pool.metadata.name };
  // Nothing records when pods left, so the last to come stands for the last pod event.
  const eventsMs = [node, ...podsOn(facts, node).filter(isMovable)].map((each) => createdAtMs(each, 0));
  const lastPodEventTime = timestampOf(Math.max(...eventsMs));
  const conditions = ["Registered", "Initialized"].map((type) => ({ type, status: "True" }));
  return {
    apiVersion: KINDS.NodeClaim.apiVersion,
    kind: "NodeClaim",
    metadata: { name, labels, annotations: { [ANNOTATION.attempt]: JSON.stringify(attempt) } },
    spec: pool.spec.template.spec,
    status: { nodeName: name, providerID: name, capacity: node.status?.capacity, lastPodEventTime, conditions },
  } as NodeClaim;
}

export function machinesWithout({ nodesByMachine }: Facts, others: { node: Node }[]): Facts["nodesByMachine"] {
  const names = new Set(others.map(({ node }) => node.metadata.name));
  const left = [...nodesByMachine].map(
    ([key, nodes]) => [key, nodes.filter(({ metadata }) => !names.has(metadata.name))] as const,
  );
  return new Map(left.filter(([, { length }]) => length > 0));
}

/** Each Node gets a claim of its own name, which serves as its provider ID too. */
export function withStandIns(facts: Facts, standIns: StandIn[]): Facts {
  const claims = new Map(facts.claims);
  const nodesByMachine = machinesWithout(facts, standIns);
  for (const standIn of standIns) {
    const { node, machineId } = standIn;
    const { name } = node.metadata;
    const others = nodesByMachine.get(keyOf(machineId)) ?? [];
    claims.set(name, claimFor(facts, standIn));
    nodesByMachine.set(keyOf(machineId), [...others, { ...node, spec: { ...node.spec, providerID: name } }]);
  }
  return { ...facts, claims, nodesByMachine };
}

/** Nodes that are in no pool get one with the default settings. */
export const asIfManaged = perFacts((facts): Facts => {
  const assumed = assumedPool(NO_POOL, assumedClass(facts));
  const standIns = nodeRows(facts).flatMap((row) => {
    if (row.managed || whyUnmanaged(facts, row)) return [];
    const [node, pool] = [facts.nodes.get(row.name)!, facts.pools.get(row.pool ?? "")];
    // A scale set of the Cluster Autoscaler's is not one of the agent pools that Joinery would use up.
    const own = pool && machineBehind(node, facts.cluster);
    const isAlone = own && facts.nodesByMachine.get(keyOf(own))?.length === 1;
    const machineId = isAlone ? own : (machineIdOf(node.spec.providerID) ?? row.name);
    return { ...row, node, pool: pool ?? assumed, machineId };
  });
  const claims = new Map([...facts.claims].filter(([, claim]) => isOurs(claim)));
  return withStandIns({ ...facts, claims, pools: new Map(facts.pools).set(NO_POOL, assumed) }, standIns);
});
