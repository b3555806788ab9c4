import { noticePodEvents, showActivity } from "../../disruption/candidates/activity.ts";
import { candidatesFor } from "../../disruption/candidates/blockers.ts";
import {
  areFresh,
  disruptableAmong,
  disruptableNodes,
  nodeNamesOf,
} from "../../disruption/candidates/disruptable-nodes.ts";
import { commitCommands, readyCommands } from "../../disruption/commands/commit.ts";
import { followCommands } from "../../disruption/commands/follow.ts";
import { dueProposals, proposeEach, proposeMove, revalidate } from "../../disruption/commands/proposals.ts";
import { concludeSearch, dueSearch } from "../../disruption/commands/searches.ts";
import { startCommand } from "../../disruption/commands/start.ts";
import { markDeletionCandidates } from "../../disruption/emptying/deletion-candidates.ts";
import { setDeletionCosts } from "../../disruption/emptying/deletion-costs.ts";
import type { Method, Search } from "../../disruption/methods/method.ts";
import { methodOf, METHODS } from "../../disruption/methods/methods.ts";
import { reportLateTaints } from "../../disruption/repair/late-taints.ts";
import { repairBackoffKey } from "../../disruption/repair/repair-backoff.ts";
import { decideRepairs, dueFaultOf } from "../../disruption/repair/repair.ts";
import { markDrift } from "../../disruption/replacement/drift.ts";
import { decideExpiry, expiredClaims, showExpiryProblems } from "../../disruption/replacement/expiry.ts";
import { wakeForRenewals } from "../../disruption/replacement/renewal-times.ts";
import { trackRollouts } from "../../disruption/replacement/version-drift.ts";
import { decideStaticPools, staticShortfalls } from "../../disruption/static-pools.ts";
import { announceBlockers } from "../../disruption/why-kept.ts";
import { recordLoads } from "../../lifecycle/pools/trend.ts";
import { claimsIn, nodeOf, ourClaims } from "../../model/claims.ts";
import { forget, forgetWhere, type Effect } from "../../model/effects.ts";
import { podsOn, type Facts } from "../../model/facts.ts";
import { hasLocalVolumes, noticeLocalVolumes } from "../../model/local-volumes.ts";
import { isDeleting } from "../../model/objects.ts";
import { isPaused } from "../../model/pause.ts";
import { SECOND } from "../../util/time.ts";
import { apply } from "../apply/apply.ts";
import { update, wakeBy, type Pass } from "../pass-state.ts";
import { workloadsToMove } from "../read/deployments.ts";
import { refreshPods } from "../read/fresh-pods.ts";
import { readQuota } from "../read/quota.ts";
import { advanceClaims } from "./advance-claims.ts";
import { agreeOn } from "./commitments.ts";
import { launch } from "./launch.ts";
import { provision } from "./provision.ts";
import { surge } from "./surge.ts";

/** Each command is planned on top of the last, so a large roll is started over several passes. */
const MOST_SEARCHES = 10;
const MOST_ROUNDS = 5;
const READ_VOLUMES = "read local volumes";

/** Removes and replaces nodes: expiry and repair, static pools, then each disruption method. */
export async function disrupt(pass: Pass): Promise<void> {
  const before = pass.facts;
  await apply(pass, [
    noticePodEvents(before),
    recordLoads(before),
    forgetGoneClaims(before),
    reportLateTaints(before),
    trackRollouts(before),
    ...markDrift(before),
    ...showExpiryProblems(before),
  ]);
  if (needsLocalVolumes(pass)) await readLocalVolumes(pass);
  await apply(pass, [...decideRepairs(pass.facts), ...decideExpiry(pass.facts)]);
  await followUp(pass);
  await scaleStaticPools(pass);

  await actOnProposals(pass);
  for (const method of METHODS) {
    if (method.findCommand) await startCommands(pass, method);
    else if (method.validation?.findMove) await searchAndPropose(pass, method);
    else await apply(pass, [proposeEach(pass.facts, method)]);
  }
  const { facts } = pass;
  await apply(pass, [
    ...disruptableNodes(facts).flatMap((node) => [showActivity(facts, node), announceBlockers(facts, node)]),
    wakeForRenewals(facts),
    ...markDeletionCandidates(facts),
  ]);

  const changed = [...pass.facts.claims.values()].filter((claim) => {
    const old = before.claims.get(claim.metadata.name);
    return !old || isDeleting(old) !== isDeleting(claim);
  });
  if (changed.length === 0) return;
  // The pods of a node that was deleted with no command get their new node before they are evicted.
  if (changed.some(isDeleting)) await provision(pass);
  await launch(pass);
  await advanceClaims(pass);
}

async function scaleStaticPools(pass: Pass): Promise<void> {
  const shortfalls = staticShortfalls(pass.facts).map(([, missing]) => missing);
  const mayBuy = shortfalls.some((missing) => missing > 0);
  if (mayBuy) await readQuota(pass);
  if (shortfalls.some((missing) => missing < 0) && !isPaused(pass.facts)) await readLocalVolumes(pass);
  const id = pass.ports.randomText(8);
  const decide = (facts: Facts) => ({ decisions: decideStaticPools(facts, id) });
  const first = decide(pass.facts);
  await apply(pass, (mayBuy ? await agreeOn(pass, first, decide) : first).decisions);
}

/** Left to the timer's passes, since no pod waits for it. */
export async function orderScaleDowns(pass: Pass): Promise<void> {
  if (!pass.wake.inline && !isPaused(pass.facts)) await apply(pass, [setDeletionCosts(pass.facts)]);
}

