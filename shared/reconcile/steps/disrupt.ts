import { noticePodEvents, showActivity } from "../../disruption/candidates/activity.ts";
import { disruptableNodes } from "../../disruption/candidates/disruptable-nodes.ts";
import { isMove, nextProposals, proposeEach } from "../../disruption/commands/proposals.ts";
import { isLarge } from "../../disruption/commands/sample.ts";
import { markDeletionCandidates } from "../../disruption/emptying/deletion-candidates.ts";
import { setDeletionCosts } from "../../disruption/emptying/deletion-costs.ts";
import { METHODS } from "../../disruption/methods/methods.ts";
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
import { forgetWhere, type Effect } from "../../model/effects.ts";
import { podsOn, type Facts } from "../../model/facts.ts";
import { hasLocalVolumes } from "../../model/workloads/local-volumes.ts";
import { isDeleting } from "../../model/objects.ts";
import { isPaused } from "../../model/pause.ts";
import { MINUTE, SECOND } from "../../util/time.ts";
import { apply } from "../apply/apply.ts";
import { applyInTurn } from "../apply/in-turn.ts";
import { wakeBy, type Pass } from "../pass-state.ts";
import { isResting } from "../ports.ts";
import { readLocalVolumes } from "../read/local-volumes.ts";
import { readQuota } from "../read/quota.ts";
import { advanceClaims } from "./advance-claims.ts";
import { agreeOn } from "./commitments.ts";
import { actOnProposals, hasPlanned, searchAndPropose, startCommands } from "./find-moves.ts";
import { followUp } from "./follow-commands.ts";
import { launch } from "./launch.ts";
import { provision } from "./provision.ts";

const MOST_WRITES = 200;
/** How often every node of a large cluster is looked at, unless moves are being found. */
const SURVEY_EVERY_MS = 5 * SECOND;
/** A move that can never be confirmed must not hold up repair and expiry. */
const MOVE_GOES_FIRST_MS = 3 * MINUTE;

/** Removes and replaces nodes: expiry and repair, static pools, then each disruption method. */
export async function disrupt(pass: Pass): Promise<void> {
  const { ports, cluster, facts: before } = pass;
  const key = `surveyed:${cluster.name}`;
  const isMoveDue = nextProposals(before).some(
    ([, proposal]) => isMove(proposal) && before.nowMs < proposal.notBeforeMs + MOVE_GOES_FIRST_MS,
  );
  const surveys = !isLarge(before) || !(isMoveDue || isResting(ports, key));
  if (surveys) await surveyNodes(pass);
  await followUp(pass);
  await scaleStaticPools(pass);
  await actOnProposals(pass);

  if (surveys) await applyMethods(pass);
  else wakeBy(pass, Math.max(ports.nowMs() + SECOND, Number(ports.cache.get(key) ?? 0)));
  if (surveys && isLarge(before) && !hasPlanned(pass)) ports.cache.set(key, ports.nowMs() + SURVEY_EVERY_MS);

  if (pass.facts.claims === before.claims) return;
  const changed = [...pass.facts.claims.values()].filter((claim) => {
    const old = before.claims.get(claim.metadata.name);
    return !old || isDeleting(old) !== isDeleting(claim);
  });
  if (changed.length === 0) return;
  if (pass.lookOut === "seen") return wakeBy(pass, ports.nowMs());
  // The pods of a node that was deleted with no command get their new node before they are evicted.
  if (changed.some(isDeleting)) await provision(pass);
  await launch(pass);
  await advanceClaims(pass);
}

/** Notes what has changed on each node, and removes those that are too old or unhealthy. */
async function surveyNodes(pass: Pass): Promise<void> {
  const { facts } = pass;
  await applyInTurn(pass, [
    noticePodEvents(facts),
    recordLoads(facts),
    forgetGoneClaims(facts),
    reportLateTaints(facts),
    trackRollouts(facts),
    ...firstWrites(pass, markDrift(facts)),
    ...showExpiryProblems(facts),
  ]);
  if (needsLocalVolumes(pass)) await readLocalVolumes(pass);
  await apply(pass, [...decideRepairs(pass.facts), ...decideExpiry(pass.facts)]);
}

async function applyMethods(pass: Pass): Promise<void> {
  for (const method of METHODS) {
    if (method.findCommand) await startCommands(pass, method);
    else if (method.validation?.findMove) await followUp(pass).then(() => searchAndPropose(pass, method));
    else await apply(pass, [proposeEach(pass.facts, method)]);
  }
  const { facts } = pass;
  await applyInTurn(pass, [
    ...firstWrites(
      pass,
      disruptableNodes(facts).map((node) => showActivity(facts, node)),
    ),
    ...disruptableNodes(facts).map((node) => announceBlockers(facts, node)),
    wakeForRenewals(facts),
    ...firstWrites(pass, markDeletionCandidates(facts)),
  ]);
}

/** An edit can concern every node. No pod waits for these writes, so they are spread over passes. */
function firstWrites(pass: Pass, decisions: Effect[][]): Effect[][] {
  let writes = 0;
  const isWrite = ({ kind }: Effect) => kind === "patch" || kind === "patchStatus";
  const kept = decisions.filter((effects) => effects.length > 0 && (!effects.some(isWrite) || ++writes <= MOST_WRITES));
  if (writes > MOST_WRITES) wakeBy(pass, pass.ports.nowMs() + SURVEY_EVERY_MS);
  return kept;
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
