// A machine's tags outlast any edit of its claim. They also show an adoption that was cut off before its last step.
import { ANNOTATION } from "../api/names.ts";
import { sameId } from "../api/resource-id.ts";
import type { Suspect } from "../lifecycle/remove/orphans.ts";
import { sayRestored } from "../lifecycle/restore-attempt.ts";
import { isContested, type Rivals } from "../lifecycle/rivals.ts";
import { isOurs, parseAttempt } from "../model/claims.ts";
import { annotate, type Effect } from "../model/effects.ts";
import type { Facts } from "../model/facts.ts";
import { keyOf } from "../model/ledger/ledger.ts";
import type { Machine } from "../model/machines/machines.ts";
import { sizeOfMachine } from "../model/machines/sizes.ts";
import { uidOf } from "../model/objects.ts";
import { ownedBy } from "../model/machines/ownership.ts";
import { machineOf } from "./identify.ts";
import { planAdoption } from "./plan.ts";

/** Gives a suspect's claim back the annotations that it has lost. Undefined when it has no such claim. */
export function restoreAnnotations(facts: Facts, rivals: Rivals, { id, read }: Suspect): Effect[] | undefined {
  if (read.state === "unknown" || (read.state === "found" && !("state" in read.value))) return undefined;
  const machine = read.state === "found" ? (read.value as Machine) : undefined;
  const tagged = machine && ownedBy(facts, machine.tags);
  const claim = facts.claims.get((machine ? tagged?.claim : claimNamedByNode(facts, id)) ?? "");
  if (!claim || isOurs(claim) || isContested(rivals, claim) || (tagged && tagged.claimUid !== uidOf(claim)))
    return undefined;
  const named = machineOf(facts, claim);
  if (!("id" in named && sameId(named.id, id))) return undefined;

  const size = machine && sizeOfMachine(facts, id, machine.location, machine.size);
  const plan = planAdoption(facts, claim, { machineId: named.id, machine, parts: [], size });
  if ("refusal" in plan) return [];

  const number = tagged?.attempt ?? plan.attempt.number;
  const attempt = { [ANNOTATION.attempt]: JSON.stringify({ ...plan.attempt, number }) };
  // Earlier annotations that are left stand, so that drift is not forgotten.
  const kept = ANNOTATION.tagsHash in (claim.metadata.annotations ?? {}) ? claim.metadata.annotations : {};
  const metadata = { labels: plan.metadata.labels, annotations: { ...plan.metadata.annotations, ...kept, ...attempt } };
  return [
    { kind: "patch", object: claim, patch: { metadata } },
    sayRestored(claim),
    ...(plan.node ? annotate(plan.node, attempt) : []),
  ];
}

/** Of a machine that is gone, only its Node can tell. */
const claimNamedByNode = (facts: Facts, id: string): string | undefined =>
  parseAttempt(facts.nodesByMachine.get(keyOf(id))?.[0]?.metadata.annotations?.[ANNOTATION.attempt])?.claim;