function forgetGoneClaims({ ledger, claims, pools }: Facts): Effect[] {
  const ofPools = new Set([...pools.keys()].map(repairBackoffKey));
  return (["activity", "verdicts", "holds", "setbacks"] as const).flatMap((section) =>
    forgetWhere(ledger, section, (_, key) => !claims.has(key.split("/")[0]!) && !ofPools.has(key)),
  );
}

/** Whether a node may be about to go for its age or its health, or may have lost the volume that kept it. */
function needsLocalVolumes({ facts, wake }: Pass): boolean {
  if (expiredClaims(facts).length > 0 || ourClaims(facts).some((claim) => dueFaultOf(facts, claim))) return true;
  // A node that is still starting may be timed out, under whatever its pods have stored.
  const starting = claimsIn(facts, "registered").flatMap((claim) => podsOn(facts, nodeOf(facts, claim)));
  return !wake.inline && (hasLocalVolumes(facts) || starting.some(({ spec }) => spec.volumes?.length));
}

/** A list of every volume can be large, so it is read only before a node is chosen, or while a volume keeps one. */
async function readLocalVolumes(pass: Pass, isAgain = false): Promise<void> {
  if (pass.tried.has(READ_VOLUMES) && !isAgain) return;
  const { items } = await pass.kube.list("PersistentVolume");
  pass.tried.set(READ_VOLUMES, true);
  await apply(pass, [noticeLocalVolumes(pass.facts, items)]);
}

/** Takes every command as far as it can go now. */
async function followUp(pass: Pass): Promise<void> {
  const follow = async () => {
    for (let round = 0; round < MOST_ROUNDS; round++) if (!(await apply(pass, followCommands(pass.facts)))) return;
  };
  await follow();
  await surge(pass);
  const names = readyCommands(pass.facts).flatMap(({ candidates }) => nodeNamesOf(candidates));
  if (names.length === 0) return;
  // A read from before the taint could miss a pod that must not be disrupted.
  update(pass, { freshNodes: new Map([...pass.facts.freshNodes].filter(([name]) => !names.includes(name))) });
  await refreshPods(pass, names);
  await readLocalVolumes(pass, true);
  await apply(pass, [commitCommands(pass.facts)]);
  await follow();
}

async function actOnProposals(pass: Pass): Promise<void> {
  const due = dueProposals(pass.facts);
  if (due.length > 0) {
    const mayBuy = due.some(([, proposal]) => methodOf(proposal).validation?.findMove !== undefined);
    const names = due.flatMap(([, { claims }]) => nodeNamesOf(disruptableAmong(pass.facts, claims)));
    const [workloads] = await Promise.all([workloadsToMove(pass), refreshPods(pass, names), mayBuy && readQuota(pass)]);
    await readLocalVolumes(pass);
    await apply(pass, [noticePodEvents(pass.facts)]);
    const id = pass.ports.randomText(8);
    const decide = (facts: Facts) => ({ decisions: revalidate(facts, workloads, id) });
    const first = decide(pass.facts);
    const { decisions, isAgreed } = mayBuy ? await agreeOn(pass, first, decide) : { ...first, isAgreed: true };
    await apply(pass, isAgreed ? decisions : [due.map(([key]) => forget("proposals", key))]);
  }
  for (const { notBeforeMs } of Object.values(pass.facts.ledger.proposals)) wakeBy(pass, notBeforeMs);
}

async function searchFor(pass: Pass, method: Method): Promise<Search | undefined> {
  const candidates = candidatesFor(pass.facts, method).filter(
    (each) => !method.validation?.mustWait?.(pass.facts, each),
  );
  if (candidates.length === 0) return undefined;
  const wasBlocked = pass.facts.ledger.searches[method.reason]?.podBudgets !== undefined;
  const budgets = wasBlocked ? (await pass.kube.list("PodDisruptionBudget")).items : undefined;
  const search = dueSearch(pass.facts, method, candidates, budgets);
  if (Array.isArray(search)) return void (await apply(pass, [search]));
  const { ledger } = pass.facts;
  await readLocalVolumes(pass);
  return pass.facts.ledger === ledger ? search : searchFor(pass, method);
}

async function startCommands(pass: Pass, method: Method): Promise<void> {
  for (let round = 0; round < MOST_SEARCHES; round++) {
    const search = await searchFor(pass, method);
    if (!search) return;
    const [workloads] = await Promise.all([workloadsToMove(pass), readQuota(pass)]);
    const id = pass.ports.randomText(8);
    const decide = (facts: Facts) => {
      const outcome = method.findCommand!(facts, workloads, search, id);
      // With no validation period, the choice stands only if it was made on pods that were read directly.
      const fresh = outcome.found && areFresh(facts, outcome.found.candidates) ? outcome.found : undefined;
      return { outcome, decisions: fresh ? [startCommand(facts, method, id, fresh)] : [] };
    };
    const { outcome, decisions } = await agreeOn(pass, decide(pass.facts), decide);
    await apply(pass, [concludeSearch(pass.facts, workloads, search, outcome)]);
    if (!outcome.found) return;
    if (decisions.length > 0) await apply(pass, decisions);
    else await refreshPods(pass, nodeNamesOf(outcome.found.candidates));
  }
  wakeBy(pass, pass.ports.nowMs() + SECOND);
}

async function searchAndPropose(pass: Pass, method: Method): Promise<void> {
  await followUp(pass);
  const search = await searchFor(pass, method);
  if (!search) return;
  const workloads = await workloadsToMove(pass);
  await apply(pass, [proposeMove(pass.facts, workloads, search)]);
}
