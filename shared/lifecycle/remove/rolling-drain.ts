// When Joinery chooses to drain nodes, their pods leave as in a rolling update, budget or no budget.
import { conditionOf } from "../../api/core/conditions.ts";
import type { Pod } from "../../api/core/kubernetes.ts";
import { ANNOTATION } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { claimsIn, isInitialized, nodeOf } from "../../model/claims.ts";
import { allPods, perFacts, perPods, podsOn, type Facts } from "../../model/facts.ts";
import { isNodeReady } from "../../model/nodes/nodes.ts";
import { deletedAtMs, isDeleting, uidOf } from "../../model/objects.ts";
import { isPaused, resumedAtMs } from "../../model/pause.ts";
import {
  controllerOf,
  gracePeriodMs,
  isMovable,
  isPodReady,
  isProtected,
  isReplica,
  isWorkload,
  readySince,
} from "../../model/workloads/pods.ts";
import { cached, perObject } from "../../util/memo.ts";
import { compareText } from "../../util/text.ts";
import { createdAtMs, durationMs, HOUR, MINUTE, parseTime, SECOND } from "../../util/time.ts";

/** As a Deployment's default. */
const MOST_UNAVAILABLE = 0.25;
/** A pod that is not Ready by then, or in twice its workload's time, is broken, and is not waited for. */
const PATIENCE_MS = 10 * MINUTE;
const LEAST_PATIENCE_MS = 4 * MINUTE;
const LONGEST_ROLL_MS = 2 * HOUR;
/** A pod that seems to have taken longer was Ready before, and failed a probe since. Its real time is lost. */
const LONGEST_START_MS = HOUR;
const ASSUMED_START_MS = 15 * MINUTE;
/** By then a ReplicaSet has made the pod that takes a deleted one's place. */
const SUCCESSION_MS = 5 * SECOND;

const takesTurns = (pod: Pod): boolean => isWorkload(pod) && isReplica(pod);

/** The longest that any of these replicas took to become Ready. */
export const timeToReadyMs = perObject((pods: Pod[]): number => {
  const times = pods
    .filter(takesTurns)
    .map((pod) => (parseTime(readySince(pod)) ?? NaN) - (parseTime(pod.status?.startTime) ?? NaN));
  const known = times.filter((ms) => ms <= LONGEST_START_MS);
  if (known.length === 0 && times.some((ms) => ms > LONGEST_START_MS)) return ASSUMED_START_MS;
  return known.reduce((most, ms) => Math.max(most, ms), 0);
});

export const isServing = (facts: Facts, pod: Pod): boolean =>
  isPodReady(pod) && !isDeleting(pod) && !facts.evictedPods?.has(pod.metadata.uid);

/** How the pods of one controller take turns. */
interface Pace {
  /** How many more of them may be missing now. */
  spare: number;
  /** How long one may take to start. */
  patienceMs: number;
  /** How long all their turns may take. */
  rollMs: number;
}

function workOutPace(facts: Facts, replicas: Pod[]): Pace {
  const startMs = timeToReadyMs(replicas);
  const patienceMs = Math.max(PATIENCE_MS, 2 * startMs);
  const isMissing = (pod: Pod) => {
    const endsAtMs = deletedAtMs(pod);
    if (endsAtMs === undefined)
      return isPodReady(pod) ? !isServing(facts, pod) : facts.nowMs <= createdAtMs(pod, 0) + patienceMs;
    const askedAtMs = endsAtMs - gracePeriodMs(pod);
    return facts.nowMs < (isMovable(pod) ? endsAtMs + patienceMs : askedAtMs + SUCCESSION_MS);
  };
  const count = replicas.filter(isMovable).length;
  const atOnce = Math.max(1, Math.floor(count * MOST_UNAVAILABLE));
  const rollMs = Math.min(LONGEST_ROLL_MS, Math.ceil(count / atOnce) * (1.5 * startMs + MINUTE));
  return { spare: atOnce - replicas.filter(isMissing).length, patienceMs, rollMs };
}

const replicasIn = perPods((facts) => Map.groupBy(allPods(facts), controllerOf));
const pacesIn = perFacts(() => new Map<string | undefined, Pace>());

function paceOf(facts: Facts, pod: Pod): Pace {
  if (!takesTurns(pod)) return { spare: Infinity, patienceMs: 0, rollMs: 0 };
  const controller = controllerOf(pod);
  return cached(pacesIn(facts), controller, () => workOutPace(facts, replicasIn(facts).get(controller) ?? []));
}

export const spareReplicas = (facts: Facts, pod: Pod): number => paceOf(facts, pod).spare;

