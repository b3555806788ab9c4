import { conditionOf, isTrue } from "../api/conditions.ts";
import { isClassKind } from "../api/kinds.ts";
import type { Node } from "../api/kubernetes.ts";
import { ANNOTATION, GROUP, LABEL } from "../api/names.ts";
import type { NodeClaim } from "../api/node-claim.ts";
import type { NodeClass } from "../api/node-class.ts";
import type { NodePool } from "../api/node-pool.ts";
import { sameId } from "../api/resource-id.ts";
import { perObject } from "../util/memo.ts";
import { parseTime } from "../util/time.ts";
import { inform, note, warn, type Effect } from "./effects.ts";
import { classKey, type Facts } from "./facts.ts";
import { isKaito, kaitoNodeClass } from "./kaito.ts";
import { attemptSchema, keyOf, type Attempt, type Launch, type Removal } from "./ledger/ledger.ts";
import { isDeleting, uidOf } from "./objects.ts";

export const isRegistered = (claim: NodeClaim): boolean => isTrue(claim, "Registered");
export const isInitialized = (claim: NodeClaim): boolean => isTrue(claim, "Initialized");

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
export const annotatedAttempt = perObject(({ metadata }: NodeClaim): Attempt | undefined => {
  const attempt = parseAttempt(metadata.annotations?.[ANNOTATION.attempt]);
  // A copy of a claim under another name carries the annotation, but has no machine.
  return attempt?.claim === metadata.name ? attempt : undefined;
});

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
  const launch = openLaunchOf(facts, claim);
  return launch ? launch.current?.attempt : annotatedAttempt(claim);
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

export function phaseOf(facts: Facts, claim: NodeClaim): Phase {
  if (isDeleting(claim)) return "terminating";
  if (isRegistered(claim)) return isInitialized(claim) ? "initialized" : "registered";
  if (openLaunchOf(facts, claim)?.failure?.final) return "failed";
  return attemptOf(facts, claim) ? "launching" : "pending";
}

export const isInPhase = (facts: Facts, claim: NodeClaim | undefined, ...phases: Phase[]): boolean =>
  claim !== undefined && phases.includes(phaseOf(facts, claim));

export const claimsIn = (facts: Facts, ...phases: Phase[]): NodeClaim[] =>
  ourClaims(facts).filter((claim) => phases.includes(phaseOf(facts, claim)));

/** The order to remove this claim's machine, if one has been given. */
export function removalOf(facts: Facts, claim: NodeClaim): Removal | undefined {
  const attempt = attemptOf(facts, claim);
  const removal = attempt && facts.ledger.removals[keyOf(attempt.machineId)];
  return removal?.claimUid === uidOf(claim) ? removal : undefined;
}

/** Matched by provider ID. Names play no part, since a new machine can reuse a dead node's name. */
export function nodesOf(facts: Facts, claim: NodeClaim): Node[] {
  const attempt = attemptOf(facts, claim);
  const nodes = (attempt && facts.nodesByMachine.get(keyOf(attempt.machineId))) ?? [];
  const providerID = facts.ledger.launches[uidOf(claim)]?.current?.providerID ?? claim.status?.providerID;
  return nodes.filter((node) => sameId(node.spec.providerID, providerID));
}

export const nodeOf = (facts: Facts, claim: NodeClaim): Node | undefined => nodesOf(facts, claim)[0];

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
  const ofClaims = ourClaims(facts).flatMap((claim) => (isDeleting(claim) && attemptOf(facts, claim)?.machineId) || []);
  const keys = new Set([...ofClaims.map(keyOf), ...Object.keys(facts.ledger.removals)]);
  return [...keys].flatMap((key) => facts.nodesByMachine.get(key) ?? []);
}
