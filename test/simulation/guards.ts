import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../scripts/paths.js";

/** A safety guard in the product's source. To take it out, `text` is replaced as the simulation is bundled. */
export interface Guard {
  name: string;
  file: string;
  text: string;
  instead: string;
  /** The rule that must then break. */
  rule: string;
}

export const guard = (name: string, rule: string, file: string, text: string, instead = "false"): Guard => ({
  name,
  rule,
  file: `shared/${file}`,
  text,
  instead,
});

export const GUARDS = [
  guard("a pause keeps nodes from every method", "pause", "disruption/candidates/blockers.ts", "isPaused(facts)"),
  guard(
    "the relay opens a Node that the app has left closed",
    "no node stays closed",
    "../relay/opener.ts",
    "nowMs < heldUntilMs(node) + GRACE_MS",
    "true",
  ),
  guard(
    "a machine's tags are read before it is deleted",
    "only ours",
    "lifecycle/remove/removals.ts",
    "!isMachineOf(facts, machine, removal.claim)",
  ),
  guard(
    "a machine that cannot be read is not taken for gone",
    "only unwanted",
    "lifecycle/remove/removals.ts",
    'read?.state === "absent"',
    'read && read.state !== "found"',
  ),
  guard(
    "a claim keeps its finalizer until its machine is gone",
    "no leak",
    "lifecycle/remove/terminate.ts",
    "if (removal.goneAtMs !== undefined) return hasNode ? [] :",
    "if (removal.deleteSentAtMs !== undefined || removal.goneAtMs !== undefined) return",
  ),
  guard(
    "a node counts as drained only on a direct read",
    "drain first",
    "reconcile/read/fresh-pods.ts",
    "new Map([...pass.facts.podsByNode, ...lists])",
    "pass.facts.podsByNode",
  ),
  guard(
    "a drain waits for pods that were bound just after the taint",
    "drain first",
    "lifecycle/remove/drain.ts",
    "Math.min(sinceMs + SETTLE_MS, deadlineMs)",
    "0",
  ),
  guard(
    "pods are evicted, not deleted",
    "pod budgets",
    "lifecycle/remove/drain.ts",
    '{ kind: "evict", pod }',
    '{ kind: "delete", object: pod }',
  ),
  guard(
    "a do-not-disrupt pod holds up a drain",
    "no harm",
    "lifecycle/remove/drain.ts",
    "const untilMs = protectedUntil(pod);",
    "const untilMs = 0;",
  ),
  guard(
    "a drained machine waits for its volumes",
    "volumes detach",
    "lifecycle/remove/terminate.ts",
    'attached === ""',
    "true",
  ),
  guard("an orphan gets a grace period", "orphans wait", "lifecycle/remove/orphans.ts", "nowMs < dueAtMs"),
  guard(
    "many orphans at once wait for the operator",
    "orphans wait",
    "lifecycle/remove/orphans.ts",
    "doubtful.length >= HOLD_FROM",
  ),
  guard(
    "leaks are searched for",
    "nothing left over",
    "reconcile/steps/collect.ts",
    "suspects(pass.facts, await sweep(pass), hinted)",
    "suspects(pass.facts, [], hinted)",
  ),
  guard(
    "a machine that is not its claim's attempt is removed at once",
    "strays go",
    "lifecycle/launch/attempts.ts",
    '...orderRemoval(facts, { machineId, claim, claimUid, reason, drain, tombstone: state === "recorded" }),',
    "...orderRemoval(facts, { machineId, claim, claimUid, reason, drain, goneAtMs: facts.nowMs }),",
  ),
  guard(
    "nodes that are going count against the budget",
    "budgets",
    "disruption/candidates/budgets.ts",
    "Math.max(0, most - disrupted)",
    "most",
  ),
  guard("repair stops when many nodes are unhealthy", "budgets", "disruption/repair/repair.ts", "unhealthy > most"),
  guard(
    "launched nodes count against their pool's limit",
    "limits",
    "lifecycle/pools/limits.ts",
    "staying.get(name) ?? {}",
    "{}",
  ),
  guard(
    "a machine counts against the caps though its claim has gone",
    "limits",
    "lifecycle/pools/caps.ts",
    "...Object.entries(counted),",
    "",
  ),
  guard(
    "machines' prices count against the cap",
    "limits",
    "lifecycle/pools/caps.ts",
    "left - Math.max(price, 0)",
    "left",
  ),
  guard(
    "a claim's attempt annotation is put back",
    "nothing left over",
    "lifecycle/advance-claims.ts",
    "...restoreAttempts(facts),",
    "",
  ),
  guard(
    "a machine outside the scopes is not even read",
    "scopes",
    "reconcile/steps/advance-claims.ts",
    "mayReach(cluster, id)",
    "true",
  ),
  guard(
    "a node that never initializes is timed out",
    "no waste",
    "reconcile/steps/provision.ts",
    "...timeOutUninitialized(pass.facts)",
    "",
  ),
  guard(
    "launches keep to the back-offs",
    "no needless wait",
    "lifecycle/launch/choose-offering.ts",
    "breakerLimits(facts)",
    "[]",
  ),
  guard(
    "a request is provisioned only once its nodes work",
    "all or nothing",
    "lifecycle/requests/progress.ts",
    "standing.ready === standing.wanted",
    "standing.missing === 0",
  ),
  guard("a request's nodes are given back", "all or nothing", "reconcile/pass.ts", "    tendBookedNodes,\n", ""),
  guard(
    "a request's node that runs pods is not given back",
    "only unwanted",
    "lifecycle/requests/booked-nodes.ts",
    "runsWorkloads(facts, nodeOf(facts, claim)) ||",
    "",
  ),
  guard(
    "a local volume holds its node",
    "no harm",
    "disruption/candidates/blockers.ts",
    "localVolumeOn(facts, candidate.name)",
    "undefined",
  ),
  guard(
    "a drain waits for pods that tolerate its taint",
    "no harm",
    "lifecycle/remove/drain.ts",
    "isDaemonPod(pod) && tolerates(",
    "tolerates(",
  ),
  guard(
    "a released pod waits for its successor",
    "no gap",
    "lifecycle/remove/surge.ts",
    "(isReplaced && ",
    "(true && ",
  ),
  guard(
    "a lone replica's move waits for its surge",
    "no gap",
    "lifecycle/remove/lone-replicas.ts",
    "!facts.ledger.surges[uidOf(pod)]?.isWaived",
  ),
  guard(
    "a released pod is followed up",
    "no extra pod",
    "lifecycle/remove/surge.ts",
    "[...releasedPods(facts), ...firsts]",
    "firsts",
  ),
  guard(
    "a leak is metered",
    "spend is the bill",
    "report/spend/lives.ts",
    "!found || !ownedBy(facts, found.tags)",
    "!found || !lives.has(key)",
  ),
  guard(
    "a machine's past is metered once",
    "spend is the bill",
    "report/spend/meter.ts",
    "known?.list === 0 && known.net === 0",
    "known?.createdAtMs !== life.createdAtMs",
  ),
  guard(
    "a spot machine is metered at spot's price",
    "spend is the bill",
    "report/spend/priced.ts",
    "size?.prices[life.capacityType]",
    'size?.prices["on-demand"]',
  ),
];

/** The product's source with a guard cut out. It throws if the guard's text has changed. */
export function sourceWithout({ name, file, text, instead }: Guard): string {
  const parts = readFileSync(join(ROOT, file), "utf8").split(text);
  if (parts.length === 2) return parts.join(instead);
  throw new Error(`Guard "${name}" is ${parts.length - 1} times in ${file}. Correct it in test/simulation/guards.ts.`);
}
