import { resolve } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { DAY_S } from "../../shared/report/demand/rows.ts";
import { catalogOptions, chooseCatalog, type CatalogFlags } from "../catalog/choose.ts";
import { commitmentsOption, readCommitments } from "../commitments/file.ts";
import { UsageError } from "../errors.ts";
import { appOptions, type AskOptions } from "../inspect/call.ts";
import type { CatalogRows } from "../manifests/catalog-files.ts";
import { checkWritable, writeText } from "../manifests/files.ts";
import { addImages, imageOption } from "../manifests/images.ts";
import { readManifests } from "../manifests/kustomize.ts";
import { parseManifests } from "../manifests/manifests.ts";
import { outputOption } from "../options.ts";
import { dropUnstatedDisks } from "../plan/unstated-disks.ts";
import { print } from "../terminal.ts";
import { builtInDay } from "./built-in-day.ts";
import { chartPage, clockTime } from "./chart.ts";
import { clusterFrom } from "./cluster.ts";
import { demandCsv } from "./csv.ts";
import { demandInFile, demandOfCluster, type Demand } from "./demand.ts";
import { checkSize } from "./limits.ts";
import { replay, type Side } from "./replay.ts";
import { sideName } from "./summary.ts";
import { progressBar, replayText } from "./text.ts";

interface Options extends AskOptions, CatalogFlags {
  filename?: string[];
  compare?: string[];
  demand?: string;
  saveDemand?: string;
  chart?: string;
  commitments?: string;
  image?: string[];
  hours?: number;
  seed: number;
}

const EXAMPLES = `
Examples:
  joinery replay -f pools.yaml --chart day.html
  joinery replay -f pools.yaml --compare calmer-pools.yaml --demand day.csv
  joinery replay -f pools.yaml app/ --cluster prod
  joinery replay --cluster prod --save-demand day.csv

Exit code: 0, even if some pods never ran; 1 if the app does not answer; 2 for bad input.`;

export function replayCommand(): Command {
  const command = new Command("replay")
    .description("Play a day of demand on manifests, and show the bill, evictions and waits")
    .option("-f, --filename <path...>", "YAML or JSON files, folders of them, or - for standard input")
    .option("--compare <path...>", "a second whole set of manifests, to play the same day on")
    .addOption(new Option("--demand <file>", "the day, as CSV (default: a built-in day)").conflicts("cluster"))
    .option("-c, --cluster <name>", "play the last day that the app recorded for this cluster")
    .option("--save-demand <file>", "write the day as CSV; without -f, nothing is played")
    .option("--chart <file>", "write the day's charts as an HTML page")
    .option("--hours <count>", "play only the first hours of the day", parseHours)
    .option("--seed <number>", "decides boot times and the built-in day", parseSeed, 1);
  for (const option of [...catalogOptions(), commitmentsOption(), imageOption(), outputOption(), ...appOptions()])
    command.addOption(option);
  return command.addHelpText("after", EXAMPLES).action(run);
}

async function run(options: Options): Promise<void> {
  const { filename, compare, saveDemand, chart, hours = 24, seed } = options;
  await checkPaths(options);
  const sides = await Promise.all([filename, compare].filter((paths) => paths !== undefined).map(readSide));
  await addImages(
    sides.map(({ manifests }) => manifests),
    options.image,
  );
  const { rows: catalog, notes } = await chooseCatalog(options);
  for (const { manifests } of sides) dropUnstatedDisks(manifests, catalog);
  const commitments = await readCommitments(options.commitments);
  const demand = await demandFor(options, sides, catalog);
  if (saveDemand) await writeText(saveDemand, demandCsv(demand.rows));
  if (!filename) return;

  const lengthS = Math.min(Math.ceil(hours * 3600), demand.lengthS ?? DAY_S);
  const rows = demand.rows.filter(({ atS }) => atS <= lengthS);
  checkSize(demand.title, rows);
  for (const { manifests } of sides) manifests.notes.push(...notes);
  const bar = progressBar();
  const onProgress = (side: number, atS: number) =>
    bar.update(side * lengthS + atS, { side: compare ? `${sideName(side)}, ` : "", time: clockTime(atS) });
  bar.start(sides.length * lengthS, 0, { side: "", time: clockTime(0) });
  const result = await replay(sides, { ...demand, rows, lengthS }, { catalog, seed, commitments, onProgress }).finally(
    () => bar.stop(),
  );
  print(options.output, result, replayText);
  if (chart) await writeText(chart, chartPage(result));
}

/** Before the wait, not after it. */
async function checkPaths({
  filename,
  compare = [],
  demand,
  cluster,
  skus,
  prices,
  commitments,
  saveDemand,
  chart,
}: Options) {
  const onlySaves = saveDemand && (cluster ?? demand) && !chart && compare.length === 0;
  if (!filename && !onlySaves) throw new UsageError("Give the manifests to play the day on, with -f");
  const inputs = [...(filename ?? []), ...compare, demand, skus, prices, commitments].filter(
    (path) => path !== undefined,
  );
  const taken = inputs.map((path) => resolve(path));
  for (const path of [saveDemand, chart].filter((each) => each !== undefined)) {
    if (taken.includes(resolve(path)))
      throw new UsageError(`${path}: another option names it too; write to a file of its own`);
    taken.push(resolve(path));
    await checkWritable(path);
  }
}

const readSide = async (paths: string[]): Promise<Side> => ({
  name: paths.map((path) => (path === "-" ? "standard input" : path)).join(", "),
  manifests: parseManifests(await readManifests(paths), []),
});

async function demandFor(options: Options, [first]: Side[], catalog: CatalogRows): Promise<Demand> {
  if (options.demand !== undefined) return demandInFile(options.demand);
  if (options.cluster !== undefined) return demandOfCluster(options);
  return builtInDay(first!.manifests.objects, clusterFrom(first!.manifests, catalog), options.seed);
}

function parseSeed(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError("Give a whole number of up to nine digits.");
  return Number(text);
}

function parseHours(text: string): number {
  if (!(Number(text) > 0 && Number(text) <= 24)) throw new InvalidArgumentError("Give a number above 0, up to 24.");
  return Number(text);
}
