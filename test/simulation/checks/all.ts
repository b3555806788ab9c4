import { Violation, type Stage } from "../stage.ts";
import { checkBudgets } from "./budgets.ts";
import { checkDeletions } from "./deletions.ts";
import { checkMoves } from "./harm.ts";
import { checkLimits, checkRegistration, checkStrays } from "./launches.ts";
import { checkOpenings } from "./openings.ts";
import { checkPauses } from "./pauses.ts";
import { checkRequests } from "./requests.ts";
import { checkStandingBy } from "./rivals.ts";
import { checkScopes } from "./scopes.ts";
import { checkSpend } from "./spend.ts";
import { checkSurges } from "./surges.ts";
import { checkWaits } from "./waits.ts";
import { checkIdleMachines, checkPurchases } from "./waste.ts";
import { Witness } from "./witness.ts";

/** A pass catches what it throws, so a plain bug could otherwise hide behind a retry that works. */
const BUG =
  /Cannot (read|assign|add|convert)|is not (a function|iterable|defined)|Invalid time|is invalid:|not be understood/;

const CHECKS = [
  checkDeletions,
  checkRegistration,
  checkStrays,
  checkLimits,
  checkBudgets,
  checkMoves,
  checkIdleMachines,
  checkPurchases,
  checkWaits,
  checkOpenings,
  checkRequests,
  checkSurges,
  checkPauses,
  checkStandingBy,
];

export interface Outcome {
  violation?: { rule: string; message: string };
  counts: Record<string, number>;
  story?: string;
}

/** Plays a story with every check on. */
export async function play(stage: Stage, story: () => Promise<void>, wantsStory: boolean): Promise<Outcome> {
  const { world, counts } = stage;
  const witness = new Witness(stage);
  for (const check of CHECKS) check(witness);
  checkScopes(stage);
  const checkBill = checkSpend(stage);

  let violation: Outcome["violation"];
  try {
    await story();
    // An adopted machine's spend is Joinery's for only part of its bill.
    if (!stage.hasInherited && !stage.needsAdoption) await checkBill();
  } catch (error) {
    const isViolation = error instanceof Violation;
    violation = { rule: isViolation ? error.rule : "no errors", message: isViolation ? error.message : error.stack };
  }
  for (const { level, message, fields = {} } of world.host.logs) {
    if (fields.action) stage.count(`path: ${fields.action} (${fields.reason})`);
    else if (level !== "info" && BUG.test(String(fields.error)))
      violation ??= { rule: "no errors", message: `${message}: ${fields.error}` };
  }
  for (const { reason, message = "" } of stage.cluster.events("ReconcileFailed"))
    violation ??= { rule: "no errors", message: `${reason}: ${message}` };
  for (const { kind, createdBy } of world.azure.machinesEverMade())
    if (createdBy === "app")
      stage.count(`total: ${{ vm: "VMs", agentPool: "agent pools", aksMachine: "AKS machines" }[kind]} made`);
  counts["total: invocations"] = world.host.invocations.length;
  counts["total: simulated minutes"] = Math.round((world.nowMs - world.host.invocations[0].startedAtMs) / 60_000);
  return { violation, counts, story: wantsStory ? world.story() : undefined };
}
