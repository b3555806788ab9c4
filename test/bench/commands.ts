// Times the built command from its start to its end, on a usual input and on one ten times as large.
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { framedTable } from "../../cli/terminal.ts";
import { ensureBuilt } from "../../scripts/bundles.ts";
import { ROOT } from "../../scripts/paths.js";
import { CASES } from "./command-cases.ts";

const text = { type: "string" } as const;
const OPTIONS = {
  skus: text,
  prices: text,
  only: { ...text, default: "" },
  scales: { ...text, default: "1,10" },
  timeout: { ...text, default: "300" },
  save: text,
};

const REPORT =
  "data:text/javascript,process.on('exit',()=>console.error('\\n'+JSON.stringify(process.resourceUsage())))";

async function writeFiles(folder, files = {}) {
  mkdirSync(folder, { recursive: true });
  for (const [name, pieces] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    await writeFile(join(folder, name), pieces);
  }
}

/** CPU seconds, of all its threads, and the peak of its memory. Nothing if it fails. */
function measure(args, folder, { skus, prices, timeout }) {
  const catalog =
    skus && ["plan", "replay"].includes(args[0]) ? ["--skus", resolve(skus), "--prices", resolve(prices)] : [];
  const { status, stderr, error } = spawnSync(
    process.execPath,
    ["--import", REPORT, join(ROOT, "dist/cli/main.js"), ...args, ...catalog],
    {
      cwd: folder,
      encoding: "utf8",
      maxBuffer: 2 ** 28,
      timeout: timeout * 1000,
      env: { PATH: process.env.PATH, JOINERY_CATALOGS: folder },
    },
  );
  if (status !== 0) {
    console.error(`joinery ${args.join(" ")}: ${error?.message ?? stderr.slice(0, 500)}`);
    process.exitCode = 1;
    return undefined;
  }
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(stderr.trim().split("\n").at(-1));
  return { seconds: (userCPUTime + systemCPUTime) / 1e6, peakMB: (maxRSS * 1024) / 1e6 };
}

export async function run(args: string[]) {
  const { values: flags } = parseArgs({ args, options: OPTIONS });
  await ensureBuilt("cli");
  const scratch = flags.save ?? mkdtempSync(join(tmpdir(), "joinery-commands-"));
  const scales = flags.scales.split(",").map(Number);
  const table = [];
  for (const [title, caseAt] of Object.entries(CASES).filter(([title]) => title.match(flags.only))) {
    const results = [];
    for (const scale of scales) {
      const folder = resolve(scratch, `${title} x${scale}`.replace(/\W+/g, "-"));
      const { args, files } = caseAt(scale);
      await writeFiles(folder, files);
      results.push(measure(args, folder, flags));
      if (!flags.save) rmSync(folder, { recursive: true });
    }
    const [first, last] = [results[0], results.at(-1)];
    const growth = first && last ? (last.seconds / first.seconds).toFixed(1) : "";
    table.push([
      title,
      ...results.map((each) => each?.seconds.toFixed(2) ?? "failed"),
      growth,
      last?.peakMB.toFixed(0) ?? "",
    ]);
  }
  if (!flags.save) rmSync(scratch, { recursive: true });
  console.log(framedTable(["Command", ...scales.map((scale) => `CPU s, × ${scale}`), "Growth", "Peak MB"], table, 1));
}
