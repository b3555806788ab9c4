// Runs `joinery plan` on each workload in a cold process, checks the plan, and compares its price with a lower bound.
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, parse } from "node:path";
import { parseArgs } from "node:util";
import { readFiles } from "../../cli/manifests/files.ts";
import { parseManifests } from "../../cli/manifests/manifests.ts";
import { catalogRows } from "../../cli/catalog/choose.ts";
import { clusterFrom } from "../../cli/plan/pods.ts";
import { lowerBounds } from "../../cli/replay/lower-bound.ts";
import { poolsFrom } from "../../cli/plan/pools.ts";
import { framedTable } from "../../cli/terminal.ts";
import { ensureBuilt } from "../../scripts/bundles.ts";
import { ROOT } from "../../scripts/paths.js";
import { plan } from "../../shared/scheduling/plan.ts";
import { violations } from "../unit/scheduling/validator.ts";
import { WORKLOAD_NAMES, workloadText } from "./workloads.ts";

const text = { type: "string" } as const;
const OPTIONS = {
  workloads: text,
  skus: text,
  prices: text,
  peer: text,
  calibrate: text,
  check: text,
  cpu: { type: "boolean" },
  only: { ...text, default: "" },
  seed: { ...text, default: "1" },
  runs: { ...text, default: "3" },
};

const REPORT_MEMORY = `data:text/javascript,process.on("exit",()=>console.error(process.resourceUsage().maxRSS))`;
/** On a busy machine, the main thread's CPU time says more than the clock. */
const CPU_CLOCK = `data:text/javascript,performance.now=()=>{const t=process.threadCpuUsage();return(t.user+t.system)/1000}`;
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export async function run(args: string[]) {
  const { values: flags } = parseArgs({ args, options: OPTIONS });
  const rows = await catalogRows(flags);
  const peer = peerResults(flags);
  await ensureBuilt("cli");
  const scratch = mkdtempSync(join(tmpdir(), "joinery-bench-"));
  const head = ["Workload", "Pods", "Left", "Nodes", "$/hour", "Over bound", "solveMs", "Peak MB"];
  const table = [];
  try {
    for (const file of workloadFiles(flags, scratch)) {
      const { name } = parse(file);
      console.error(`Planning ${name}`);
      table.push([name, ...(await measure(file, flags, rows, peer && (peer[name] ?? {}), scratch))]);
    }
  } finally {
    rmSync(scratch, { recursive: true });
  }
  console.log(framedTable(peer ? [...head, "Of peer's price", "Times faster"] : head, table, 1));
}

function workloadFiles({ workloads, only, seed }, scratch) {
  const folder = workloads ?? join(scratch, "workloads");
  if (!workloads) {
    mkdirSync(folder);
    for (const name of WORKLOAD_NAMES) writeFileSync(join(folder, `${name}.yaml`), workloadText(name, Number(seed)));
  }
  const names = existsSync(folder)
    ? readdirSync(folder).filter((name) => /\.(ya?ml|json)$/.test(name) && name.match(only))
    : [];
  if (names.length === 0) fail(`${folder} has no .yaml, .yml or .json file whose name matches "${only}"`);
  return names.map((name) => join(folder, name));
}

function node(...args) {
  return spawnSync(process.execPath, args, { encoding: "utf8", maxBuffer: 2 ** 30 });
}

function fail(message) {
  console.error(message);
  process.exitCode = 1;
}

/** The peer's recorded results by workload, with its times scaled to this machine. */
function peerResults({ peer, calibrate, cpu }) {
  if (!peer) return undefined;
  const { workloads, calibration } = JSON.parse(readFileSync(peer, "utf8"));
  const clock = cpu ? "cpuMs" : "ms";
  const scale = calibrate
    ? median([1, 2, 3].map(() => JSON.parse(node(calibrate).stdout)[clock])) / calibration[clock]
    : 1;
  console.log(`The peer's times are multiplied by ${scale.toFixed(2)}.`);
  for (const result of Object.values(workloads)) result.solveMs *= scale;
  return workloads;
}

async function measure(file, flags, rows, peer, scratch) {
  const catalog = flags.skus ? ["--skus", flags.skus, "--prices", flags.prices] : [];
  const command = [join(ROOT, "dist/cli/main.js"), "plan", "-o", "json", "-f", file, ...catalog];
  const preloads = ["--import", REPORT_MEMORY, ...(flags.cpu ? ["--import", CPU_CLOCK] : [])];
  const runs = Array.from({ length: Math.max(1, flags.runs) }, () => node(...preloads, ...command));
  if (runs[0].status !== 0) return fail(runs[0].stderr) ?? [];
  const result = JSON.parse(runs[0].stdout);
  const solveMs = median(runs.map(({ stdout }) => JSON.parse(stdout).solveMs));
  const peakMB = Math.max(...runs.map(({ stderr }) => (stderr.trim().split("\n").at(-1) * 1024) / 1e6));

  // The same input gives the same plan, so it is made again here, whole, for the validator.
  const { objects } = parseManifests(await readFiles([file]));
  const input = { ...poolsFrom(objects, rows, 0, []), ...clusterFrom(objects, []) };
  const again = plan(input);
  const problems = violations(input, again);
  const price = again.claims.reduce((sum, { offering }) => sum + offering.price, 0);
  if (Math.abs(price - result.pricePerHour) > 1e-5) problems.push("two runs gave different plans");
  if (flags.check) {
    writeFileSync(join(scratch, "plan.json"), runs[0].stdout);
    const checked = node(flags.check, file, join(scratch, "plan.json"), ...catalog);
    if (checked.status !== 0) problems.push(checked.stdout + checked.stderr);
  }
  if (problems.length > 0) fail(`${file}: ${problems.slice(0, 10).join("\n")}`);

  // The bound is for an empty cluster with no limits.
  const bound =
    input.nodes.length + input.limits.length === 0 && price > 0
      ? (await lowerBounds(input, ({ cost }) => cost))[0]
      : undefined;
  const shown = (value, digits) => (Number.isFinite(value) && value > 0 ? value.toFixed(digits) : "");
  return [
    input.pods.length,
    result.unschedulable.length,
    result.nodeClaims.length,
    price.toFixed(2),
    shown(price / bound, 3),
    solveMs.toFixed(0),
    peakMB.toFixed(0),
    ...(peer ? [shown(price / peer.pricePerHour, 2), shown(peer.solveMs / solveMs, 1)] : []),
  ];
}
