import { conditionOf, isTrue } from "../api/core/conditions.ts";
import { isClassKind } from "../api/kinds.ts";
import type { Node } from "../api/core/kubernetes.ts";
import { ANNOTATION, GROUP, LABEL } from "../api/names.ts";
import type { NodeClaim } from "../api/resources/node-claim.ts";
import type { NodeClass } from "../api/resources/node-class.ts";
import type { NodePool } from "../api/resources/node-pool.ts";
import { sameId } from "../api/resource-id.ts";
import { cached, perObject, perParts } from "../util/memo.ts";
import { parseTime } from "../util/time.ts";
import { inform, note, warn, type Effect } from "./effects.ts";
import { classKey, perClaims, type Facts } from "./facts.ts";
import { isKaito, kaitoNodeClass } from "./kaito.ts";
import { attemptSchema, keyOf, type Attempt, type Launch, type Removal } from "./ledger/ledger.ts";
import { isDeleting, uidOf } from "./objects.ts";

/** What a pass asks about each claim dozens of times, behind one look-up. */
const summaryOf = perObject((claim: NodeClaim) => {
  const [registered, initialized] = [isTrue(claim, "Registered"), isTrue(claim, "Initialized")];
  const ofNode = registered ? (initialized ? "initialized" : "registered") : undefined;
  const phase: Phase | undefined = isDeleting(claim) ? "terminating" : ofNode;
  const named = parseAttempt(claim.metadata.annotations?.[ANNOTATION.attempt]);
  // A copy of a claim under another name carries the annotation, but has no machine.
  const attempt = named?.claim === claim.metadata.name ? named : undefined;
  return { registered, initialized, phase, attempt, key: attempt && keyOf(attempt.machineId) };
});

export const isRegistered = (claim: NodeClaim): boolean => summaryOf(claim).registered;
export const isInitialized = (claim: NodeClaim): boolean => summaryOf(claim).initialized;

/** When a claim's condition last turned. One that cannot be read counts as new. */
export const turnedAtMs = (facts: Facts, claim: NodeClaim, type: string): number =>
  parseTime(conditionOf(claim, type)?.lastTransitionTime) ?? facts.nowMs;

export const isOurClassRef = (ref: { group: string; kind: string }): boolean =>
  ref.group === GROUP.azure && isClassKind(ref.kind);

/** Claims of another provider are left alone, and so are those that another controller launched, until adopted. */
export function isOurs(claim: NodeClaim): boolean {
  if (!isOurClassRef(claim.spec.nodeClassRef) && !isKaito(claim)) return false;
  return !claim.status?.providerID || annotatedAttempt(claim) !== undefined;
}

const oursAmong = perObject((claims: Facts["claims"]) => [...claims.values()].filter(isOurs));
export const ourClaims = (facts: Facts): NodeClaim[] => [...oursAmong(facts.claims)];

export const ourPools = (facts: Facts): NodePool[] =>
  [...facts.pools.values()].filter((pool) => isOurClassRef(pool.spec.template.spec.nodeClassRef));

export const poolNameOf = (claim: NodeClaim): string | undefined => claim.metadata.labels?.[LABEL.nodePool];

export const poolOf = (facts: Facts, claim: NodeClaim): NodePool | undefined =>
  facts.pools.get(poolNameOf(claim) ?? "");

/** A claim of KAITO's own making, as opposed to one from a pool that KAITO wrote. */
export const isStandaloneKaito = (facts: Facts, claim: NodeClaim): boolean => isKaito(claim) && !poolOf(facts, claim);

export const classOfPool = (facts: Facts, pool: NodePool): NodeClass | undefined =>
  facts.classes.get(classKey(pool.spec.template.spec.nodeClassRef));

export function classOf(facts: Facts, claim: NodeClaim): NodeClass | undefined {
  return isStandaloneKaito(facts, claim) ? kaitoNodeClass(claim) : facts.classes.get(classKey(claim.spec.nodeClassRef));
}

/** The attempt that the claim itself names. The cluster is not trusted: tags decide what may be deleted. */
export const annotatedAttempt = (claim: NodeClaim): Attempt | undefined => summaryOf(claim).attempt;

