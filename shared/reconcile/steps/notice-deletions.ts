import { conditionOf } from "../../api/core/conditions.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { deadlineOf } from "../../lifecycle/remove/terminate.ts";
import { attemptOf, claimsIn, journalFields, openLaunchOf, poolNameOf, poolOf, removalOf } from "../../model/claims.ts";
import { note } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { isDeleting } from "../../model/objects.ts";
import { apply } from "../apply/apply.ts";
import { warning, type Pass } from "../pass-state.ts";
import { readJournal } from "../store/journal.ts";

/** Neither Joinery's own deletion nor its termination has left a mark. */
const isUnexplained = (facts: Facts, claim: NodeClaim): boolean =>
  !["DisruptionReason", "Drained"].some((type) => conditionOf(claim, type)) &&
  deadlineOf(claim) === Infinity &&
  !removalOf(facts, claim) &&
  !openLaunchOf(facts, claim)?.failure?.final;

function noteOf(facts: Facts, claim: NodeClaim) {
  const [pool, price] = [poolOf(facts, claim), attemptOf(facts, claim)?.pricePerHour];
  const [reason, message] =
    poolNameOf(claim) && (!pool || isDeleting(pool))
      ? ["WithPool", "Someone deleted its pool"]
      : ["ByHand", "Someone deleted its NodeClaim"];
  return note({ action: "deleted", reason, message, ...journalFields(claim), pricePerHour: price && -price });
}

/** Tells the journal of claims that someone else has deleted. Those that Joinery deletes are there already. */
export async function noticeDeletions(pass: Pass): Promise<void> {
  const { facts, ports, cluster } = pass;
  const claims = claimsIn(facts, "terminating").filter((claim) => isUnexplained(facts, claim));
  if (claims.length === 0) return;
  const told = await readJournal(ports.blobs, cluster.name, {
    limit: Infinity,
    pages: 2,
    matches: ({ action }) => action === "retire" || action === "deleted",
  }).catch(warning(pass, "Could not read the journal"));
  if (!told) return;
  const names = new Set(told.map(({ claim }) => claim));
  await apply(pass, [claims.filter(({ metadata }) => !names.has(metadata.name)).map((claim) => noteOf(facts, claim))]);
}
