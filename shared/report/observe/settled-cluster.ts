// The facts on which an estimate consolidates: every timer has run out, the load is steady, and a move takes no time.
import { KINDS } from "../../api/kinds.ts";
import type { Node, Pod } from "../../api/core/kubernetes.ts";
import { LABEL } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import type { NodePool } from "../../api/resources/node-pool.ts";
import { formatResources } from "../../api/core/quantity.ts";
import type { DisruptableNode } from "../../disruption/candidates/disruptable-nodes.ts";
import { listPrice } from "../../lifecycle/pools/offerings.ts";
import { steadyLoads } from "../../lifecycle/pools/trend.ts";
import { classOfPool } from "../../model/claims.ts";
import { classKey, type Facts, type Workloads } from "../../model/facts.ts";
import { launchTemplateOf } from "../../model/kinds/kinds.ts";
import { emptyLedger } from "../../model/ledger/ledger.ts";
import { byName } from "../../model/objects.ts";
import { isVirtual } from "../../model/room/room.ts";
import type { Daemon } from "../../scheduling/pods/daemons.ts";
import type { ExistingNode } from "../../scheduling/supply/existing-node.ts";
import type { Plan, PlannedClaim } from "../../scheduling/types.ts";
import { durationMs } from "../../util/time.ts";
import { machinesWithout, withStandIns } from "./as-if-managed.ts";
import { assumedClass, assumedPools } from "./assumed-pools.ts";
import { withRoomMoved, withRoomPlaced } from "./settled-room.ts";
import { assumesPools } from "./what-if.ts";

function withoutWaits(pool: NodePool): NodePool {
  const { consolidateAfter, budgets } = pool.spec.disruption;
  const disruption = {
    ...pool.spec.disruption,
    consolidateAfter: durationMs(consolidateAfter) === Infinity ? consolidateAfter : "0s",
    budgets: budgets.filter(({ schedule }) => schedule === undefined),
  };
  return { ...pool, spec: { ...pool.spec, disruption } };
}

/** `managed` is `observed` with a claim for each node. Quota is left out, since it is read only at times. */
export function settledCluster(observed: Facts, managed: Facts, workloads: Workloads): Facts {
  const nodeClass = assumedClass(observed);
  const assumed = assumesPools(observed) ? assumedPools(observed).map(({ pool }) => pool) : [];
  const { commands, proposals, nominations, backoffs } = emptyLedger();
  const facts: Facts = {
    ...managed,
    ledger: { ...managed.ledger, commands, proposals, nominations, backoffs, lastMoves: {} },
    pools: byName([...managed.pools.values(), ...assumed].map(withoutWaits)),
    classes: new Map(managed.classes).set(classKey({ ...nodeClass, ...nodeClass.metadata }), nodeClass),
    assumedClasses: new Set(managed.assumedClasses).add(nodeClass),
    regions: new Map([...managed.regions].map(([key, region]) => [key, { ...region, quota: undefined }])),
    pendingPods: [],
  };
  return steady(withRoomPlaced(facts, workloads));
}

const steady = (facts: Facts): Facts => ({ ...facts, ledger: { ...facts.ledger, loads: steadyLoads(facts) } });

/** `node` is a claim's name where there is one. */
function withPods(facts: Facts, arrivals: Plan["placements"]): Facts {
  const podsByNode = new Map(facts.podsByNode);
  for (const { node, pods } of arrivals) {
    const name = facts.claims.get(node)?.status?.nodeName ?? node;
    podsByNode.set(name, [...(podsByNode.get(name) ?? []), ...pods.filter((pod) => !isVirtual(pod))]);
  }
  return withRoomMoved({ ...facts, podsByNode }, arrivals);
}

export function withoutNodes(facts: Facts, going: DisruptableNode[]): Facts {
  const [claims, nodes, podsByNode] = [new Map(facts.claims), new Map(facts.nodes), new Map(facts.podsByNode)];
  for (const { name, node } of going) {
    claims.delete(name);
    nodes.delete(node.metadata.name);
    podsByNode.delete(node.metadata.name);
  }
  return steady({ ...facts, claims, nodes, podsByNode, nodesByMachine: machinesWithout(facts, going) });
}

/** A node that a move buys, and what a rehearsal of the move has put on it. */
export interface Purchase {
  name: string;
  planned: PlannedClaim;
  landing: ExistingNode;
}

function nodeFor({ name, planned, landing }: Purchase): Node {
  const { capacity, allocatable } = planned.instanceType;
  return {
    apiVersion: KINDS.Node.apiVersion,
    kind: "Node",
    metadata: { name, labels: { ...landing.labels, [LABEL.hostname]: name } },
    spec: { taints: landing.taints },
    status: {
      capacity: formatResources(capacity),
      allocatable: formatResources(allocatable),
      conditions: [{ type: "Ready", status: "True" }],
    },
  };
}

function daemonPod({ id, pod, daemonSet, requests }: Daemon, nodeName: string): Pod {
  const { apiVersion, kind, metadata } = daemonSet;
  const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: id, controller: true }];
  return {
    ...pod,
    metadata: { ...pod.metadata, uid: `${id}/${nodeName}`, ownerReferences },
    spec: { nodeName, containers: [{ name: metadata.name, resources: { requests: formatResources(requests) } }] },
  };
}

/** The facts with these nodes at work, and with the pods that the others gain. */
export function afterLanding(facts: Facts, purchases: Purchase[], others: ExistingNode[]): Facts {
  const standIns = purchases.map((purchase) => {
    const { pool, instanceType, offering } = purchase.planned;
    const claim = { metadata: { name: purchase.name, uid: purchase.name } } as NodeClaim;
    return {
      ...offering,
      node: nodeFor(purchase),
      pool,
      machineId: launchTemplateOf(classOfPool(facts, pool)!, facts.cluster).machineId(facts, claim, 1),
      size: instanceType.name,
      pricePerHour: listPrice(instanceType, offering),
    };
  });
  const nodes = new Map([...facts.nodes, ...byName(standIns.map(({ node }) => node))]);
  return withPods(withStandIns({ ...facts, nodes }, standIns), [
    ...purchases.map(({ name, landing: { daemons, added } }) => ({
      node: name,
      pods: [...daemons.map((daemon) => daemonPod(daemon, name)), ...added],
    })),
    ...others.flatMap(({ node, added }) => (added.length > 0 ? { node: node.name, pods: added } : [])),
  ]);
}
