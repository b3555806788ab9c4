// Machines, NICs and disks that carry our tags and that no claim wants.
import type { Node } from "../../api/core/kubernetes.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import type { Read } from "../../api/read.ts";
import { nameIn, sameId } from "../../api/resource-id.ts";
import { attemptOf, isOurs, ourAttempts, ourPools } from "../../model/claims.ts";
import { forget, forgetWhere, note, record, requeueAt, warn, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { isKaito } from "../../model/kaito.ts";
import { machineBehind, mayReach } from "../../model/kinds/kinds.ts";
import { keyOf, type Orphan } from "../../model/ledger/ledger.ts";
import type { ListedResource, Machine, NicOrDisk } from "../../model/machines/machines.ts";
import { runsWorkloads } from "../../model/nodes/new-nodes.ts";
import { isNodeReady } from "../../model/nodes/nodes.ts";
import { ownedBy, type Tagged } from "../../model/machines/ownership.ts";
import { isPaused } from "../../model/pause.ts";
import { lazy } from "../../util/memo.ts";
import { durationMs, HOUR, parseTime } from "../../util/time.ts";
import { orderRemoval, revokeToken } from "../launch/attempts.ts";
import { countOrphan } from "../pools/caps.ts";
import { looksOurs } from "../restore-attempt.ts";
import { deleteNodeAndPods, mayRunPods } from "./removals.ts";

/** This many running machines with no claim look less like leaks than like a cluster that lost its memory. */
const HOLD_FROM = 3;

const claimedKeys = (facts: Facts): Set<string> => new Set(ourAttempts(facts).map(({ machineId }) => keyOf(machineId)));

/** KAITO names its own agent pools, so nothing marks a Node that a restore has brought back from before it registered. */
const mayBeOurs = (facts: Facts, node: Node, id: string): boolean =>
  looksOurs(facts, node, id) || (isKaito(node) && !isNodeReady(node));

/** What may have leaked. A listing or an event only raises suspicion, and each suspect is then read directly. */
export function suspects(facts: Facts, listed: ListedResource[], hinted: string[]): string[] {
  const claimed = claimedKeys(facts);
  const ofNodes = [...facts.nodes.values()].flatMap((node) => {
    const id = machineBehind(node, facts.cluster);
    return id && !claimed.has(keyOf(id)) && mayBeOurs(facts, node, id) ? id : [];
  });
  const ids = [
    ...hinted,
    ...Object.keys(facts.ledger.counted),
    ...listed
      .filter(({ kind, idle, tags }) => (kind === "machine" || idle) && ownedBy(facts, tags))
      .map(({ id }) => id),
    ...Object.values(facts.ledger.orphans).map(({ id }) => id),
    ...ofNodes,
  ].filter((id) => !claimed.has(keyOf(id)) && !facts.ledger.removals[keyOf(id)] && mayReach(facts.cluster, id));
  return [...new Map(ids.map((id) => [keyOf(id), id])).values()];
}

/** A restore can bring a claim back. Its machine is then no orphan, and gets a new grace period should it lose it again. */
export function dropClaimedOrphans(facts: Facts): Effect[] {
  const claimed = lazy(() => claimedKeys(facts));
  return forgetWhere(facts.ledger, "orphans", (_, key) => claimed().has(key));
}

export interface Suspect {
  id: string;
  read: Read<Machine | NicOrDisk>;
  /** Whether a direct read showed that the claim in its tags does not exist. */
  claimIsAbsent: boolean;
}

interface Leak {
  key: string;
  orphan: Orphan;
  tagged: Tagged;
  resource: Machine | NicOrDisk;
}

export function decideCollection(facts: Facts, found: Suspect[]): Effect[][] {
  const decisions: Effect[][] = [];
  const leaks: Leak[] = [];
  for (const { id, read, claimIsAbsent } of found) {
    const key = keyOf(id);
    if (read.state === "unknown") continue;
    const clear = forget("orphans", key);
    if (read.state === "absent") {
      const nodes = (facts.nodesByMachine.get(key) ?? []).filter((node) => mayBeOurs(facts, node, id));
      decisions.push([clear, forget("counted", key)], ...nodes.map((node) => deleteNodeAndPods(facts, node)));
      continue;
    }
    const resource = read.value;
    const tagged = ownedBy(facts, resource.tags);
    const finding = tagged && judge(facts, key, resource, tagged, claimIsAbsent);
    if (!tagged) decisions.push([clear, forget("counted", key)]);
    else if (finding === "wanted") decisions.push([clear]);
    else if (finding === "stray") decisions.push([clear, ...removeMachine(facts, resource.id, tagged, "StrayAttempt")]);
    else if (finding === "orphan") {
      const running = "state" in resource && mayRunPods(facts, resource);
      const orphan = { sinceMs: facts.nowMs, held: false, ...facts.ledger.orphans[key], id, running };
      leaks.push({ key, orphan, tagged, resource });
      if ("state" in resource) decisions.push(countOrphan(facts, key, resource));
    }
  }
  return [...decisions, ...decideLeaks(facts, leaks)];
}

function judge(facts: Facts, key: string, resource: Machine | NicOrDisk, tagged: Tagged, claimIsAbsent: boolean) {
  if ("state" in resource ? resource.state === "deleting" : resource.attached) return "wanted";
  const claim = facts.claims.get(tagged.claim);
  if (claim?.metadata.uid !== tagged.claimUid) return claimIsAbsent ? "orphan" : "undecided";

  // Its annotation has yet to be put back, unless another controller has given the claim a VM of its own.
  if (!isOurs(claim)) return "state" in resource && namesAnotherVm(claim, resource) ? "orphan" : "undecided";
  const attempt = attemptOf(facts, claim);
  // The claim may yet adopt it: after a lost ledger, it comes to the same attempt numbers again.
  const reached = facts.ledger.launches[tagged.claimUid]?.attempts ?? 0;
  if (!attempt && tagged.attempt > reached) return "undecided";
  if (!("state" in resource)) return attempt?.number === tagged.attempt ? "wanted" : "orphan";
  const isAtWork = facts.nodesByMachine.get(key)?.some((node) => runsWorkloads(facts, node));
  return isAtWork ? "orphan" : "stray";
}

const namesAnotherVm = (claim: NodeClaim, { providerID }: Machine): boolean =>
  providerID !== undefined && !sameId(providerID, claim.status?.providerID);

function removeMachine(
  facts: Facts,
  machineId: string,
  { claim, claimUid, attempt }: Tagged,
  reason: string,
): Effect[] {
  const message = `${nameIn(machineId)} is no claim's machine`;
  return [
    ...orderRemoval(facts, { machineId, claim, claimUid, reason, drain: true }),
    ...revokeToken(claimUid, { number: attempt, hasToken: true }),
    note({ action: "collect", reason, message, claim }),
  ];
}

/** A leak is marked in one pass and removed in a later one, within the hourly cap, unless it waits for the operator. */
function decideLeaks(facts: Facts, leaks: Leak[]): Effect[][] {
  const { cluster, nowMs, ledger } = facts;
  const graceMs = durationMs(cluster.orphanGracePeriod);
  const confirmedAtMs = parseTime(cluster.orphansConfirmedAt) ?? -Infinity;
  const isConfirmed = (orphan: Orphan) => orphan.sinceMs <= confirmedAtMs;

  const all = Object.values({
    ...ledger.orphans,
    ...Object.fromEntries(leaks.map(({ key, orphan }) => [key, orphan])),
  });
  const doubtful = all.filter((orphan) => orphan.running && !isConfirmed(orphan));
  const isHolding = doubtful.length >= HOLD_FROM || doubtful.some(({ held }) => held);

  const recent = Object.values(ledger.collections).filter(({ atMs }) => atMs > nowMs - HOUR);
  const left = { machine: cluster.maxCollectionsPerHour, part: 2 * cluster.maxCollectionsPerHour };
  for (const { kind } of recent) left[kind]--;

  let holding = 0;
  const decisions = leaks.map(({ key, orphan, tagged, resource }): Effect[] => {
    // Made for an earlier cluster of this name, which may still be running.
    const isForeign = tagged.clusterUid !== cluster.uid;
    const held = !isConfirmed(orphan) && (orphan.held || isForeign || (orphan.running && isHolding));
    const kind = "state" in resource ? "machine" : "part";
    const dueAtMs = Math.max(orphan.sinceMs, ("state" in resource && resource.createdAtMs) || 0) + graceMs;
    const marked = record("orphans", key, { ...orphan, held });
    if (held) holding++;
    const mustWait = left[kind] <= 0 || (orphan.running && isPaused(facts));
    if (held || (mustWait && !isConfirmed(orphan))) return [marked];
    if (nowMs < dueAtMs || !ledger.orphans[key]) return [marked, requeueAt(dueAtMs)];

    left[kind]--;
    const counted = [record("collections", key, { atMs: nowMs, kind }), forget("orphans", key)];
    if (kind === "machine") return [...counted, ...removeMachine(facts, resource.id, tagged, "Orphaned")];
    const message = `${nameIn(resource.id)} is attached to nothing`;
    return [
      ...counted,
      { kind: "deleteResource", id: resource.id },
      note({ action: "collect", reason: "Orphaned", message }),
    ];
  });
  const isNews = leaks.some(({ key }) => !ledger.orphans[key]?.held);
  return holding > 0 ? [...decisions, askOperator(facts, holding, isNews)] : decisions;
}

function askOperator(facts: Facts, count: number, isNews: boolean): Effect[] {
  const reason = "CollectionHeld";
  const message =
    `${count} of this cluster's machines have no NodeClaim, as happens when a cluster is restored or rebuilt. They are kept. ` +
    `If they should go, run: joinery cluster update ${facts.cluster.name} --confirm-orphans`;
  return [
    ...ourPools(facts).map((pool) => warn(pool, reason, message)),
    ...(isNews ? [note({ action: "hold", reason, message })] : []),
  ];
}
