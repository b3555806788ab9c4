// The planner. `pods/` reads what pods ask for and groups those that are alike, by the label and taint rules in
// `matching/`. `devices/` reads their ResourceClaims. `supply/` holds the nodes that exist and those that could be
// bought. `placer.ts` puts each pod on an existing node, or else settles its topology domains with `topology/`.
// `packing/` then bin-packs those pods onto the cheapest new nodes, or `buyer.ts` buys pod by pod where limits bind.
// `claims.ts` writes the nodes as claims. `reasons/` explains the pods that are left.
import type { Pod } from "../api/core/kubernetes.ts";
import { claimsFor } from "./claims.ts";
import { pack } from "./packing/pack.ts";
import { placerFor, type Placer, type Relaxation } from "./placer.ts";
import { planStateOf, type PlanState } from "./plan-state.ts";
import { groupPods, type Group } from "./pods/groups.ts";
import { leftOutOf } from "./reasons/left-out.ts";
import { reasonFor } from "./reasons/reasons.ts";
import { withAskedOptions } from "./supply/asked-options.ts";
import { podId } from "./supply/existing-node.ts";
import { addedPriceOfPlan } from "./supply/prepaid.ts";
import type { Plan, PlanInput } from "./types.ts";

/** The pods of each group that have no place yet. */
type Waiting = Map<Group, Pod[]>;

/**
 * Decides where pods go and which nodes to buy. Equal input gives an equal plan. What it learns about the input's
 * objects and lists is kept for later calls, so replace them instead of changing them.
 */
export function plan(input: PlanInput): Plan {
  const planned = planOnce(input);
  const { commitments, effort } = input;
  if (!commitments?.balance.left.some(Boolean) || planned.claims.length === 0) return planned;
  if (effort === "quick" && planned.unschedulable.length === 0) return planned;
  // Reserved sizes can use up a limit that other pods need, or leave less room for those of a heavier pool.
  return betterOf(planned, planOnce({ ...input, commitments: undefined }), input);
}

/** The one that places more pods, then the cheaper, then the first. */
function betterOf(first: Plan, other: Plan, { commitments }: PlanInput): Plan {
  const lead =
    other.unschedulable.length - first.unschedulable.length ||
    addedPriceOfPlan(commitments, other) - addedPriceOfPlan(commitments, first);
  return lead < -1e-9 ? other : first;
}

function planOnce(input: PlanInput): Plan {
  if (input.pods.length === 0) return { claims: [], placements: [], unschedulable: [] };
  const { groups, refused } = groupPods(input.pods, input);
  groups.sort(hardestFirst);

  const widened = { ...input, pools: withAskedOptions(input.pools, groups) };
  const result = attempt(widened, groups, "later") ?? planAtLimit(widened, groups);
  return { ...result, unschedulable: [...refused, ...result.unschedulable] };
}

/** Buying pod by pod settles which pods a limit has room for, but wastes money and room. So those are then packed. */
function planAtLimit(input: PlanInput, groups: Group[]): Plan {
  const podByPod = attempt(input, groups, "now")!;
  if (podByPod.claims.length === 0 || podByPod.unschedulable.length === 0 || input.effort === "quick") return podByPod;
  const packed = attempt(input, groups, "later", new Set(podByPod.unschedulable.map(({ pod }) => pod)));
  return packed ? betterOf(podByPod, packed, input) : podByPod;
}

/** Pods with affinity go after those that they may select, and pods with little choice before those with much. */
function hardestFirst({ rules: a, volumes: aVolumes }: Group, { rules: b, volumes: bVolumes }: Group): number {
  const follows = ({ podTerms }: Group["rules"]) => Number(podTerms.some(({ kind }) => kind === "affinity"));
  return (
    follows(a) - follows(b) ||
    b.terms[0]!.length + bVolumes.length - (a.terms[0]!.length + aVolumes.length) ||
    (b.requests.cpu ?? 0) - (a.requests.cpu ?? 0) ||
    (b.requests.memory ?? 0) - (a.requests.memory ?? 0)
  );
}

/**
 * Gives up if a limit keeps out a pod that the places of others were counting on. With `now`, that cannot happen.
 * The `deferred` pods get only what the others leave.
 */
