import { conditionOf, timestampOf } from "../../api/core/conditions.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { sameId } from "../../api/resource-id.ts";
import { expiresAtMs, expiryBlocker } from "../../disruption/replacement/expiry.ts";
import { whyKept } from "../../disruption/why-kept.ts";
import { isInitialized, isOurs, removalOf } from "../../model/claims.ts";
import { podsOn, type Facts, type Workloads } from "../../model/facts.ts";
import { machineBehind } from "../../model/kinds/kinds.ts";
import { keyOf, type Orphan } from "../../model/ledger/ledger.ts";
import { isDeleting } from "../../model/objects.ts";
import { evictionBlocker, isMovable } from "../../model/workloads/pods.ts";
import { liveBookingOn, requestNameIn } from "../../model/room/requests.ts";
import type { Decision, Finding } from "../answers.ts";
import { whetherSpare } from "../observe/spare-nodes.ts";
import { nodeRows } from "../status/node-rows.ts";
import { launchStage } from "../status/report.ts";
import { withRoom } from "../status/room.ts";
import type { NodeRow } from "../status/stored.ts";
import { sentence, span } from "../words.ts";
import { originOf } from "./origin.ts";

/** Either name finds either: users have one or the other at hand. */
export function findNode(facts: Facts, name: string): NodeRow | undefined {
  const rows = nodeRows(facts);
  const { providerID } = facts.claims.get(name)?.status ?? {};
  return (
    rows.find((row) => row.claim === name) ??
    rows.find((row) => row.name === name) ??
    (providerID ? rows.find((row) => sameId(facts.nodes.get(row.name)?.spec.providerID, providerID)) : undefined)
  );
}

export const explainStrangeClaim = (claim: NodeClaim): Finding => ({
  state: "launching",
  summary: isOurs(claim)
    ? "It has no Node, and Joinery launches nothing while it only observes."
    : "It belongs to another autoscaler, and has no Node yet.",
});

function progressOf(facts: Facts, claim: NodeClaim): string {
  const removal = removalOf(facts, claim);
  if (removal?.problem) return `Azure has not deleted its machine: ${removal.problem}`;
  if (removal) return removal.goneAtMs ? "Its machine is gone" : "Its machine is being deleted";
  const waiting = ["Drained", "VolumesDetached"]
    .map((type) => conditionOf(claim, type))
    .find((each) => each?.status === "Unknown");
  return waiting?.message ?? "Its drain has yet to start";
}

const endIn = (journal: Decision[]) => journal.find(({ action }) => ["retire", "deleted", "collect"].includes(action));

export function whyGone(journal: Decision[]): string[] {
  const end = endIn(journal);
  if (!end) return ["The journal does not say."];
  return [sentence(end.action === "deleted" ? end.message : `${end.reason}: ${end.message}`)];
}

const machineKeyOf = (facts: Facts, row: NodeRow): string => {
  const node = facts.nodes.get(row.name);
  return keyOf((node && machineBehind(node, facts.cluster)) ?? "");
};

const orphanOf = (facts: Facts, row: NodeRow) =>
  row.claim ? undefined : facts.ledger.orphans[machineKeyOf(facts, row)];

function whyOrphaned({ cluster }: Facts, { held }: Orphan): string[] {
  return [
    "Joinery made its machine, which no NodeClaim has now",
    held
      ? `It is kept until you run: joinery cluster update ${cluster.name} --confirm-orphans`
      : `Such a machine is drained and deleted after a grace period of ${cluster.orphanGracePeriod}`,
  ];
}

function whyLeaving(facts: Facts, workloads: Workloads, row: NodeRow, journal: Decision[]): string[] {
  const claim = facts.claims.get(row.claim ?? "");
  const node = facts.nodes.get(row.name);
  const removal = facts.ledger.removals[machineKeyOf(facts, row)];
  const decided = endIn(journal);
  const cause =
    decided?.message ??
    conditionOf(claim, "DisruptionReason")?.message ??
    (claim
      ? "Someone deleted its NodeClaim, its Node or its pool"
      : `Its machine is to be deleted: ${removal?.reason}`);
  const progress = claim && isDeleting(claim) ? [progressOf(facts, claim)] : [];
  const blockers = podsOn(facts, node)
    .filter(isMovable)
    .flatMap((pod) => evictionBlocker(pod, workloads.budgets, facts.nowMs) ?? []);
  return [cause, ...progress, ...blockers.slice(0, 5)];
}

function removalOfNode(facts: Facts, workloads: Workloads, row: NodeRow, journal: Decision[]) {
  const because = (removalReason: string, lines: string[]) => ({ removalReason, removal: lines.map(sentence) });
  const claim = facts.claims.get(row.claim ?? "");
  if (facts.cluster.mode === "observe") {
    return because("Observing", [
      "Joinery removes nothing while it only observes",
      whetherSpare(facts, workloads, row),
    ]);
  }
  if (row.managed && row.state === "leaving") return because("Terminating", whyLeaving(facts, workloads, row, journal));
  const orphan = orphanOf(facts, row);
  if (orphan) return because("Orphaned", whyOrphaned(facts, orphan));
  if (!claim)
    return because("NotOurs", ["Joinery removes only nodes that have a NodeClaim of its own, and this has none"]);
  const expiryMs = expiresAtMs(facts, claim);
  const expiry = expiryBlocker(facts, claim)
    ? ["It does not expire while it holds a local volume"]
    : Number.isFinite(expiryMs)
      ? [`It expires in ${span(expiryMs - facts.nowMs)}, at ${timestampOf(expiryMs)}`]
      : [];
  const { reason, message } = whyKept(facts, workloads, claim);
  return because(reason, [message, ...expiry]);
}

const SUMMARIES: Record<NodeRow["state"], string> = {
  launching: "It has no Node yet.",
  starting: "It has joined, and is not yet initialized.",
  ready: "It is Ready, and takes pods.",
  notReady: "It is not Ready, and takes no pods.",
  cordoned: "It is cordoned, and takes no new pods.",
  leaving: "It is being removed.",
};

export function explainNode(facts: Facts, workloads: Workloads, node: NodeRow, journal: Decision[]): Finding {
  const claim = facts.claims.get(node.claim ?? "");
  const isComing = claim && !isInitialized(claim) && !isDeleting(claim);
  const booking = node.state === "ready" && liveBookingOn(facts, claim);
  const standing = booking
    ? `It is Ready, and kept for the pods of ProvisioningRequest ${requestNameIn(booking)}.`
    : SUMMARIES[node.state];
  const summary = isComing ? launchStage(facts, claim) : standing;
  return {
    state: node.state,
    summary: node.managed || orphanOf(facts, node) ? summary : `${summary} Joinery did not make it.`,
    node: withRoom(facts, node),
    origin: originOf(facts, node, journal),
    ...removalOfNode(facts, workloads, node, journal),
  };
}