/** The longest that one of these pods may have to wait for its turn. */
export const longestWaitMs = (facts: Facts, pods: Pod[]): number =>
  Math.max(0, ...pods.map((pod) => paceOf(facts, pod).rollMs));

/** As opposed to a claim that goes for its health, or at someone's word. */
const goesByChoice = ({ nowMs }: Facts, claim: NodeClaim): boolean =>
  createdAtMs(claim, nowMs) + durationMs(claim.spec.expireAfter) <= nowMs || !!conditionOf(claim, "DisruptionReason");

export const drainedByChoice = perFacts((facts) =>
  claimsIn(facts, "terminating").flatMap((claim) => (goesByChoice(facts, claim) && nodeOf(facts, claim)) || []),
);

/** The nodes whose drains a pause halts. One with a deadline goes on, or its pods would be forced out all at once. */
export const haltedNodes = perFacts((facts) => {
  const pausedAtMs = parseTime(facts.cluster.pausedAt) ?? 0;
  const halted = (isPaused(facts) ? claimsIn(facts, "terminating") : [])
    .filter((claim) => goesByChoice(facts, claim))
    // Nothing expires in a pause, so an old claim that was deleted since then goes at someone's word.
    .filter((claim) => deletedAtMs(claim)! <= pausedAtMs || conditionOf(claim, "DisruptionReason"))
    .filter(
      ({ spec, metadata }) => !spec.terminationGracePeriod && !metadata.annotations?.[ANNOTATION.terminationTimestamp],
    )
    .flatMap((claim) => nodeOf(facts, claim) ?? []);
  return new Set(halted.filter((node) => isNodeReady(node) && !isDeleting(node)));
});

/** The pods of a deleted claim that still take turns. */
function rollingPodsOf(facts: Facts, claim: NodeClaim): Pod[] {
  const { nowMs } = facts;
  const lifeMs = durationMs(claim.spec.expireAfter);
  if (!goesByChoice(facts, claim)) return [];
  const leastMs = Math.min(PATIENCE_MS, Math.max(LEAST_PATIENCE_MS, lifeMs));
  return podsOn(facts, nodeOf(facts, claim))
    .filter((pod) => {
      if (!takesTurns(pod) || isDeleting(pod) || isProtected(pod, nowMs)) return false;
      const { rollMs, patienceMs } = paceOf(facts, pod);
      if (nowMs >= Math.max(deletedAtMs(claim)!, resumedAtMs(facts)) + Math.max(leastMs, rollMs)) return false;
      // Where nodes live so briefly, a pod that was moved while it starts might never finish starting.
      return isPodReady(pod) ? isServing(facts, pod) : lifeMs < patienceMs && nowMs < createdAtMs(pod, 0) + patienceMs;
    })
    .sort((a, b) => compareText(a.metadata.name, b.metadata.name));
}

/** The pods that take turns, in their order. */
export const rollingPods = perFacts(
  (facts) =>
    new Set(
      claimsIn(facts, "terminating")
        .sort((a, b) => deletedAtMs(a)! - deletedAtMs(b)! || compareText(a.metadata.name, b.metadata.name))
        .flatMap((claim) => rollingPodsOf(facts, claim)),
    ),
);

/** Those that must wait: for their new node, or for the replicas that went before them. */
export const awaitingTurn = perFacts((facts) => {
  const pods = [...rollingPods(facts)];
  if (pods.length === 0) return new Set<Pod>();

  const homeless = new Set(
    Object.entries(facts.ledger.nominations).flatMap(([name, nomination]) => {
      const claim = facts.claims.get(name);
      return claim && !isInitialized(claim) && !isDeleting(claim) ? nomination.pods : [];
    }),
  );
  const housed = pods.filter((pod) => isPodReady(pod) && !homeless.has(uidOf(pod)));
  const going = new Set(
    [...Map.groupBy(housed, controllerOf).values()].flatMap((replicas) =>
      replicas.slice(0, Math.max(0, spareReplicas(facts, replicas[0]!))),
    ),
  );
  return new Set(pods.filter((pod) => !going.has(pod)));
});

/** Whether each of these pods' workloads could spare one now, once those that are ahead of them have gone. */
export function isTurnOf(facts: Facts, pods: Pod[], ahead: Pod[]): boolean {
  const going = Map.groupBy([...rollingPods(facts), ...ahead].filter(isPodReady), controllerOf);
  return pods
    .filter(isPodReady)
    .every((pod) => spareReplicas(facts, pod) > (going.get(controllerOf(pod))?.length ?? 0));
}
