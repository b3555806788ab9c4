// What the pods that run now would cost on nodes of Joinery's choosing.
import type { Pod } from "../../api/kubernetes.ts";
import { listPrice } from "../../lifecycle/pools/offerings.ts";
import { classOfPool } from "../../model/claims.ts";
import { podsOn, type Facts, type Workloads } from "../../model/facts.ts";
import { AGENT_POOL, MAX_AGENT_POOLS } from "../../model/kinds/agent-pool.ts";
import { launchTemplateOf } from "../../model/kinds/kinds.ts";
import { isMovable, podName } from "../../model/pods.ts";
import { plan } from "../../scheduling/plan.ts";
import { poolLimits } from "../../scheduling/supply/limits.ts";
import type { Plan, PlanInput } from "../../scheduling/types.ts";
import { sumOf } from "../../util/figures.ts";
import type { Estimate, NodeRow } from "../status/stored.ts";
import { counted, sentence, sumOfPrices } from "../words.ts";
import { assumedClass } from "./assumed-pools.ts";
import { observeNodes } from "./fixed-nodes.ts";
import { assumesPools, inputFor } from "./what-if.ts";

/** Each round leaves more nodes as they are. After these, all are. */
const MOST_ROUNDS = 4;
const NO_PLAN: Plan = { claims: [], placements: [], unschedulable: [] };

const movablePods = (facts: Facts, row: NodeRow) => podsOn(facts, facts.nodes.get(row.name)).filter(isMovable);

/** Plans from nothing for these nodes' pods. The other nodes take none of them, so the estimate errs high. */
export function planAfresh(input: Omit<PlanInput, "pods">, nodes: string[], pods: Pod[]): Plan {
  const replaced = new Set(nodes);
  return plan({
    ...input,
    pods,
    nodes: input.nodes.filter(({ name }) => !replaced.has(name)).map((node) => ({ ...node, closed: true })),
    limits: input.pools.flatMap(({ pool }) => poolLimits(pool, {})),
  });
}

const replace = (facts: Facts, input: Omit<PlanInput, "pods">, rows: NodeRow[]): Plan =>
  planAfresh(
    input,
    rows.map(({ claim, name }) => claim ?? name),
    rows.flatMap((row) => movablePods(facts, row)),
  );

export function estimateCost(facts: Facts, workloads: Workloads): Estimate {
  const input = inputFor(facts, workloads);
  const nodes = observeNodes(facts, workloads).nodes.filter(({ row }) => facts.nodes.has(row.name));
  const rows = nodes.map(({ row }) => row);
  const byKind = Map.groupBy(nodes, ({ fixedAs }) => fixedAs);
  const replaceable = byKind.get(undefined)?.map(({ row }) => row) ?? [];

  let [replaced, planned] = [replaceable, replace(facts, input, replaceable)];
  const [example] = planned.unschedulable;
  for (let round = 1; planned.unschedulable.length > 0; round++) {
    const needed = new Set(planned.unschedulable.map(({ pod }) => pod.spec.nodeName));
    replaced = round < MOST_ROUNDS ? replaced.filter(({ name }) => !needed.has(name)) : [];
    planned = replaced.length > 0 ? replace(facts, input, replaced) : NO_PLAN;
  }

  const bought = planned.claims.map(({ pool, instanceType, offering }) => ({
    pool: pool.metadata.name,
    size: instanceType.name,
    capacityType: offering.capacityType,
    pricePerHour: listPrice(instanceType, offering),
  }));
  const gone = new Set(replaced);
  const after = [...rows.filter((row) => !gone.has(row)), ...bought];
  const alike = Map.groupBy(bought, ({ pool, size, capacityType }) => `${pool} ${size} ${capacityType}`);
  const assumed = assumedClass(facts);
  const onAgentPools = planned.claims.filter(
    ({ pool }) => launchTemplateOf(classOfPool(facts, pool) ?? assumed, facts.cluster).kind === AGENT_POOL,
  );

  const fixed = [...byKind].flatMap(([kind, { length }]) => (kind ? `${counted(length, "node")} ${kind}` : []));
  const stuck = replaceable.length - replaced.length;
  const notes = [
    "Both sides are VM list prices, without disks or discounts. The plan packs from nothing, which a live cluster only approaches.",
    assumesPools(facts) &&
      "There is no NodePool, so pools were assumed: like the present nodes in capacity type, architecture, taints and labels, with sizes of families D, E and F and of those in use.",
    fixed.length > 0 && `Left as they are: ${fixed.join("; ")}.`,
    example &&
      sentence(
        `Left as they are: ${counted(stuck, "node")} with a pod that no pool can take, such as ${podName(example.pod)}: ${example.reason}`,
      ),
    onAgentPools.length > MAX_AGENT_POOLS &&
      `An AKSNodeClass takes an agent pool for each node, and AKS allows ${MAX_AGENT_POOLS}. This many nodes need --aks-nodes machines.`,
  ];
  return {
    atMs: facts.nowMs,
    pods: sumOf(rows, (row) => movablePods(facts, row).length),
    present: { nodes: rows.length, pricePerHour: sumOfPrices(rows) },
    joinery: { nodes: after.length, pricePerHour: sumOfPrices(after) },
    sizes: [...alike.values()]
      .map((group) => ({ ...group[0]!, nodes: group.length, pricePerHour: sumOfPrices(group) }))
      .sort((a, b) => b.pricePerHour - a.pricePerHour),
    notes: notes.filter((note) => typeof note === "string"),
  };
}
