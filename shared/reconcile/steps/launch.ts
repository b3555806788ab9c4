import { tokenSecret } from "../../bootstrap/token.ts";
import { countFailures } from "../../lifecycle/breaker/count.ts";
import { failLaunch } from "../../lifecycle/launch/attempts.ts";
import {
  decideLaunches,
  decideSubmission,
  recordAttempt,
  registrationTtlMs,
  type LaunchOrder,
  type Submission,
} from "../../lifecycle/launch/launch.ts";
import { claimsIn } from "../../model/claims.ts";
import type { Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { imageOf } from "../../model/machines/images.ts";
import type { MachineSpec } from "../../model/machines/machines.ts";
import { uidOf } from "../../model/objects.ts";
import { machineTags, tokenId } from "../../model/machines/ownership.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { messageOf } from "../../util/text.ts";
import { MINUTE, SECOND } from "../../util/time.ts";
import { apply } from "../apply/apply.ts";
import { applyInTurn } from "../apply/in-turn.ts";
import { update, wakeBy, type Pass } from "../pass-state.ts";
import { hasStatus } from "../ports.ts";
import { readQuota } from "../read/quota.ts";
import { startTurn } from "../turns.ts";
import { agreeOn } from "./commitments.ts";

/** Each chunk costs two ledger writes, and learns from the refusals of those before it. */
const CHUNK = 32;
const MOST_CHUNKS = 40;
/** Then the next pass carries on, so that nodes which are joining need not wait for a whole burst. */
const LAUNCH_FOR_MS = 20 * SECOND;
/** An attempt that could not be sent in this time belongs to a pass that has stalled. */
const SEND_WITHIN_MS = MINUTE;

/** Gives each claim that has no machine an attempt: recorded first, then sent once. */
export async function launch(pass: Pass): Promise<void> {
  if (claimsIn(pass.facts, "pending").length === 0) return;
  await readQuota(pass);
  const isOver = startTurn(pass, LAUNCH_FOR_MS);
  for (let chunk = 0; chunk < MOST_CHUNKS; chunk++) {
    if (isOver() && chunk > 0) return;
    const { sending, decisions } = await agreeOn(pass, nextChunk(update(pass)), nextChunk);
    if (sending.length === 0) return void (await applyInTurn(pass, decisions));
    await apply(pass, decisions);
    await apply(pass, await mapConcurrent(sending, (order) => send(pass, order)));
    await apply(pass, [countFailures(pass.facts)]);
    if (claimsIn(pass.facts, "pending").length === 0) return;
  }
  wakeBy(pass, pass.ports.nowMs());
}

/** What is decided about the claims that cannot be launched comes last. */
function nextChunk(facts: Facts): { sending: LaunchOrder[]; decisions: Effect[][] } {
  const { orders, decisions } = decideLaunches(facts);
  const sending = orders.slice(0, CHUNK);
  return { sending, decisions: sending.length > 0 ? sending.map((order) => recordAttempt(facts, order)) : decisions };
}

async function send(pass: Pass, order: LaunchOrder): Promise<Effect[]> {
  const { claim, choice, current } = order;
  const { attempt } = current;
  const token = attempt.hasToken
    ? { id: tokenId(uidOf(claim), attempt.number), secret: pass.ports.randomText(16) }
    : undefined;
  let spec: MachineSpec;
  try {
    spec = choice.template.spec({
      claim,
      attempt,
      size: choice.instanceType.size,
      image: imageOf(pass.facts, choice.nodeClass),
      labels: choice.labels,
      kubelet: choice.kubelet,
      tags: machineTags(pass.facts, claim, attempt.number, choice.nodeClass.spec.tags),
      token: token && `${token.id}.${token.secret}`,
    });
  } catch (error) {
    return failLaunch(pass.facts, claim, "InvalidNodeClass", messageOf(error), "refusal", { current: undefined });
  }
  const result = await submit(pass, order, spec, token);
  return decideSubmission(update(pass), order, result);
}

async function submit(
  pass: Pass,
  { claim, current }: LaunchOrder,
  spec: MachineSpec,
  token?: { id: string; secret: string },
): Promise<Submission> {
  const { ports, kube, facts } = pass;
  const { recordedAtMs } = current.attempt;
  try {
    if (token)
      await kube.create(tokenSecret({ ...token, claim, expiresAtMs: recordedAtMs + registrationTtlMs(facts, claim) }));
  } catch (error) {
    // This attempt was made before the ledger was lost, so its machine may exist, with a secret that we do not know.
    if (hasStatus(error, 409)) return { state: "exists" };
    return { state: "unsent", reason: `The bootstrap token could not be made: ${messageOf(error)}` };
  }
  if (ports.nowMs() > recordedAtMs + SEND_WITHIN_MS)
    return { state: "unsent", reason: "The pass stalled before it could call Azure" };
  return ports.cloud.create(spec);
}