function attempt(
  input: PlanInput,
  groups: Group[],
  buyDependedOn: "now" | "later",
  deferred?: Set<Pod>,
): Plan | undefined {
  const state = planStateOf(input, groups);
  const placer = placerFor(state);
  const waiting: Waiting = deferred
    ? podsWhere(groups, (pod) => !deferred.has(pod))
    : new Map(groups.map((group) => [group, group.pods]));

  pinPlanned(state, placer, waiting);
  // A new node in an empty zone would hold back the pods whose spread has left that zone out.
  let opensZones = true;
  const placeWaiting = (buy: (group: Group) => "now" | "later") => {
    for (const relaxation of relaxationsFor(waiting, state, input)) {
      placer.relaxTo(relaxation);
      placeAll(waiting, (pod, group) => {
        const placed = placer.place(pod, group, buy(group));
        if (placed && relaxation.fewerDomains && mustSpread(group)) opensZones = false;
        return placed;
      });
    }
  };
  placeWaiting((group) => (placer.affectsOthers(group) ? buyDependedOn : "later"));

  const batches = placer.takeBatches();
  const unpacked = batches.length > 0 ? pack(batches, placer.bought, state.supply(), input.effort ?? "full") : [];
  if (unpacked.length > 0 || deferred) {
    const left = new Set(unpacked);
    for (const [group, pods] of podsWhere(groups, (pod) => left.has(pod) || !!deferred?.has(pod))) {
      if (pods.some((pod) => left.has(pod)) && placer.affectsOthers(group)) return undefined;
      waiting.set(group, [...pods, ...(waiting.get(group) ?? [])]);
    }
  }
  // A larger size for a few deferred pods would undo what packing has saved.
  if (deferred) for (const node of placer.bought) node.mayGrow = false;
  // With the limits now spent, a pod may give up a preference, and so fit after all.
  placeWaiting(() => "now");

  const unschedulable = [...waiting].flatMap(([group, pods]) => {
    const ways = state.steps.requiredWaysOf(group);
    const way = ways.slice(0, -1).find((each) => state.options.of(each).length > 0) ?? ways.at(-1)!;
    const follows = group.devices?.follows;
    const reason = (follows ? `${follows}, so it must run on that pod's node; ` : "") + reasonFor(way, state, input);
    return pods.map((pod) => ({ pod, reason }));
  });
  const placements = state.openNodes
    .filter(({ added }) => added.length > 0)
    .map(({ node, added }) => ({ node: node.name, pods: added }));
  if (placer.bought.length === 0) return { claims: [], placements, unschedulable };
  const claims = claimsFor(placer.bought, state, opensZones);
  return { claims, placements, unschedulable, leftOut: leftOutOf(placer.bought, state.supply(), input) };
}

const podsWhere = (groups: Group[], isWanted: (pod: Pod) => boolean): Waiting =>
  new Map(groups.map((group) => [group, group.pods.filter(isWanted)] as const).filter(([, pods]) => pods.length > 0));

const mustSpread = ({ rules }: Group) => rules.podTerms.some(({ kind, required }) => kind === "spread" && required);

/** Ever looser ways to place the pods that still wait, but only those that could change anything. */
function* relaxationsFor(waiting: Waiting, state: PlanState, { daemonSets }: PlanInput): Generator<Relaxation> {
  yield {};
  const fewerDomains = true;
  if ([...waiting.keys()].some(mustSpread)) yield { fewerDomains };
  if (waiting.size > 0 && daemonSets.length > 0) yield { fewerDomains, fewerDaemons: true };
  if (waiting.size === 0 || state.downZones().size === 0) return;
  yield { fewerDomains, downZones: true };
  if (daemonSets.length > 0) yield { fewerDomains, fewerDaemons: true, downZones: true };
}

function pinPlanned({ openNodes }: PlanState, placer: Placer, waiting: Waiting): void {
  const plannedNodeOf = new Map(openNodes.flatMap((node) => node.node.plannedPods.map((uid) => [uid, node] as const)));
  if (plannedNodeOf.size === 0) return;
  const pin = (pod: Pod, group: Group) => {
    const node = plannedNodeOf.get(podId(pod));
    return node !== undefined && placer.pin(pod, group, node);
  };
  placeAll(waiting, pin, () => false);
}

/** One pod's place can open another's, so this goes round until nothing more moves. */
function placeAll(waiting: Waiting, place: (pod: Pod, group: Group) => boolean, failAlike = hasNoOwnVolumes): void {
  for (let moved = true; moved;) {
    moved = false;
    for (const [group, pods] of waiting) {
      const left: Pod[] = [];
      for (const pod of pods) {
        if ((left.length > 0 && failAlike(pod)) || !place(pod, group)) left.push(pod);
      }
      moved ||= left.length < pods.length;
      if (left.length > 0) waiting.set(group, left);
      else waiting.delete(group);
    }
  }
}

/** Pods of one group fail together, unless each brings volumes of its own. */
const hasNoOwnVolumes = ({ spec }: Pod) =>
  !spec.volumes?.some((volume) => volume.persistentVolumeClaim ?? volume.ephemeral ?? volume.azureDisk);
