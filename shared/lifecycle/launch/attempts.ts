// The ledger's record of each try at a claim's machine: made, failed or given up.
import { nodeClassHashAnnotations } from "../../api/resources/hash.ts";
import { ANNOTATION } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { parseResourceId } from "../../api/resource-id.ts";
import { journalFields, openLaunchOf, poolOf } from "../../model/claims.ts";
import { forget, note, record, warn, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { launchImageId } from "../../model/machines/images.ts";
import { keyOf, type Attempt, type CurrentLaunch, type Launch, type Removal } from "../../model/ledger/ledger.ts";
import type { AzureError } from "../../model/machines/machines.ts";
import { uidOf } from "../../model/objects.ts";
import { tokenId } from "../../model/machines/ownership.ts";
import { digest } from "../../util/digest.ts";
import { MINUTE } from "../../util/time.ts";
import { launchedAs, reportFailure, type Cause } from "../breaker/failures.ts";
import { generationOf, isCurrent } from "../breaker/generations.ts";
import { listPrice } from "../pools/offerings.ts";
import type { LaunchChoice } from "./choose-offering.ts";
import { classify } from "./launch-errors.ts";
import { learnFromFailure } from "./reserved-launches.ts";

const MAX_FAILURES = { fallBack: 20, retry: 3, giveUp: 1 };
/** A machine that took this long to fail has billed, and has kept its pods waiting. */
const SLOW_FAILURE_MS = 3 * MINUTE;

export function launchOf(facts: Facts, claim: NodeClaim): Launch {
  const known = facts.ledger.launches[uidOf(claim)];
  if (known) return known;
  const pool = poolOf(facts, claim);
  const generation = pool && generationOf(facts, pool);
  return { claim: claim.metadata.name, startedAtMs: facts.nowMs, attempts: 0, failures: 0, generation };
}

export const tagsHash = (tags: Record<string, string> | undefined): string =>
  digest(8, Object.entries(tags ?? {}).sort());

/** An attempt as the ledger holds it before Azure is called. */
export function describeAttempt(facts: Facts, claim: NodeClaim, choice: LaunchChoice, number: number): CurrentLaunch {
  const { instanceType, offering, template, kubelet, nodeClass } = choice;
  const { hashKey, hash, versionKey, version } = nodeClassHashAnnotations(nodeClass);
  const machineId = template.machineId(facts, claim, number);
  return {
    state: "recorded",
    providerID: template.kind.providerID(machineId),
    attempt: {
      claim: claim.metadata.name,
      number,
      machineId,
      location: template.region.location,
      size: instanceType.name,
      family: instanceType.size.family,
      vcpus: instanceType.size.vcpus,
      zone: offering.zone,
      capacityType: offering.capacityType,
      pricePerHour: listPrice(instanceType, offering),
      imageKey: template.imageKey(kubelet),
      hasToken: template.needsToken,
      reservationGroupID: offering.reservation && nodeClass.spec.capacityReservationGroupID,
      recordedAtMs: facts.nowMs,
    },
    shape: {
      labels: choice.labels,
      annotations: {
        [hashKey]: hash,
        [versionKey]: version,
        [ANNOTATION.kubelet]: JSON.stringify(kubelet),
        [ANNOTATION.tagsHash]: tagsHash(nodeClass.spec.tags),
      },
      capacity: instanceType.capacity,
      allocatable: instanceType.allocatable,
      imageID: launchImageId(facts, nodeClass),
    },
  };
}

export const revokeToken = (claimUid: string, attempt: Pick<Attempt, "number" | "hasToken">): Effect[] =>
  attempt.hasToken ? [record("revocations", tokenId(claimUid, attempt.number), true)] : [];

/** Orders a machine's removal, which then starts without waiting for its next read. */
export function orderRemoval(facts: Facts, order: Omit<Removal, "sinceMs">): Effect[] {
  const key = keyOf(order.machineId);
  return [record("removals", key, { ...order, sinceMs: facts.nowMs }), forget("reads", key)];
}

/** Gives up an attempt whose machine may exist, or may yet come to. */
export function abandonAttempt(
  facts: Facts,
  claimUid: string,
  { attempt, state }: CurrentLaunch,
  reason: string,
  drain = true,
): Effect[] {
  const { machineId, claim } = attempt;
  return [
    ...orderRemoval(facts, { machineId, claim, claimUid, reason, drain, tombstone: state === "recorded" }),
    ...revokeToken(claimUid, attempt),
  ];
}

export function removeMachineOf(facts: Facts, claim: NodeClaim, attempt: Attempt, reason: string, drain: boolean) {
  const [claimUid, current] = [uidOf(claim), openLaunchOf(facts, claim)?.current];
  if (current) return abandonAttempt(facts, claimUid, current, reason, drain);
  return orderRemoval(facts, { machineId: attempt.machineId, claim: claim.metadata.name, claimUid, reason, drain });
}

/** Changes the ledger's record of a claim's launch. */
export const updateLaunch = (facts: Facts, claim: NodeClaim, changes: Partial<Launch>): Effect =>
  record("launches", uidOf(claim), { ...launchOf(facts, claim), ...changes });

/**
 * Ends a claim's launch for good. The claim is then told, and deleted. The breaker counts it as `waste` of the machine
 * that it has, as a `refusal` of the whole pool, or not at all if what stopped it is a `known` failure.
 */
export function failLaunch(
  facts: Facts,
  claim: NodeClaim,
  reason: string,
  message: string,
  kind: "waste" | "refusal" | "known",
  changes?: Partial<Launch>,
): Effect[] {
  const failure = { reason, message, final: true, atMs: facts.nowMs };
  const suspects = kind === "refusal" ? [] : undefined;
  return [
    updateLaunch(facts, claim, { ...changes, failure }),
    ...(kind === "known" ? [] : reportFailure(facts, launchedAs(facts, claim), { kind, reason, message, suspects })),
  ];
}

/** Takes in Azure's refusal of the current attempt, whether it came at once or late. */
export function failAttempt(facts: Facts, claim: NodeClaim, attempt: Attempt, error: AzureError): Effect[] {
  const { reason, next, block, cause, cure } = classify(error, attempt, facts.nowMs);
  const launch = launchOf(facts, claim);
  const launched = launchedAs(facts, claim);
  const failures = launch.failures + 1;
  const errors = (launch.errors ?? 0) + Number(next !== "fallBack");
  const message = `${attempt.size} (${attempt.capacityType}, zone ${attempt.zone}): ${error.code}: ${error.message}${cure ? ` ${cure}` : ""}`;
  // Only a pool's breaker keeps the next attempt from what Azure has refused without marking an offering unavailable.
  const wouldRepeat = cause?.kind === "refusal" && !(launched && isCurrent(facts, launched));
  const final = wouldRepeat || (next === "fallBack" ? failures - errors : errors) >= MAX_FAILURES[next];
  const isWaste = next === "retry" && (final || facts.nowMs >= attempt.recordedAtMs + SLOW_FAILURE_MS);
  const counted: Omit<Cause, "reason" | "message"> | undefined = isWaste ? { kind: "waste" } : cause;
  const region = {
    subscriptionID: parseResourceId(attempt.machineId)?.subscriptionID ?? "",
    location: attempt.location,
  };
  const failure = { reason, message, final, atMs: facts.nowMs };
  return [
    updateLaunch(facts, claim, { failures, errors, failure, current: undefined }),
    ...(counted ? reportFailure(facts, launched, { ...counted, reason, message }) : []),
    ...learnFromFailure(facts, attempt, reason, message),
    note({ action: "launchFailed", reason, message, ...journalFields(claim) }),
    ...(final ? [] : [warn(claim, reason, message)]),
    ...(block ? [{ kind: "markUnavailable", region, offering: block } as const] : []),
  ];
}
