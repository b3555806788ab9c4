// AKS upgrades an agent pool in place: it adds a surge node, drains the old one, deletes its Node and reimages its VM.
import type { Node } from "../api/core/kubernetes.ts";
import { FINALIZER } from "../api/names.ts";
import type { NodeClaim } from "../api/resources/node-claim.ts";
import { sameId } from "../api/resource-id.ts";
import { attemptOf, isRegistered, journalFields, nodeOf, ourClaims } from "../model/claims.ts";
import {
  forget,
  inform,
  note,
  record,
  requeueAt,
  setFinalizer,
  setStatus,
  warn,
  type Effect,
} from "../model/effects.ts";
import type { Facts } from "../model/facts.ts";
import { isCordonedByUs } from "../model/nodes/held-nodes.ts";
import { kindOf } from "../model/kinds/kinds.ts";
import { keyOf } from "../model/ledger/ledger.ts";
import type { Machine } from "../model/machines/machines.ts";
import { runsWorkloads } from "../model/nodes/new-nodes.ts";
import { isDeleting, uidOf } from "../model/objects.ts";
import { MINUTE } from "../util/time.ts";

/** How long after the upgrade's end its Node may take to come back, and its surge node to go. */
const SETTLE_MS = 10 * MINUTE;
/** A read that showed the upgrade stands for this long. */
const FRESH_MS = 2 * MINUTE;

function keyIfUpgradable(facts: Facts, claim: NodeClaim): string | undefined {
  const id = attemptOf(facts, claim)?.machineId;
  return id && kindOf(id)?.upgradesInPlace && isRegistered(claim) && !isDeleting(claim) ? keyOf(id) : undefined;
}

const isNodeGoing = (node: Node | undefined): boolean => !node || isDeleting(node);

/** Its Node is going, or has a second beside it. Only a read of the machine can tell whether that is AKS's work. */
const showsSigns = (facts: Facts, claim: NodeClaim, key: string): boolean =>
  isNodeGoing(nodeOf(facts, claim)) || facts.nodesByMachine.get(key)!.length > 1;

/** While this holds, its machine is polled, and nothing disrupts it. */
export function mayBeUpgrading(facts: Facts, claim: NodeClaim): boolean {
  const key = keyIfUpgradable(facts, claim);
  if (!key) return false;
  const upgrade = facts.ledger.upgrades[uidOf(claim)];
  if (!upgrade) return showsSigns(facts, claim, key);
  return facts.nowMs < (upgrade.endedAtMs ?? Infinity) + SETTLE_MS || isNodeGoing(nodeOf(facts, claim));
}

/** The keys of pools that AKS may be draining. A spot pool has no surge node, so nothing else shows it. */
export const cordonedPools = (facts: Facts): string[] =>
  ourClaims(facts).flatMap((claim) => {
    const [key, node] = [keyIfUpgradable(facts, claim), nodeOf(facts, claim)];
    const isNews = key && node?.spec.unschedulable && !isCordonedByUs(node) && !facts.ledger.upgrades[uidOf(claim)];
    return isNews ? key : [];
  });

/** An upgrade that has failed leaves its surge node, which bills until the pool goes. A spot pool has only its cordon. */
export function isLeftByUpgrade(facts: Facts, claim: NodeClaim): boolean {
  const key = facts.ledger.upgrades[uidOf(claim)]?.seenAtMs !== undefined && keyIfUpgradable(facts, claim);
  return (
    !!key &&
    !mayBeUpgrading(facts, claim) &&
    (showsSigns(facts, claim, key) || !!nodeOf(facts, claim)?.spec.unschedulable)
  );
}

/** Lets AKS delete a Node. It drains one first, so a Node that is at work is being deleted by someone else. */
export const releaseForUpgrade = (facts: Facts, nodes: Node[]): Effect[] =>
  nodes
    .filter((node) => isDeleting(node) && (node.spec.unschedulable || !runsWorkloads(facts, node)))
    .flatMap((node) => setFinalizer(node, FINALIZER.termination, false));

/** Undefined when no upgrade stands in the way of the claim's usual next step. */
export function followUpgrade(facts: Facts, claim: NodeClaim): Effect[] | undefined {
  const key = keyIfUpgradable(facts, claim);
  if (!key) return undefined;
  const read = facts.machines.get(key);
  const machine = read?.state === "found" ? read.value : undefined;
  if (machine && !machine.isUpgrading) return afterUpgrade(facts, claim, key, machine);

  const { seenAtMs = -Infinity, endedAtMs } = facts.ledger.upgrades[uidOf(claim)] ?? {};
  const ageMs = endedAtMs === undefined ? facts.nowMs - seenAtMs : Infinity;
  if (machine && ageMs >= FRESH_MS / 4)
    return [
      record("upgrades", uidOf(claim), { seenAtMs: facts.nowMs }),
      ...(ageMs === Infinity ? announce(claim) : []),
    ];
  if (!isNodeGoing(nodeOf(facts, claim))) return undefined;
  return ageMs < FRESH_MS ? releaseForUpgrade(facts, facts.nodesByMachine.get(key) ?? []) : [];
}

/** The machine is not being upgraded now, and may never have been. */
function afterUpgrade(facts: Facts, claim: NodeClaim, key: string, machine: Machine): Effect[] | undefined {
  const uid = uidOf(claim);
  const [upgrade, node, nodes = []] = [facts.ledger.upgrades[uid], nodeOf(facts, claim), facts.nodesByMachine.get(key)];
  const isLeftCordoned = machine.state === "failed" && node?.spec.unschedulable;
  if (!showsSigns(facts, claim, key) && !isLeftCordoned) return upgrade && [forget("upgrades", uid)];

  // AKS may keep the surge node's VM, and delete the old one.
  const successor = node ? undefined : nodes.find(({ spec }) => sameId(spec.providerID, machine.providerID));
  if (successor)
    return setStatus(claim, [], facts.nowMs, {
      providerID: successor.spec.providerID,
      nodeName: successor.metadata.name,
    });

  const { seenAtMs, endedAtMs } = upgrade ?? {};
  if (endedAtMs === undefined && (seenAtMs !== undefined || nodes.length > 1)) {
    const message = `AKS could not finish upgrading its agent pool: ${machine.failure?.message}`;
    return [
      record("upgrades", uid, { seenAtMs, endedAtMs: facts.nowMs }),
      ...(machine.failure ? [warn(claim, "UpgradeFailed", message)] : []),
    ];
  }
  const dueAtMs = (endedAtMs ?? 0) + SETTLE_MS;
  return !node && seenAtMs !== undefined && facts.nowMs < dueAtMs ? [requeueAt(dueAtMs)] : undefined;
}

function announce(claim: NodeClaim): Effect[] {
  const [reason, message] = ["Upgrading", "AKS is upgrading its agent pool. Its Node will go, and join again"];
  return [inform(claim, reason, message), note({ action: "hold", reason, message, ...journalFields(claim) })];
}
