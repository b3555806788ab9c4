// What could still be saved, and what stands in the way. Each figure is a plan made with one obstacle lifted.
import type { Pod, Taint } from "../../api/kubernetes.ts";
import { ANNOTATION, capacityTypeOf, LABEL } from "../../api/names.ts";
import { SIZE_LABEL } from "../../catalog/sizes.ts";
import { reservedShareOf } from "../../commitments/commitment.ts";
import { closedBudgetBlocker, contentsBlocker } from "../../disruption/candidates/blockers.ts";
import { disruptableNodes, type DisruptableNode } from "../../disruption/candidates/disruptable-nodes.ts";
import {
  invoiceSavingOf,
  isRefusal,
  movablePodsOf,
  priceOfAll,
  uidsByNode,
  type Move,
} from "../../disruption/commands/moves.ts";
import { without } from "../../disruption/commands/trial-cluster.ts";
import { consolidationOf, mostWastefulFirst, wasteOn } from "../../disruption/consolidation/consolidate.ts";
import { consolidationTrial } from "../../disruption/methods/underutilized.ts";
import { whyNoMethod } from "../../disruption/why-kept.ts";
import { commitmentsWithout } from "../../lifecycle/pools/commitments.ts";
import { reserveRoom } from "../../lifecycle/provision/plan-nodes.ts";
import { presentCover, sizeIn } from "../../model/commitments.ts";
import { podsOn, type Facts, type Workloads } from "../../model/facts.ts";
import { protectionOf } from "../../model/node-protection.ts";
import { fullName } from "../../model/objects.ts";
import {
  budgetRefusal,
  budgetsOver,
  isNeverEvictable,
  isOwnedBy,
  isReplica,
  protectedUntil,
  sizeInCpus,
} from "../../model/pods.ts";
import { tolerates } from "../../scheduling/matching/taints.ts";
import type { PlanInput, PlanPool } from "../../scheduling/types.ts";
import { counted, dollars, figure, HOURS_PER_MONTH, sumOf } from "../../util/figures.ts";
import { memoized } from "../../util/memo.ts";
import type { Saving } from "../answers.ts";
import { ORDINARY_FAMILIES } from "../observe/assumed-pools.ts";
import { planAfresh } from "../observe/what-if.ts";
import { methodToRemove, observeNodes, opensThisWeek } from "../observe/fixed-nodes.ts";
import { inputFor } from "../observe/what-if.ts";
import { someOf } from "../words.ts";
import { workloadName } from "./shares.ts";

/** The answer must come in seconds, so a large cluster's savings are those of its most wasteful nodes. */
const MOST = { obstacles: 20, nodesInMove: 30, work: 150_000, pods: 2000, pools: 8 };
/** As consolidation's default: less than this share of the nodes' price would not be acted on. */
const LEAST_SHARE = 0.05;
const SPOT_TAINT = /spot|preempt/i;

interface Obstacle {
  kind: Saving["kind"];
  /** It completes "held by ...". */
  words: string;
}

interface Found extends Omit<Saving, "dollarsPerMonth"> {
  perHour: number;
}

/** All that keeps a node for good. Undefined if one of them is not the user's to lift. */
function obstaclesOn(facts: Facts, { budgets }: Workloads, candidate: DisruptableNode): Obstacle[] | undefined {
  const method = methodToRemove(candidate);
  const pool = `pool ${candidate.pool.metadata.name}`;
  const unprotected = {
    ...candidate,
    annotated: [],
    irreplaceable: [],
    node: { ...candidate.node, metadata: { name: candidate.node.metadata.name } },
  };
  if (candidate.irreplaceable.length > 0 || contentsBlocker(facts, unprotected, method)) return undefined;

  const obstacles: Obstacle[] = [];
  const add = (kind: Obstacle["kind"], words: string) => obstacles.push({ kind, words });
  const { reason } = method.appliesTo(facts, candidate) ? { reason: "" } : whyNoMethod(facts, candidate);
  if (reason === "ConsolidationOff") add("poolSettings", `${pool}'s consolidateAfter: Never`);
  if (reason === "NotEmpty") add("poolSettings", `${pool}'s consolidationPolicy: WhenEmpty`);
  if (closedBudgetBlocker(facts, candidate, method) && !opensThisWeek(facts)(candidate.pool)(method))
    add("budget", `${pool}'s disruption budget`);
  const key = protectionOf(candidate.node);
  if (key) add("doNotDisrupt", `the Node annotation ${key}`);
  for (const pod of candidate.annotated) {
    const annotation = pod.metadata.annotations?.[ANNOTATION.doNotDisrupt] ? "do-not-disrupt" : "safe-to-evict";
    if (protectedUntil(pod) === Infinity) add("doNotDisrupt", `${workloadName(pod)}'s ${annotation} annotation`);
  }
  // A budget that is used up for the moment, as in a rollout, holds nothing for a month.
  for (const pod of candidate.movable.filter((each) => budgetRefusal(each, budgets) && isNeverEvictable(each, budgets)))
    for (const budget of budgetsOver(pod, budgets)) add("budget", `${fullName(budget)}'s disruption budget`);
  return [...new Map(obstacles.map((each) => [each.words, each])).values()].sort((a, b) =>
    a.words < b.words ? -1 : 1,
  );
}

