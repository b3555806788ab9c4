// What the suites that run on the real control plane have in common.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { operatorOf } from "../../sandbox/operator.ts";
import { startSandbox } from "../../sandbox/sandbox.ts";
import { Random } from "../../sandbox/simulate/random.ts";

/** Runs `work` in a sandbox whose boot times follow from the seed. With JOINERY_KEEP_LOGS set, its folder is kept. */
export async function inSandbox({ seed = 1, ...options }, work) {
  const random = new Random(seed);
  const dir = mkdtempSync(join(tmpdir(), "joinery-bench-"));
  const sandbox = await startSandbox({ dir, random: () => random.fraction(), ...options });
  try {
    return await work({ ...sandbox, ...operatorOf(sandbox.cluster, sandbox.azure) });
  } finally {
    await sandbox.stop();
    if (process.env.JOINERY_KEEP_LOGS) console.error(`Logs are in ${dir}`);
    else rmSync(dir, { recursive: true, force: true });
  }
}

export function liftQuota(azure, families) {
  for (const bucket of ["cores", ...families]) azure.control({ kind: "quota", bucket, limit: 1_000_000 });
}

/** Looks seldom, so that waiting takes little from what is being measured. */
export async function until(what, look, { everyMs = 2000, withinMs = 30 * 60_000 } = {}) {
  for (const deadlineMs = Date.now() + withinMs; Date.now() < deadlineMs; await sleep(everyMs)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`Timed out waiting until ${what}.`);
}

export const logOf = (world) => readFileSync(world.app.logFile, "utf8").split("\n");

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

/** Prints one figure beside its target, and fails the run if it is missed. */
export function result(what, figure, target = undefined, isMet = true) {
  console.log(`${what}: ${figure}${target ? ` (target: ${target}${isMet ? "" : "; MISSED"})` : ""}`);
  if (!isMet) process.exitCode = 1;
}

export const seconds = (ms) => `${(ms / 1000).toFixed(ms < 100_000 ? 2 : 0)} s`;
