import type { Cluster } from "../api/cluster.ts";
import { timeOutUninitialized } from "../lifecycle/join/initialize.ts";
import { withReservedCapacity } from "../lifecycle/pools/reserved-capacity.ts";
import { tidyLedger } from "../lifecycle/tidy-ledger.ts";
import { attemptOf, ourClaims } from "../model/claims.ts";
import { SECOND } from "../util/time.ts";
import { apply } from "./apply/apply.ts";
import { sendEvents } from "./apply/events.ts";
import { applyOnFreshPods } from "./apply/on-fresh-pods.ts";
import {
  isVeryLarge,
  Superseded,
  update,
  wakeBy,
  warnAndContinue,
  warning,
  type Pass,
  type Wake,
} from "./pass-state.ts";
import type { Ports } from "./ports.ts";
import { readOfferings } from "./read/offerings.ts";
import { openPass } from "./read/open-pass.ts";
import { overrunOf } from "./read/overrun.ts";
import { storePods } from "./read/pod-index.ts";
import { advanceClaims } from "./steps/advance-claims.ts";
import { collect, countUnclaimed } from "./steps/collect.ts";
import { readCommitments, shareCommitments } from "./steps/commitments.ts";
import { disrupt, orderScaleDowns } from "./steps/disrupt.ts";
import { keepRoom } from "./steps/keep-room.ts";
import { noticeDeletions } from "./steps/notice-deletions.ts";
import { observe } from "./steps/observe.ts";
import { openNodes } from "./steps/open-nodes.ts";
import { provision } from "./steps/provision.ts";
import { recordDemand } from "./steps/record-demand.ts";
import { meterSpend } from "./steps/record-spend.ts";
import { countDecisions, report } from "./steps/report.ts";
import { takeRequests, tendBookedNodes } from "./steps/requests.ts";
import { launchUncontested, noticeRivals, standBy, tellOfRivals } from "./steps/rivals.ts";
import { classStatuses, poolStatuses } from "./steps/statuses.ts";
import { appendToJournal } from "./store/journal.ts";
import { establish } from "./store/ledger.ts";
import { afterNewPods, hasUnplannedPods } from "./turns.ts";

type Step = (pass: Pass) => Promise<unknown>;

const STEPS: Record<Cluster["mode"] | "standBy", Step[]> = {
  manage: [
    tellOfRivals,
    noticeDeletions,
    (pass) => apply(pass, classStatuses(pass.facts)),
    // In a very large cluster new pods go first, and the claims are advanced after their launch.
    async (pass) => (isVeryLarge(pass.facts.nodes.size) && hasUnplannedPods(pass.facts)) || advanceClaims(pass),
    countUnclaimed,
    takeRequests,
    provision,
    launchUncontested,
    openNodes,
    advanceClaims,
    keepRoom,
    tendBookedNodes,
    afterNewPods("disrupted", disrupt),
    orderScaleDowns,
    afterNewPods("collected", collect),
    (pass) => apply(pass, [...poolStatuses(pass.facts), tidyLedger(pass.facts)]),
    report,
  ],
  // Beside a live Karpenter, Joinery starts nothing for a pool. It still follows its own machines, so that none leaks.
  standBy: [
    tellOfRivals,
    standBy,
    noticeDeletions,
    (pass) => applyOnFreshPods(pass, timeOutUninitialized),
    advanceClaims,
    countUnclaimed,
    launchUncontested,
    openNodes,
    collect,
    (pass) => apply(pass, [tidyLedger(pass.facts)]),
    report,
  ],
  observe: [observe],
};

export interface PassResult {
  wakeAtMs: number;
  warnings: string[];
  machines: number;
  nodes?: number;
  confirmedReportAtMs?: number;
  /** Whether a pod that is bound may have taken room that must be refilled. */
  keepsRoom?: boolean;
  /** What the steps that failed threw. The others ran all the same. */
  errors: unknown[];
}

/** Observe, decide, record, act: once, for one cluster. */
export async function runPass(given: Ports, cluster: Cluster, wake: Wake): Promise<PassResult> {
  const damage = new Set<string>();
  const ports = { ...given, blobs: { ...given.blobs, onDamage: (message: string) => void damage.add(message) } };
  const { pass, overlays } = await openPass(ports, cluster, wake);
  const { errors, facts: opened } = pass;
  const recordSpend = meterSpend(pass);
  try {
    if (cluster.mode === "manage") await establish(pass);
    await noticeRivals(pass);
    const [overlayStatuses] = await Promise.all([readOfferings(pass, overlays), readCommitments(pass)]);
    update(pass, { commitments: withReservedCapacity(pass.facts) });
    if (!pass.rivals.karpenter) await apply(pass, overlayStatuses);
    for (const step of STEPS[pass.rivals.karpenter ? "standBy" : cluster.mode]) {
      update(pass);
      await step(pass).catch((error: unknown) => {
        if (!pass.stored || error instanceof Superseded) throw error;
        errors.push(error);
      });
    }
    await shareCommitments(pass);
  } catch (error) {
    if (error instanceof Superseded) wakeBy(pass, ports.nowMs() + SECOND);
    else errors.push(error);
  }
  pass.lookOut = "ended";

  countDecisions(pass);
  await Promise.all([
    sendEvents(pass),
    appendToJournal(ports.blobs, cluster.name, pass.notes).catch(warning(pass, "Could not write the journal")),
    !isVeryLarge(opened.nodes.size) &&
      storePods(ports, cluster, wake).catch(warning(pass, "Could not store the pod index")),
    recordDemand(pass, opened),
    recordSpend(),
  ]);
  for (const message of damage) warnAndContinue(pass, "Could not use all of a blob", message);
  const overrun = overrunOf(pass);
  if (overrun) errors.push(overrun);
  const machines = ourClaims(pass.facts).filter((claim) => attemptOf(pass.facts, claim)).length;
  const keepsRoom = pass.facts.roomSources !== undefined;
  const { wakeAtMs, warnings, confirmedReportAtMs } = pass;
  return { wakeAtMs, warnings, confirmedReportAtMs, machines, nodes: opened.nodes.size, keepsRoom, errors };
}
