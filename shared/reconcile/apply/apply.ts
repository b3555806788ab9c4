import { nameIn } from "../../api/resource-id.ts";
import { decideDeletion } from "../../lifecycle/remove/removals.ts";
import { attemptOf, nodeOf, ourClaims, poolOf } from "../../model/claims.ts";
import type { Effect, KubeObject, Note } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { mayReach } from "../../model/kinds/kinds.ts";
import { keyOf } from "../../model/ledger/ledger.ts";
import { fullName } from "../../model/objects.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { messageOf } from "../../util/text.ts";
import { SECOND } from "../../util/time.ts";
import { update, wakeBy, warnAndContinue, type Pass } from "../pass-state.ts";
import { confirmNoKarpenter } from "../read/leases.ts";
import { commit, fence, problemWith } from "../store/ledger.ts";
import { markUnavailable } from "../store/regions.ts";
import { applyToCluster, isRefusal, mergeWrites, type Changes } from "./apply-to-cluster.ts";
import { countEviction, onePerBudget } from "./evictions.ts";
import { patchPods } from "./patch-pods.ts";

const RETRY_MS = 15 * SECOND;

const NOT_ACTIONS = ["record", "afterwards", "event", "note", "requeue", "patchPod"] as const;
type Action = Exclude<Effect, { kind: (typeof NOT_ACTIONS)[number] }>;

const isAction = (effect: Effect): effect is Action => !(NOT_ACTIONS as readonly string[]).includes(effect.kind);

/** Whether it would make a call. */
export const isNewAction = (pass: Pass, effect: Effect): boolean =>
  isAction(effect) && !pass.tried.has(keyOfAction(effect));

interface Batch {
  changes: Changes;
  /** Effects that follow from what was done. */
  later: Effect[];
  podPatches: Extract<Effect, { kind: "patchPod" }>[];
}

/**
 * Carries out decisions: first all their records, in one write, and then each one's actions in order.
 * Says whether the facts have changed. `isLeftOut` is asked just before each decision's actions.
 */
export async function apply(
  pass: Pass,
  decisions: Effect[][],
  isLeftOut?: (effects: Effect[]) => boolean,
): Promise<boolean> {
  const refused = decisions.filter((effects) => effects.some(problemWith));
  if (refused.length > 0) return applyAllBut(pass, decisions, refused);
  const acting = decisions.filter((effects) => effects.length > 0);
  if (acting.length === 0) return false;
  const effects = acting.flat();
  await confirmNoKarpenter(pass, effects);
  const recorded = await commit(pass, effects);
  const { refusedNodes, patchedPods } = pass.facts;
  const batch: Batch = { changes: new Map(), later: [], podPatches: [] };
  await mapConcurrent(acting, async (each) => isLeftOut?.(each) || carryOut(pass, each, batch));
  mergeWrites(pass, batch.changes);
  await patchPods(pass, batch.podPatches);
  const followed = batch.later.length > 0 && (await apply(pass, [batch.later]));
  const hasLearnt = pass.facts.refusedNodes !== refusedNodes || pass.facts.patchedPods !== patchedPods;
  return recorded || followed || batch.changes.size > 0 || hasLearnt;
}

/** A decision that cannot be recorded is not carried out, and fails the pass. The others go ahead. */
async function applyAllBut(pass: Pass, decisions: Effect[][], refused: Effect[][]): Promise<boolean> {
  const changed = await apply(
    pass,
    decisions.filter((effects) => !refused.includes(effects)),
  );
  const bad = refused.flat().filter(problemWith);
  const error = new Error(problemWith(bad[0]!));
  // The caller would go on to buy a machine that nothing has recorded.
  if (bad.some((effect) => effect.kind === "record" && effect.section === "launches")) throw error;
  if (!pass.errors.some((known) => messageOf(known) === error.message)) pass.errors.push(error);
  return changed;
}

async function carryOut(pass: Pass, effects: Effect[], batch: Batch): Promise<void> {
  // A decision builds on its own writes, and on nobody else's.
  const versions = new Map<string, string>();
  for (const effect of effects) if (effect.kind === "requeue") wakeBy(pass, effect.atMs);
  for (const effect of effects) {
    if (effect.kind === "afterwards") batch.later.push(...effect.records);
    else if (effect.kind === "patchPod") batch.podPatches.push(effect);
    else if (effect.kind === "event") pass.events.push(effect);
    else if (effect.kind === "note") takeNote(pass, effect.note);
    else if (isAction(effect)) {
      const act = () => attempt(pass, effect, batch, versions);
      if (!(await (effect.kind === "evict" ? onePerBudget(pass, effect.pod, act) : act()))) return;
    }
  }
}

