// Patches to pods only make things cheaper, so none may fail a pass or hold it up for long.
import { refOf } from "../../api/kinds.ts";
import type { Pod } from "../../api/core/kubernetes.ts";
import type { Effect } from "../../model/effects.ts";
import { uidOf } from "../../model/objects.ts";
import { controllerOf, podName } from "../../model/workloads/pods.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { cached } from "../../util/memo.ts";
import { messageOf } from "../../util/text.ts";
import { MINUTE, SECOND } from "../../util/time.ts";
import { update, wakeBy, warnAndContinue, type Pass } from "../pass-state.ts";
import { hasStatus } from "../ports.ts";
import { fence } from "../store/ledger.ts";
import { startTurn } from "../turns.ts";
import { isRefusal } from "./apply-to-cluster.ts";

type PodPatch = Extract<Effect, { kind: "patchPod" }>;

/** The rest are left to the next pass, since new pods may be waiting for this one to end. */
const SEND_FOR_MS = 2 * SECOND;
const LAST_REPLY_MS = SECOND;
const BACKOFF_MS = { refused: 10 * MINUTE, failed: MINUTE };
const EVERY_POD = "*";
const OUT_OF_TIME = "patch/pods";

/** What refuses one replica refuses them all. */
const ownerOf = (pod: Pod) => controllerOf(pod) ?? uidOf(pod);

/** The pod has gone, or is no longer as it was read. */
const isOutdated = (error: unknown) =>
  hasStatus(error, 404, 409) || (hasStatus(error, 422) && /metadata\.uid|existing toleration/.test(messageOf(error)));

const lacksRight = (error: unknown) => hasStatus(error, 403) && messageOf(error).includes("cannot patch resource");

/** Sends the patches in order, a few at a time, and notes in `facts.patchedPods` how each ended. */
export async function patchPods(pass: Pass, patches: PodPatch[]): Promise<void> {
  const { ports, kube, cluster, facts } = pass;
  const due = patches.filter(({ pod }) => !facts.patchedPods?.has(uidOf(pod)));
  if (due.length === 0 || cluster.mode === "observe" || pass.tried.has(OUT_OF_TIME)) return;
  await fence(pass);
  const backoffs = backoffsOf(pass);
  const ended = new Map<string, boolean>();
  const isOver = startTurn(pass, SEND_FOR_MS);

  const backOff = (owner: string, what: string, error: unknown) => {
    if (backoffs.has(owner)) return;
    backoffs.set(owner, ports.nowMs() + (isRefusal(error) ? BACKOFF_MS.refused : BACKOFF_MS.failed));
    warnAndContinue(pass, `Could not patch ${what}`, error);
  };
  const isBackedOff = (pod: Pod) => backoffs.has(EVERY_POD) || backoffs.has(ownerOf(pod));

  const sending = mapConcurrent(due, async ({ pod, patch }) => {
    if (isBackedOff(pod) || isOver()) return;
    try {
      await kube.patch(refOf(pod), { ...patch, metadata: { ...patch.metadata, uid: uidOf(pod) } });
      ended.set(uidOf(pod), true);
    } catch (error) {
      ended.set(uidOf(pod), false);
      if (!isOutdated(error)) backOff(lacksRight(error) ? EVERY_POD : ownerOf(pod), `pod ${podName(pod)}`, error);
    }
  });
  const isAnswered = await Promise.race([sending, ports.sleep(SEND_FOR_MS + LAST_REPLY_MS)]);
  if (!isAnswered && ended.size === 0) backOff(EVERY_POD, "pods", "the API server or a webhook does not answer");

  for (const { pod } of due) if (isBackedOff(pod) && !ended.has(uidOf(pod))) ended.set(uidOf(pod), false);
  if (due.some(({ pod }) => !ended.has(uidOf(pod)))) {
    pass.tried.set(OUT_OF_TIME, false);
    wakeBy(pass, ports.nowMs() + SECOND);
  }
  update(pass, { patchedPods: new Map([...(facts.patchedPods ?? []), ...ended]) });
}

/** By owner: until when this instance leaves its pods alone. */
function backoffsOf({ ports, cluster }: Pass): Map<string, number> {
  const key = `pod-patches:${cluster.name}`;
  // One map throughout, since a refusal may come after its pass has ended.
  const backoffs = cached(ports.cache, key, () => new Map()) as Map<string, number>;
  for (const [owner, untilMs] of backoffs) if (untilMs <= ports.nowMs()) backoffs.delete(owner);
  return backoffs;
}