/** What consolidation itself would do with these nodes: each move planned, priced and rehearsed on top of the last. */
function consolidated(facts: Facts, workloads: Workloads, held: DisruptableNode[]): { nodes: number; perHour: number } {
  const empty = held.filter(({ isEmpty }) => isEmpty);
  const all: Move = { candidates: [...empty], replacements: [], placements: [] };
  const trial = consolidationTrial(facts, workloads);
  trial.nodes = without(trial.nodes, empty);
  let left = mostWastefulFirst(
    facts,
    held.filter(({ isEmpty }) => !isEmpty),
  );
  for (let size = MOST.nodesInMove; left.length > 0 && trial.work < MOST.work;) {
    const some = left.slice(0, size);
    const move = consolidationOf(trial, some);
    if (isRefusal(move)) {
      if (some.length === 1) left = left.slice(1);
      size = some.length > 4 ? Math.ceil(some.length / 2) : Math.max(1, some.length - 1);
      continue;
    }
    all.candidates.push(...some);
    all.replacements.push(...move.replacements);
    const filled = uidsByNode(move.placements);
    trial.nodes = reserveRoom(
      without(trial.nodes, some),
      filled,
      move.placements.flatMap(({ pods }) => pods),
    );
    left = left.slice(some.length).filter(({ name }) => !Object.hasOwn(filled, name));
  }
  // As one, since the moves may count on the same commitment.
  return { nodes: all.candidates.length, perHour: invoiceSavingOf(facts, all) };
}

function heldNodes(
  facts: Facts,
  workloads: Workloads,
  held: { candidate: DisruptableNode; obstacles: Obstacle[] }[],
): Found[] {
  // Lifting one of a node's two obstacles saves nothing, so nodes are grouped by all of theirs.
  const groups = [...Map.groupBy(held, ({ obstacles }) => obstacles.map(({ words }) => words).join()).values()]
    .map((group) => ({ obstacles: group[0]!.obstacles, nodes: group.map(({ candidate }) => candidate) }))
    .sort((a, b) => sumOf(b.nodes, (node) => wasteOn(facts, node)) - sumOf(a.nodes, (node) => wasteOn(facts, node)));
  return groups.slice(0, MOST.obstacles).map(({ obstacles, nodes: candidates }) => {
    const { nodes, perHour } = consolidated(facts, workloads, candidates);
    const words =
      obstacles.length === 2
        ? obstacles.map(({ words }) => words).join(" and ")
        : someOf(obstacles.map(({ words }) => words));
    return {
      kind: obstacles[0]!.kind,
      nodes,
      perHour,
      obstacle: `${counted(nodes, "node")} ${nodes === 1 ? "is" : "are"} held by ${words}`,
    };
  });
}

type Input = Omit<PlanInput, "pods">;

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
 * consolidation would then do, which also weighs evictions.
 */
function gain(
  { facts, workloads, input }: Scene,
  nodes: DisruptableNode[],
  saved: number,
  lift: () => Partial<Facts>,
): number {
  const least = LEAST_SHARE * priceOfAll(facts, nodes);
  const gained = saved > least ? saved - Math.max(0, savedAfresh(facts, input, nodes)) : 0;
  if (gained <= least) return 0;
  const lifted = { ...facts, ...lift() };
  const names = new Set(nodes.map(({ name }) => name));
  const same = disruptableNodes(lifted).filter(({ name }) => names.has(name));
  return Math.min(gained, consolidated(lifted, workloads, same).perHour);
}

