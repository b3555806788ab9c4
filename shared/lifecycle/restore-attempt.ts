// A claim is known as ours by its attempt annotation. Without it, nothing would ever delete the claim's machine.
import type { Node } from "../api/core/kubernetes.ts";
import { ANNOTATION, capacityTypeOf, LABEL, REGIONAL_ZONE, type CapacityType } from "../api/names.ts";
import type { NodeClaim } from "../api/resources/node-claim.ts";
import { nameIn, sameId } from "../api/resource-id.ts";
import type { Size } from "../catalog/types.ts";
import { isOurs, parseAttempt } from "../model/claims.ts";
import { annotate, warn, type Effect } from "../model/effects.ts";
import type { Facts } from "../model/facts.ts";
import { MACHINE_KINDS, machineWithProviderID } from "../model/kinds/kinds.ts";
import { keyOf, type Attempt } from "../model/ledger/ledger.ts";
import { sizeOfMachine } from "../model/machines/sizes.ts";
import { uidOf } from "../model/objects.ts";
import { createdAtMs } from "../util/time.ts";

/** More than any claim gets. */
const ATTEMPT_NUMBERS = Array.from({ length: 100 }, (_, index) => index + 1);

/** Puts the annotation back on each claim that Joinery launched, after an edit such as `kubectl replace`. */
export function restoreAttempts(facts: Facts): Effect[][] {
  return [...facts.claims.values()]
    .filter((claim) => claim.status?.providerID && !isOurs(claim))
    .map((claim) => {
      const attempt =
        facts.ledger.launches[uidOf(claim)]?.current?.attempt ?? fromNode(facts, claim) ?? fromName(facts, claim);
      if (!attempt) return [];
      return [...annotate(claim, { [ANNOTATION.attempt]: JSON.stringify(attempt) }), sayRestored(claim)];
    });
}

export const sayRestored = (claim: NodeClaim): Effect =>
  warn(
    claim,
    "AnnotationRestored",
    `Annotation ${ANNOTATION.attempt} names its machine, so it was put back. Leave it as it is.`,
  );

/** A sign and no proof, which only its machine's tags can give. */
export function looksOurs(facts: Facts, node: Node, id: string): boolean {
  const name = nameIn(keyOf(id));
  return (
    MACHINE_KINDS.some((kind) => kind.isOurName(name, facts.installation, facts.cluster.name)) ||
    [ANNOTATION.attempt, ANNOTATION.drainingSince].some((key) => node.metadata.annotations?.[key] !== undefined)
  );
}

function fromNode(facts: Facts, { metadata, status }: NodeClaim): Attempt | undefined {
  const node = facts.nodes.get(status?.nodeName ?? "");
  const attempt = parseAttempt(node?.metadata.annotations?.[ANNOTATION.attempt]);
  // An adopted claim needs more than the annotation, and gets it all when its machine's tags are read.
  const isCopy = attempt?.claim === metadata.name && attempt.imageKey !== "adopted";
  return isCopy && sameId(node?.spec.providerID, status?.providerID) ? attempt : undefined;
}

/** A machine's name follows from its claim's UID and the attempt's number. */
function fromName(facts: Facts, claim: NodeClaim): Attempt | undefined {
  const { kind, id } = machineWithProviderID(claim.status?.providerID, facts.cluster) ?? { id: "" };
  if (!kind?.isOurName(nameIn(id), facts.installation, facts.cluster.name)) return undefined;
  const number = ATTEMPT_NUMBERS.find((each) => kind.nameFor(facts, claim, each) === nameIn(id));
  if (!number) return undefined;

  const labels = claim.metadata.labels ?? {};
  const { [LABEL.instanceType]: sizeName = "", [LABEL.region]: location = facts.cluster.defaults.location } = labels;
  return {
    claim: claim.metadata.name,
    location,
    ...sizeFields(sizeOfMachine(facts, id, location, sizeName), sizeName, labels[LABEL.zone], capacityTypeOf(labels)),
    imageKey: "unknown",
    recordedAtMs: createdAtMs(claim, facts.nowMs),
    number,
    machineId: id,
    hasToken: kind.mayUseToken,
  };
}

/** The part of an attempt that says what was bought. The catalog may lack the size. */
export const sizeFields = (
  size: Size | undefined,
  name: string,
  zone: string | undefined,
  capacityType: CapacityType,
) => ({
  size: size?.name ?? name,
  family: size?.family ?? "",
  vcpus: size?.vcpus ?? 0,
  zone: zone ?? REGIONAL_ZONE,
  capacityType,
  pricePerHour: size?.prices[capacityType] ?? 0,
});
