// The part of the disrupt step that plans: searches, and the proposals that they lead to.
import { noticePodEvents } from "../../disruption/candidates/activity.ts";
import { candidatesFor } from "../../disruption/candidates/blockers.ts";
import { areFresh, disruptableAmong, nodeNamesOf } from "../../disruption/candidates/disruptable-nodes.ts";
import { isMove, nextProposals, proposeMove, revalidate } from "../../disruption/commands/proposals.ts";
import { isLarge } from "../../disruption/commands/sample.ts";
import { concludeSearch, dueSearch } from "../../disruption/commands/searches.ts";
import { startCommand } from "../../disruption/commands/start.ts";
import type { Method, Search } from "../../disruption/methods/method.ts";
import { nextInLine } from "../../disruption/replacement/replace.ts";
import { forget } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { SECOND } from "../../util/time.ts";
import { apply } from "../apply/apply.ts";
import { wakeBy, type Pass } from "../pass-state.ts";
import { workloadsToMove } from "../read/deployments.ts";
import { refreshPods } from "../read/fresh-pods.ts";
import { readLocalVolumes } from "../read/local-volumes.ts";
import { readQuota } from "../read/quota.ts";
import { agreeOn } from "./commitments.ts";

/** Each command is planned on top of the last, so a large roll is started over several passes. */
const MOST_SEARCHES = 10;
/** Each plan of a pass counts the cluster's nodes once. */
const MOST_PLANNED_NODES = 1000;
const plannedNodes = new WeakMap<Pass, number>();

export const hasPlanned = (pass: Pass): boolean => plannedNodes.has(pass);

/** New pods wait for the pass in progress, so one in a large cluster plans only so often. The next pass goes on. */
function mayPlan(pass: Pass): boolean {
  if ((plannedNodes.get(pass) ?? 0) < MOST_PLANNED_NODES) return true;
  wakeBy(pass, pass.ports.nowMs() + SECOND);
  return false;
}

function countPlan(pass: Pass): void {
  if (isLarge(pass.facts)) plannedNodes.set(pass, (plannedNodes.get(pass) ?? 0) + pass.facts.nodes.size);
}

export async function actOnProposals(pass: Pass): Promise<void> {
  for (let round = 0; round < MOST_SEARCHES; round++) {
    const due = nextProposals(pass.facts);
    const mayBuy = due.some(([, proposal]) => isMove(proposal));
    if (due.length === 0 || (mayBuy && !mayPlan(pass))) break;
    if (mayBuy) countPlan(pass);
    const names = due.flatMap(([, { claims }]) => nodeNamesOf(disruptableAmong(pass.facts, claims)));
    const [workloads] = await Promise.all([workloadsToMove(pass), refreshPods(pass, names), mayBuy && readQuota(pass)]);
    await readLocalVolumes(pass);
    await apply(pass, [noticePodEvents(pass.facts)]);
    const id = pass.ports.randomText(8);
    const decide = (facts: Facts) => ({ decisions: revalidate(facts, workloads, due, id) });
    const first = decide(pass.facts);
    const { decisions, isAgreed } = mayBuy ? await agreeOn(pass, first, decide) : { ...first, isAgreed: true };
    await apply(pass, isAgreed ? decisions : [due.map(([key]) => forget("proposals", key))]);
    if (!mayBuy) break;
  }
  const { facts } = pass;
  const soonestMs = isLarge(facts) ? facts.nowMs + SECOND : 0;
  for (const { notBeforeMs } of Object.values(facts.ledger.proposals)) wakeBy(pass, Math.max(soonestMs, notBeforeMs));
}

async function searchFor(pass: Pass, method: Method): Promise<Search | undefined> {
  if (!mayPlan(pass)) return undefined;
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

export async function startCommands(pass: Pass, method: Method): Promise<void> {
  for (let round = 0; round < MOST_SEARCHES; round++) {
    const search = await searchFor(pass, method);
    if (!search) return;
    const [workloads] = await Promise.all([workloadsToMove(pass), readQuota(pass)]);
    // A batch is too costly to plan twice, so its pods are read first.
    const { batch = [] } = isLarge(pass.facts) ? nextInLine(pass.facts, workloads, search) : {};
    if (!areFresh(pass.facts, batch)) {
      await refreshPods(pass, nodeNamesOf(batch));
      continue;
    }
    countPlan(pass);
    const id = pass.ports.randomText(8);
    const decide = (facts: Facts) => {
      const outcome = method.findCommand!(facts, workloads, search, id);
      // With no validation period, the choice stands only if it was made on pods that were read directly.
      const nodes = outcome.found?.flatMap(({ candidates }) => candidates) ?? [];
      const fresh = areFresh(facts, nodes) ? (outcome.found ?? []) : [];
      return { outcome, nodes, decisions: fresh.map((plan, at) => startCommand(facts, method, id + (at || ""), plan)) };
    };
    const { outcome, nodes, decisions } = await agreeOn(pass, decide(pass.facts), decide);
    await apply(pass, [concludeSearch(pass.facts, workloads, search, outcome)]);
    if (!outcome.found) return;
    if (decisions.length > 0) await apply(pass, decisions);
    else await refreshPods(pass, nodeNamesOf(nodes));
  }
  wakeBy(pass, pass.ports.nowMs() + SECOND);
}

export async function searchAndPropose(pass: Pass, method: Method): Promise<void> {
  const search = await searchFor(pass, method);
  if (!search) return;
  countPlan(pass);
  const workloads = await workloadsToMove(pass);
  const { proposals } = pass.facts.ledger;
  await apply(pass, [proposeMove(pass.facts, workloads, search)]);
  // The budget may have room for another.
  if (isLarge(pass.facts) && pass.facts.ledger.proposals !== proposals) wakeBy(pass, pass.ports.nowMs() + SECOND);
}
