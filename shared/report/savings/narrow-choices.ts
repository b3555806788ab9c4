// Pods that a pool's requirements or a missing toleration keep from cheaper nodes.
import type { Pod, Taint } from "../../api/core/kubernetes.ts";
import { capacityTypeOf, LABEL } from "../../api/names.ts";
import { SIZE_LABEL } from "../../catalog/sizes.ts";
import { disruptableNodes, type DisruptableNode } from "../../disruption/candidates/disruptable-nodes.ts";
import { invoiceSavingOf, movablePodsOf, priceOfAll } from "../../disruption/commands/moves.ts";
import { commitmentsWithout } from "../../lifecycle/pools/commitments.ts";
import { podsOn, type Facts, type Workloads } from "../../model/facts.ts";
import { isOwnedBy, isReplica, sizeInCpus } from "../../model/workloads/pods.ts";
import { tolerates } from "../../scheduling/matching/taints.ts";
import type { PlanInput, PlanPool } from "../../scheduling/types.ts";
import { counted, sumOf } from "../../util/figures.ts";
import { memoized } from "../../util/memo.ts";
import type { Steps } from "../../util/steps.ts";
import { ORDINARY_FAMILIES } from "../observe/assumed-pools.ts";
import { planAfresh } from "../observe/what-if.ts";
import { someOf } from "../words.ts";
import { workloadName } from "../spend/shares.ts";
import { consolidated, MOST, type Found } from "./consolidated.ts";

/** As consolidation's default: less than this share of the nodes' price would not be acted on. */
const LEAST_SHARE = 0.05;
const SPOT_TAINT = /spot|preempt/i;

export type Input = Omit<PlanInput, "pods">;

interface Scene {
  facts: Facts;
  workloads: Workloads;
  input: Input;
}

/** What a plan from nothing for these nodes' pods would save. */
function savedAfresh(facts: Facts, input: Input, nodes: DisruptableNode[], pods = movablePodsOf(nodes)): number {
  const names = nodes.map(({ name }) => name);
  const { claims, unschedulable } = planAfresh(
    { ...input, commitments: commitmentsWithout(facts, names) },
    names,
    pods,
  );
  return unschedulable.length > 0
    ? 0
    : invoiceSavingOf(facts, { candidates: nodes, replacements: claims, placements: [] });
}

const isSizeKey = (key: string) => key === LABEL.instanceType || key.includes("/sku-");

/** The pool with any ordinary size. It keeps the architecture in use, since the pods' images rest on it. */
function withAnySize(given: PlanPool, nodes: DisruptableNode[]): PlanPool {
  const { pool } = given;
  const { template } = pool.spec;
  const inUseOr = (key: string, more: string[] = []) => {
    const values = [...new Set([...more, ...nodes.flatMap(({ claim }) => claim.metadata.labels?.[key] ?? [])])];
    return values.length > 0 ? [{ key, operator: "In" as const, values }] : [];
  };
  const requirements = [
    ...template.spec.requirements.filter(({ key }) => !isSizeKey(key)),
    ...inUseOr(SIZE_LABEL.family, ORDINARY_FAMILIES),
    ...inUseOr(LABEL.arch),
  ];
  const spec = { ...pool.spec, template: { ...template, spec: { ...template.spec, requirements } } };
  return { ...given, pool: { ...pool, spec } };
}

function withinPodLimit(nodes: DisruptableNode[]): DisruptableNode[] {
  let pods = 0;
  return nodes.filter(({ movable }) => (pods += movable.length) <= MOST.pods);
}

/**
 * Of what a fresh plan has `saved` with the obstacle lifted, the part that it would not save anyway. It is held to what
 * consolidation would then do, which also weighs evictions, unless the nodes are too many to try.
 */
function* gain(
  { facts, workloads, input }: Scene,
  nodes: DisruptableNode[],
  saved: number,
  lift: () => Partial<Facts>,
): Steps<number> {
  yield;
  const least = LEAST_SHARE * priceOfAll(facts, nodes);
  const gained = saved > least ? saved - Math.max(0, savedAfresh(facts, input, nodes)) : 0;
  if (gained <= least) return 0;
  const lifted = { ...facts, ...lift() };
  const names = new Set(nodes.map(({ name }) => name));
  const same = disruptableNodes(lifted).filter(({ name }) => names.has(name));
  const { perHour, isCutShort } = yield* consolidated(lifted, workloads, same);
  return isCutShort ? gained : Math.min(gained, perHour);
}