function poolRequirements(scene: Scene, free: DisruptableNode[]): Found[] {
  const { facts, input } = scene;
  const byPool = [...Map.groupBy(free, ({ pool }) => pool.metadata.name)].sort(
    ([, a], [, b]) => priceOfAll(facts, b) - priceOfAll(facts, a),
  );
  return byPool.slice(0, MOST.pools).flatMap(([name, all]) => {
    const given = input.pools.find(({ pool }) => pool.metadata.name === name);
    const keys = [...new Set(given?.pool.spec.template.spec.requirements.map(({ key }) => key).filter(isSizeKey))];
    if (!given || keys.length === 0) return [];
    const nodes = withinPodLimit(all);
    const opened = withAnySize(given, nodes);
    const pools = input.pools.map((each) => (each === given ? opened : each));
    const lift = () => ({ pools: new Map(facts.pools).set(name, opened.pool) });
    const perHour = gain(scene, nodes, savedAfresh(facts, { ...input, pools }, nodes), lift);
    const obstacle = `pool ${name}'s requirements on ${someOf(keys)} keep the pods of ${counted(nodes.length, "node")} from cheaper sizes`;
    return { kind: "poolRequirements" as const, nodes: nodes.length, perHour, obstacle };
  });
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
function spotTolerations(scene: Scene, free: DisruptableNode[]): Found[] {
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
  const perHour = gain(scene, nodes, savedAfresh(facts, input, nodes, changed(movablePodsOf(nodes))), lift);

  const lacking = Map.groupBy(movablePodsOf(nodes).filter(lacksToleration), workloadName);
  const names = [...lacking].sort(([, a], [, b]) => sumOf(b, sizeInCpus) - sumOf(a, sizeInCpus)).map(([name]) => name);
  const obstacle = `${someOf(names)} could run on spot, given a toleration of ${someOf(taints.map(({ key }) => key))}`;
  return [{ kind: "spotTolerations", nodes: nodes.length, perHour, obstacle }];
}

/** They are the whole fleet's, and are valued at what they cost. */
function unusedCommitments(facts: Facts): Found[] {
  return presentCover(facts).unused.map(({ commitment, amount }): Found => {
    const common = { kind: "unusedCommitment", nodes: 0 } as const;
    if (commitment.kind === "savingsPlan")
      return {
        ...common,
        perHour: amount,
        obstacle: `${dollars(amount)} an hour of savings plan ${commitment.name} is unused`,
      };
    const { name, size, location, quantity } = commitment;
    const perHour = amount * (sizeIn(facts, location, size)?.prices["on-demand"] ?? 0) * reservedShareOf(commitment);
    const noun = commitment.capacityReservation ? "capacity reservation" : "reservation";
    return {
      ...common,
      perHour,
      obstacle: `${noun} ${name} has ${figure(amount, 1)} of its ${quantity} ${size} unused`,
    };
  });
}

/** After commitments and overlays. */
export function savingsIn(given: Facts, workloads: Workloads): Saving[] {
  const { managed: facts, nodes } = observeNodes(given, workloads);
  const judged = nodes.flatMap(({ candidate }) => {
    const obstacles = candidate && obstaclesOn(facts, workloads, candidate);
    return obstacles ? { candidate, obstacles } : [];
  });
  const free = judged.flatMap(({ candidate, obstacles }) =>
    obstacles.length === 0 && !candidate.isEmpty && candidate.room.length === 0 ? candidate : [],
  );
  const input: Input = { ...inputFor(given, workloads), effort: "quick" };
  const found = [
    ...heldNodes(
      facts,
      workloads,
      judged.filter(({ obstacles }) => obstacles.length > 0),
    ),
    ...poolRequirements({ facts, workloads, input }, free),
    ...spotTolerations({ facts, workloads, input }, free),
    ...unusedCommitments(given),
  ];
  return found
    .map(({ perHour, ...rest }) => ({ ...rest, dollarsPerMonth: perHour * HOURS_PER_MONTH }))
    .filter(({ dollarsPerMonth }) => dollarsPerMonth >= 1);
}
