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
  story?: string;
  focus?: string[];
}

export const guard = (name: string, rule: string, file: string, text: string, instead = "false"): Guard => ({
  name,
  rule,
  file: `shared/${file}`,
  text,
  instead,
});

/** A short story by its name, or else the parts that seeds need to have, as `--focus` takes them. */
const shownBy = (story: string | string[], ...guards: Guard[]): Guard[] =>
  guards.map((each) => ({ ...each, ...(Array.isArray(story) ? { focus: story } : { story }) }));

export const GUARDS = [
  ...shownBy(
    "termination/vm",
    guard(
      "a claim keeps its finalizer until its machine is gone",
      "no leak",
      "lifecycle/remove/terminate.ts",
      "if (removal.goneAtMs !== undefined) return hasNode ? [] :",
      "if (removal.deleteSentAtMs !== undefined || removal.goneAtMs !== undefined) return",
    ),
    guard(
      "pods are evicted, not deleted",
      "pod budgets",
      "lifecycle/remove/drain.ts",
      '{ kind: "evict", pod }',
      '{ kind: "delete", object: pod }',
    ),
  ),
  ...shownBy(
    "pause behind a lagging index/vm",
    guard(
      "an unused replacement's pods are read directly",
      "only unwanted",
      "reconcile/steps/follow-commands.ts",
      "spareReplacementNodes(pass.facts)",
      "[]",
    ),
  ),
  ...shownBy(
    "a pod comes back/vm",
    guard("a returned pod's budget is asked again", "no harm", "lifecycle/remove/removals.ts", "...evictions,", ""),
  ),
  ...shownBy(
    "collection/vm",
    guard("an orphan gets a grace period", "orphans wait", "lifecycle/remove/orphans.ts", "nowMs < dueAtMs"),
  ),
  ...shownBy(
    "initialization/vm",
    guard(
      "a node that never initializes is timed out",
      "no waste",
      "reconcile/steps/provision.ts",
      "...timeOutUninitialized(facts)",
      "",
    ),
  ),
  ...shownBy(
    "back-off/vm",
    guard(
      "launches keep to the back-offs",
      "no waste",
      "lifecycle/launch/choose-offering.ts",
      "breakerLimits(facts)",
      "[]",
    ),
  ),
  ...shownBy(
    "turns/vm",
    guard(
      "replicas leave in turns",
      "no harm",
      "lifecycle/remove/drain.ts",
      "(!endsTurns && awaitingTurn(facts).has(pod))",
    ),
  ),
  ...shownBy(
    ["a pause"],
    guard("a pause keeps nodes from every method", "pause", "disruption/candidates/blockers.ts", "isPaused(facts)"),
  ),
  ...shownBy(
    "pause in a drain/vm",
    guard("a pause halts a drain", "pause", "lifecycle/remove/drain.ts", "haltedNodes(facts).has(node)"),
  ),
  ...shownBy(
    ["requests"],
    guard(
      "a request is provisioned only once its nodes work",
      "all or nothing",
      "lifecycle/requests/progress.ts",
      "standing.ready === standing.wanted",
      "standing.missing === 0",
    ),
  ),
  ...shownBy(
    ["requests"],
    guard("a request's nodes are given back", "all or nothing", "reconcile/pass.ts", "    tendBookedNodes,\n", ""),
  ),
  ...shownBy(
    "failed surge/vm",
    guard(
      "a released pod waits for its successor",
      "no gap",
      "lifecycle/remove/surge.ts",
      "(isReplaced && ",
      "(true && ",
    ),
  ),
  ...shownBy(
    "upgrade in place/agent-pool",
    guard("a claim outlives AKS's upgrade", "only unwanted", "lifecycle/upgrades.ts", "kindOf(id)?.upgradesInPlace"),
  ),
  ...shownBy(
    ["starts Karpenter by mistake"],
    guard(
      "the app stands by while Karpenter holds its Lease",
      "stands by",
      "lifecycle/rivals.ts",
      "leases.find((lease) => isHeld(lease, facts.nowMs))",
      "undefined",
    ),
  ),
  ...shownBy(
    ["the app dies holding a Node"],
    guard(
      "the relay opens a Node that the app has left closed",
      "no node stays closed",
      "../relay/opener.ts",
      "nowMs < heldUntilMs(node) + GRACE_MS",
      "true",
    ),
  ),
  ...shownBy(
    ["applies a claim copied from another cluster, and deletes it"],
    guard(
      "a machine's tags are read before it is deleted",
      "only ours",
      "lifecycle/remove/removals.ts",
      "!isMachineOf(facts, machine, removal.claim)",
    ),
    guard(
      "a machine outside the scopes is not even read",
      "scopes",
      "reconcile/steps/advance-claims.ts",
      "mayReach(cluster, id)",
      "true",
    ),
  ),
  ...shownBy(
    ["deletes a claim", "a subscription answers 5xx"],
    guard(
      "a machine that cannot be read is not taken for gone",
      "only unwanted",
      "lifecycle/remove/removals.ts",
      'read?.state === "absent"',
      'read && read.state !== "found"',
    ),
  ),
  ...shownBy(
    ["deletes a claim", "a late pod"],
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
  ),
  ...shownBy(
    ["deletes a claim", "a protected pod"],
    guard(
      "a do-not-disrupt pod holds up a drain",
      "no harm",
      "lifecycle/remove/drain.ts",
      "const untilMs = protectedUntil(pod);",
      "const untilMs = 0;",
    ),
  ),
  ...shownBy(
    ["deletes a claim", "a disk"],
    guard(
      "a drained machine waits for its volumes",
      "volumes detach",
      "lifecycle/remove/terminate.ts",
      'attached === ""',
      "true",
    ),
  ),
  ...shownBy(
    ["deletes a claim", "pods that tolerate every taint"],
    guard(
      "a drain waits for pods that tolerate its taint",
      "no harm",
      "lifecycle/remove/drain.ts",
      "isDaemonPod(pod) && tolerates(",
      "tolerates(",
    ),
  ),
  ...shownBy(
    ["the cluster is restored from a backup"],
    guard(
      "many orphans at once wait for the operator",
      "orphans wait",
      "lifecycle/remove/orphans.ts",
      "doubtful.length >= HOLD_FROM",
    ),
  ),
  ...shownBy(
    ["leaves a VM with our tags and no claim"],
    guard(
      "leaks are searched for",
      "nothing left over",
      "reconcile/steps/collect.ts",
      "suspects(pass.facts, await sweep(pass), hinted)",
      "suspects(pass.facts, [], hinted)",
    ),
  ),
  ...shownBy(
    "late create/vm",
    guard(
      "a machine that is not its claim's attempt is removed at once",
      "strays go",
      "lifecycle/launch/attempts.ts",
      '...orderRemoval(facts, { machineId, claim, claimUid, reason, drain, tombstone: state === "recorded" }),',
      "...orderRemoval(facts, { machineId, claim, claimUid, reason, drain, goneAtMs: facts.nowMs }),",
    ),
  ),
  ...shownBy(
    ["edits a pool's template"],
    guard(
      "nodes that are going count against the budget",
      "budgets",
      "disruption/candidates/budgets.ts",
      "Math.max(0, most - disrupted)",
      "most",
    ),
  ),
  ...shownBy(
    ["edits a pool's template", "a lone replica"],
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
  ),
  ...shownBy(
    ["a partition cuts off every node"],
    guard("repair stops when many nodes are unhealthy", "budgets", "disruption/repair/repair.ts", "unhealthy > most"),
  ),
  ...shownBy(
    ["a limit"],
    guard(
      "launched nodes count against their pool's limit",
      "limits",
      "lifecycle/pools/limits.ts",
      "staying.get(name) ?? {}",
      "{}",
    ),
  ),
  ...shownBy(
    ["a cap on the price"],
    guard(
      "machines' prices count against the cap",
      "limits",
      "lifecycle/pools/caps.ts",
      "left - Math.max(price, 0)",
      "left",
    ),
  ),
  ...shownBy(
    ["a cap on nodes", "strips the finalizers of a claim and its Node, and deletes both"],
    guard(
      "a machine counts against the caps though its claim has gone",
      "limits",
      "lifecycle/pools/caps.ts",
      "...Object.entries(counted),",
      "",
    ),
  ),
  ...shownBy(
    ["deletes a machine and its Node, and strips its claim"],
    guard(
      "a claim's attempt annotation is put back",
      "nothing left over",
      "lifecycle/advance-claims.ts",
      "...restoreAttempts(facts),",
      "",
    ),
  ),
  ...shownBy(
    ["requests"],
    guard(
      "a request's node that runs pods is not given back",
      "only unwanted",
      "lifecycle/requests/booked-nodes.ts",
      "runsWorkloads(facts, nodeOf(facts, claim)) ||",
      "",
    ),
  ),
  ...shownBy(
    "local volume/vm",
    guard(
      "a local volume holds its node",
      "no harm",
      "disruption/candidates/blockers.ts",
      "localVolumeOn(facts, candidate.name)",
      "undefined",
    ),
  ),
  ...shownBy(
    "bare pod/vm",
    guard(
      "a pod with no controller keeps its node",
      "no harm",
      "disruption/candidates/blockers.ts",
      "method.evictsIrreplaceablePods",
      "true",
    ),
  ),
  ...shownBy(
    ["expireAfter is minutes or less"],
    guard(
      "an expireAfter that is too short is set aside",
      "no needless wait",
      "disruption/replacement/expiry.ts",
      "!claim.metadata.annotations?.[ANNOTATION.plan]",
      "true",
    ),
  ),
  ...shownBy(
    ["leaves a VM with our tags and no claim"],
    guard(
      "a leak is metered",
      "spend is the bill",
      "report/spend/lives.ts",
      "!found || !ownedBy(facts, found.tags)",
      "!found || !lives.has(key)",
    ),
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
