// With no arguments: every check and every test. Arguments go to jest, which then runs alone.
import { availableParallelism } from "node:os";
import pLimit from "p-limit";
import { ALL_BUNDLES, ensureBuilt } from "./bundles.ts";
import { findPromtool } from "./promtool.ts";
import { passes, prettier } from "./run.ts";
import { azuriteProgram } from "./setup.js";
import { tool } from "./tools.ts";

const jest = (...args: string[]) =>
  passes("jest/bin/jest.js", args, ["--experimental-vm-modules", "--disable-warning=ExperimentalWarning"]);

const failed: string[] = [];

async function step(name: string, run: () => Promise<boolean>): Promise<void> {
  const startedMs = Date.now();
  const passed = await run();
  if (!passed) failed.push(name);
  console.error(`${passed ? "Passed" : "FAILED"}: ${name} (${Math.round((Date.now() - startedMs) / 1000)} s)`);
}

// Done first, so that no test's deadline has to cover a download.
for (const program of ["kubectl", "helm", "bicep"] as const) await tool(program);
await azuriteProgram();
await ensureBuilt(...ALL_BUNDLES);

const args = process.argv.slice(2);
if (args.length > 0) {
  await step("tests", () => jest(...args));
} else {
  if (!(await findPromtool())) console.error("SKIPPED: the checks by promtool. Put it on PATH to run them.");
  const cores = availableParallelism();
  const inTurn = pLimit(1);
  await Promise.all([
    step("tests", () => jest(`--maxWorkers=${Math.max(2, Math.min(8, cores))}`, "--ignoreProjects", "e2e")),
    inTurn(() => step("format", () => prettier("--check", "."))),
    inTurn(() => step("types", () => passes("typescript/bin/tsc", []))),
    inTurn(() => step("the dashboard's types", () => passes("typescript/bin/tsc", ["-p", "functions/dashboard"]))),
    inTurn(() => step("import cycles", () => passes("oxlint/bin/oxlint", []))),
    inTurn(() => step("lint", () => passes("eslint/bin/eslint.js", ["--max-warnings=0", "."]))),
  ]);
  // These run on the real clock, so they get the machine to themselves. They mostly wait, so they outnumber its cores.
  await step("end-to-end tests", () => jest(`--maxWorkers=${Math.min(4, cores + 1)}`, "--selectProjects", "e2e"));
}

if (failed.length > 0) {
  console.error(`Failed: ${failed.join(", ")}`);
  process.exitCode = 1;
}