function takeNote(pass: Pass, note: Note): void {
  const { action, reason, message, claim, node, pool, pricePerHour } = note;
  pass.notes.push({ ...note, atMs: pass.ports.nowMs() });
  const fields = { cluster: pass.cluster.name, action, reason, detail: message, claim, node, pool, pricePerHour };
  if (action === "launchFailed") pass.ports.telemetry.log("warn", "Launch failed", fields);
  else pass.ports.telemetry.log("info", "Decision", fields);
}

async function attempt(pass: Pass, action: Action, batch: Batch, versions: Map<string, string>): Promise<boolean> {
  if (pass.cluster.mode === "observe") return false;
  const key = keyOfAction(action);
  const known = pass.tried.get(key);
  if (known !== undefined) return known;
  await fence(pass);
  try {
    if (action.kind === "markUnavailable") return await markUnavailable(pass, action).then(() => true);
    if (action.kind === "deleteResource" || action.kind === "setTags") return await applyToAzure(pass, action, batch);
    const outcome = await applyToCluster(pass, action, batch.changes, versions);
    if (action.kind === "evict" && outcome.worked) countEviction(pass, action.pod);
    if (!outcome.repeatable) pass.tried.set(key, outcome.worked && action.kind !== "evict");
    return outcome.worked;
  } catch (error) {
    pass.tried.set(key, false);
    warnAndContinue(pass, couldNot(action), error);
    if (isRefusal(error)) sayRefused(pass, action, messageOf(error));
    if (isRefusal(error) && action.kind === "patch" && action.object.kind === "Node") {
      const refusedNodes = new Map(pass.facts.refusedNodes).set(action.object.metadata.name, messageOf(error));
      update(pass, { refusedNodes });
    }
    wakeBy(pass, pass.ports.nowMs() + RETRY_MS);
    return false;
  }
}

async function applyToAzure(pass: Pass, action: Extract<Action, { kind: "deleteResource" | "setTags" }>, batch: Batch) {
  const { id } = action;
  if (!mayReach(pass.cluster, id)) throw new Error("it lies outside the cluster's scopes");
  const result = await (action.kind === "setTags"
    ? pass.ports.cloud.setTags(id, action.tags)
    : pass.ports.cloud.delete(id));
  pass.tried.set(keyOfAction(action), false);

  const machines = new Map(pass.facts.machines);
  machines.delete(keyOf(id));
  update(pass, { machines });
  if (action.kind === "deleteResource") batch.later.push(...decideDeletion(pass.facts, keyOf(id), result));
  if (result.state === "refused") warnAndContinue(pass, couldNot(action), result.error.message);
  if (result.state === "refused" && action.kind === "setTags") sayRefused(pass, action, result.error.message);
  return result.state === "accepted";
}

/** The app's log is the operator's, and the cause is often a policy that the cluster's own users must change. */
function sayRefused(pass: Pass, action: Action, words: string): void {
  const object = subjectOf(pass.facts, action);
  const message = `${couldNot(action)}: ${words}`;
  if (object) pass.events.push({ kind: "event", object, type: "Warning", reason: "WriteRefused", message });
}

function subjectOf(facts: Facts, action: Action): KubeObject | undefined {
  if (action.kind === "create") return poolOf(facts, action.claim);
  if (action.kind === "evict") return action.pod;
  if (action.kind === "setTags") {
    const name = nameIn(keyOf(action.id));
    // A VM's NIC and disk are named after it.
    return ourClaims(facts).find((claim) => {
      const machine = nameIn(attemptOf(facts, claim)?.machineId ?? "");
      return machine && name.startsWith(keyOf(machine));
    });
  }
  if (!("object" in action)) return undefined;
  const { object } = action;
  return ourClaims(facts).find((claim) => nodeOf(facts, claim)?.metadata.uid === object.metadata.uid) ?? object;
}

function targetOf(action: Action): string {
  if ("id" in action) return action.id;
  if ("ref" in action) return `${action.ref.kind} ${action.ref.name}`;
  if ("region" in action) return `${action.offering.reason} for ${action.region.location}`;
  const object = "claim" in action ? action.claim : "pod" in action ? action.pod : action.object;
  return `${object.kind} ${fullName(object)}`;
}

const keyOfAction = (action: Action): string => `${action.kind}/${targetOf(action)}`;

const VERBS: Partial<Record<Action["kind"], string>> = {
  markUnavailable: "store",
  patchStatus: "set the status of",
  revokeToken: "revoke bootstrap token",
  deleteResource: "delete",
  setTags: "tag",
};

const couldNot = (action: Action): string =>
  action.kind === "confirmAbsent"
    ? `Could not confirm that ${targetOf(action)} is gone`
    : `Could not ${VERBS[action.kind] ?? action.kind} ${targetOf(action)}`;