export function parseAttempt(text: string | undefined): Attempt | undefined {
  try {
    return text === undefined ? undefined : attemptSchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

/** The ledger's record of a claim's launch. It speaks for the claim only until the Node has registered. */
export const openLaunchOf = (facts: Facts, claim: NodeClaim): Launch | undefined =>
  isRegistered(claim) ? undefined : facts.ledger.launches[uidOf(claim)];

/** The one attempt whose machine may serve this claim. Any other machine with its UID is a stray. */
export function attemptOf(facts: Facts, claim: NodeClaim): Attempt | undefined {
  const { registered, attempt } = summaryOf(claim);
  const launch = registered ? undefined : facts.ledger.launches[uidOf(claim)];
  return launch ? launch.current?.attempt : attempt;
}

export const ourAttempts = perClaims((facts): readonly Attempt[] =>
  oursAmong(facts.claims).flatMap((claim) => attemptOf(facts, claim) ?? []),
);

/** The key of the machine of the claim's attempt. */
function machineKeyOf(facts: Facts, claim: NodeClaim): string | undefined {
  const { registered, key } = summaryOf(claim);
  if (registered) return key;
  const attempt = attemptOf(facts, claim);
  return attempt && keyOf(attempt.machineId);
}

/** When Joinery asked for the claim's machine. 0 for one that it did not make. */
export function launchedAtMs(facts: Facts, claim: NodeClaim): number {
  const attempt = attemptOf(facts, claim);
  return attempt && attempt.imageKey !== "adopted" ? attempt.recordedAtMs : 0;
}

/**
 * Where a claim is in its life.
 * - `pending`: it has no machine, and waits for its next attempt.
 * - `launching`: Azure has been asked for a machine, whose Node has yet to register.
 * - `failed`: there will be no more attempts, and the claim is about to be deleted.
 * - `registered`: its Node has joined, but is not ready for its pods.
 * - `initialized`: its Node is at work.
 * - `terminating`: it has been deleted, and stays until its machine is gone.
 */
export type Phase = "pending" | "launching" | "failed" | "registered" | "initialized" | "terminating";

function phaseOf(facts: Facts, claim: NodeClaim): Phase {
  const { phase } = summaryOf(claim);
  if (phase) return phase;
  if (openLaunchOf(facts, claim)?.failure?.final) return "failed";
  return attemptOf(facts, claim) ? "launching" : "pending";
}

export const isInPhase = (facts: Facts, claim: NodeClaim | undefined, ...phases: Phase[]): boolean =>
  claim !== undefined && phases.includes(phaseOf(facts, claim));

/** In a large cluster these are few. */
const unsettledAmong = perObject((claims: Facts["claims"]) =>
  oursAmong(claims).filter((claim) => summaryOf(claim).phase !== "initialized"),
);

export const claimsIn = (facts: Facts, ...phases: Phase[]): NodeClaim[] =>
  (phases.includes("initialized") ? oursAmong : unsettledAmong)(facts.claims).filter((claim) =>
    phases.includes(phaseOf(facts, claim)),
  );

/** The order to remove this claim's machine, if one has been given. */
export function removalOf(facts: Facts, claim: NodeClaim): Removal | undefined {
  const removal = facts.ledger.removals[machineKeyOf(facts, claim) ?? ""];
  return removal?.claimUid === uidOf(claim) ? removal : undefined;
}

/** Matched by provider ID. Names play no part, since a new machine can reuse a dead node's name. */
export function nodesOf(facts: Facts, claim: NodeClaim): Node[] {
  const key = machineKeyOf(facts, claim);
  const nodes = (key !== undefined && facts.nodesByMachine.get(key)) || [];
  const providerID = facts.ledger.launches[uidOf(claim)]?.current?.providerID ?? claim.status?.providerID;
  return nodes.filter((node) => sameId(node.spec.providerID, providerID));
}

const knownNodes = perParts(
  (facts: Facts) => [facts.nodesByMachine, facts.ledger.launches],
  () => new Map<NodeClaim, Node | undefined>(),
);

export const nodeOf = (facts: Facts, claim: NodeClaim): Node | undefined =>
  cached(knownNodes(facts), claim, () => nodesOf(facts, claim)[0]);

/** Deletes a claim, and says why on the claim and in the journal. Termination does the rest. */
export function deleteClaim(facts: Facts, claim: NodeClaim, reason: string, message: string, warning = true): Effect[] {
  const { pricePerHour: price, capacityType } = attemptOf(facts, claim) ?? {};
  return [
    { kind: "delete", object: claim },
    (warning ? warn : inform)(claim, reason, message),
    note({ action: "retire", reason, message, ...journalFields(claim), capacityType, pricePerHour: price && -price }),
  ];
}

/** The journal's fields that name a claim. */
export const journalFields = (claim: NodeClaim) => ({
  claim: claim.metadata.name,
  node: claim.status?.nodeName,
  pool: poolNameOf(claim),
});

/** Nodes that are being emptied, and so take no new pods. */
export function leavingNodes(facts: Facts): Node[] {
  const ofClaims = claimsIn(facts, "terminating").flatMap((claim) => machineKeyOf(facts, claim) ?? []);
  const keys = new Set([...ofClaims, ...Object.keys(facts.ledger.removals)]);
  return [...keys].flatMap((key) => facts.nodesByMachine.get(key) ?? []);
}