export function* poolRequirements(scene: Scene, free: DisruptableNode[]): Steps<Found[]> {
  const { facts, input } = scene;
  const byPool = [...Map.groupBy(free, ({ pool }) => pool.metadata.name)].sort(
    ([, a], [, b]) => priceOfAll(facts, b) - priceOfAll(facts, a),
  );
  const found: Found[] = [];
  for (const [name, all] of byPool.slice(0, MOST.pools)) {
    yield;
    const given = input.pools.find(({ pool }) => pool.metadata.name === name);
    const keys = [...new Set(given?.pool.spec.template.spec.requirements.map(({ key }) => key).filter(isSizeKey))];
    if (!given || keys.length === 0) continue;
    const nodes = withinPodLimit(all);
    const opened = withAnySize(given, nodes);
    const pools = input.pools.map((each) => (each === given ? opened : each));
    const lift = () => ({ pools: new Map(facts.pools).set(name, opened.pool) });
    const perHour = yield* gain(scene, nodes, savedAfresh(facts, { ...input, pools }, nodes), lift);
    const obstacle = `pool ${name}'s requirements on ${someOf(keys)} keep the pods of ${counted(nodes.length, "node")} from cheaper sizes`;
    found.push({ kind: "poolRequirements", nodes: nodes.length, perHour, obstacle });
  }
  return found;
}

/** AKS's own, and those that pools put on spot nodes. */
function spotTaints({ pools }: Input): Taint[] {
  const taints = pools.flatMap(({ pool, instanceTypes }) => [
    ...(pool.spec.template.spec.taints ?? []),
    ...(instanceTypes.flatMap(({ offerings }) => offerings).find(({ capacityType }) => capacityType === "spot")
      ?.taints ?? []),
  ]);
  return [
    ...new Map(
      taints.filter(({ key, value = "" }) => SPOT_TAINT.test(key + value)).map((taint) => [taint.key, taint]),
    ).values(),
  ];
}

/** Only replicas that keep no data are taken to bear being preempted. */
export function* spotTolerations(scene: Scene, free: DisruptableNode[]): Steps<Found[]> {
  const { facts, input } = scene;
  const taints = spotTaints(input);
  const lacksToleration = (pod: Pod) =>
    isReplica(pod) &&
    !isOwnedBy(pod, "StatefulSet") &&
    !pod.spec.volumes?.length &&
    taints.some((taint) => !tolerates(pod.spec.tolerations, taint));
  const nodes = withinPodLimit(
    free.filter(
      ({ claim, movable }) => capacityTypeOf(claim.metadata.labels) !== "spot" && movable.some(lacksToleration),
    ),
  );
  if (nodes.length === 0) return [];
  const added = taints.map(({ key }) => ({ key, operator: "Exists" as const }));
  const tolerant = memoized((spec: Pod["spec"]) => ({ ...spec, tolerations: [...(spec.tolerations ?? []), ...added] }));
  const changed = (pods: Pod[]) =>
    pods.map((pod) => (lacksToleration(pod) ? { ...pod, spec: tolerant(pod.spec) } : pod));
  const lift = () => {
    const changes = nodes.map(({ node }) => [node.metadata.name, changed(podsOn(facts, node))] as const);
    return { podsByNode: new Map([...facts.podsByNode, ...changes]) };
  };
  const perHour = yield* gain(scene, nodes, savedAfresh(facts, input, nodes, changed(movablePodsOf(nodes))), lift);

  const lacking = Map.groupBy(movablePodsOf(nodes).filter(lacksToleration), workloadName);
  const names = [...lacking].sort(([, a], [, b]) => sumOf(b, sizeInCpus) - sumOf(a, sizeInCpus)).map(([name]) => name);
  const obstacle = `${someOf(names)} could run on spot, given a toleration of ${someOf(taints.map(({ key }) => key))}`;
  return [{ kind: "spotTolerations", nodes: nodes.length, perHour, obstacle }];
}
