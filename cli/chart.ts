// Writes the chart with the relay's code in it, for tools that cannot pass --set-file.
import { existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { Command } from "commander";
import { ensureBuilt } from "../scripts/bundles.ts";
import { ROOT } from "../scripts/paths.js";
import { digest } from "../shared/util/digest.ts";
import { messageOf } from "../shared/util/text.ts";
import { UsageError } from "./errors.ts";
import { outputOption } from "./options.ts";
import { print } from "./terminal.ts";

const SOURCE = join(ROOT, "infra", "chart");
const RELAY = "files/relay.mjs.br";

function chartFiles(): Map<string, Buffer> {
  const paths = readdirSync(SOURCE, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => relative(SOURCE, join(parentPath, name)));
  const files = new Map(paths.sort().map((path) => [path, readFileSync(join(SOURCE, path))]));
  // Not as Base64, which Helm would encode again in a release that must fit in one Secret.
  return files.set(RELAY, Buffer.from(readFileSync(join(ROOT, "dist", "relay.packed"), "utf8"), "base64"));
}

function checkReplaceable(dir: string): void {
  if (!existsSync(dir) || readdirSync(dir).length === 0) return;
  if (existsSync(join(dir, RELAY)) && realpathSync(dir) !== realpathSync(SOURCE)) return;
  throw new UsageError("it is not empty, and holds no chart that this command wrote. Name a new folder");
}

/** Gives the chart's version. Files of the user's beside `Chart.yaml` are kept. */
export async function writeChart(dir: string): Promise<string> {
  await ensureBuilt("relay");
  const files = chartFiles();
  // Flux upgrades a release only when the version changes.
  const build = digest(
    10,
    [...files].map(([path, bytes]) => [path, bytes.toString("base64")]),
  );
  const chart = String(files.get("Chart.yaml"));
  const version = `${/^version: (.*)$/m.exec(chart)![1]}+${build}`;
  files.set("Chart.yaml", Buffer.from(chart.replace(/^version: .*$/m, `version: ${version}`)));
  try {
    checkReplaceable(dir);
    for (const folder of ["templates", "files"]) rmSync(join(dir, folder), { recursive: true, force: true });
    for (const [path, bytes] of [...files].reverse()) {
      mkdirSync(dirname(join(dir, path)), { recursive: true });
      writeFileSync(join(dir, path), bytes);
    }
  } catch (error) {
    throw new UsageError(`Cannot write the chart to ${dir}: ${messageOf(error)}.`);
  }
  return version;
}

export const chartCommand = (): Command =>
  new Command("chart")
    .description("Write a self-contained Helm chart, for Flux, Argo CD or helm template")
    .argument("<dir>", "a new folder, or one that this command wrote before")
    .addOption(outputOption())
    .addHelpText("after", "\nExample:\n  joinery chart charts/joinery\n  joinery cluster values prod > prod.yaml")
    .action(async (dir: string, { output }: { output: "text" | "json" }) => {
      print(
        output,
        { dir, version: await writeChart(dir) },
        (shown) => `Wrote chart ${shown.version} to ${shown.dir}.`,
      );
    });
