import { Command, InvalidArgumentError, Option } from "commander";
import { pricesIn, REGIONS, skusIn } from "../../sandbox/catalog/catalog.ts";
import { AKS_NODES } from "../../shared/api/cluster.ts";
import { loadSelectorCompiler } from "../../shared/scheduling/devices/load-cel.ts";
import { commitmentsOption, readCommitments } from "../commitments/file.ts";
import { UsageError } from "../errors.ts";
import { readCatalogFiles, type CatalogRows } from "../manifests/catalog-files.ts";
import { readFiles } from "../manifests/files.ts";
import { addImages, imageOption } from "../manifests/images.ts";
import { parseManifests } from "../manifests/manifests.ts";
import { print } from "../terminal.ts";
import { hasClaims } from "./devices.ts";
import { planManifests, type PlanSettings } from "./result.ts";
import { parseSpread } from "./spread.ts";
import { planTable } from "./table.ts";

interface Options extends Omit<PlanSettings, "commitments"> {
  commitments?: string;
  filename: string[];
  skus?: string;
  prices?: string;
  region?: string;
  image?: string[];
  output: "table" | "json";
}

const DEFAULT_REGION = "southcentralus";

export const ILLUSTRATIVE = "No catalog was given, so prices are illustrative. Give --skus and --prices for real ones.";

export const catalogOptions = () =>
  [
    new Option("--skus <file>", "VM sizes, as az vm list-skus prints them (default: a small built-in catalog)"),
    new Option("--prices <file>", "their prices, as the Retail Prices API gives them"),
    new Option("--region <name>", "the region, if the catalog has several"),
  ] as const;

export function planCommand(): Command {
  const [skus, prices, region] = catalogOptions();
  return new Command("plan")
    .description("Show the nodes that manifests need and what they cost, with no cluster and no Azure")
    .requiredOption("-f, --filename <path...>", "YAML or JSON files, folders of them, or - for standard input")
    .addOption(skus)
    .addOption(prices)
    .addOption(region)
    .addOption(imageOption())
    .addOption(commitmentsOption())
    .option("--node-cost <dollars>", "what each node costs per hour beyond its VM, such as its disk", parseCost, 0)
    .addOption(
      new Option("--preference-policy <policy>", "Ignore buys no node for a pod's preference")
        .choices(["Respect", "Ignore"])
        .default("Respect"),
    )
    .addOption(
      new Option("--min-values-policy <policy>", "BestEffort launches with too few sizes")
        .choices(["Strict", "BestEffort"])
        .default("Strict"),
    )
    .option("--default-spread <rules>", "kube-scheduler's default spread, as KEY=SKEW[:DoNotSchedule],...", parseSpread)
    .addOption(new Option("--aks-nodes <kind>", "what an AKSNodeClass makes").choices(AKS_NODES).default("agent-pools"))
    .addOption(new Option("-o, --output <format>", "how to print the plan").choices(["table", "json"]).default("table"))
    .action(async (options: Options) => {
      if (options.commitments === "-" && options.filename.includes("-"))
        throw new UsageError("Standard input can be read only once; give --commitments a file");
      const manifests = parseManifests(await readFiles(options.filename));
      await addImages([manifests], options.image);
      const { nodeCost, preferencePolicy, minValuesPolicy, defaultSpread, aksNodes } = options;
      const commitments = await readCommitments(options.commitments);
      const compileSelector = hasClaims(manifests.objects) ? await loadSelectorCompiler() : undefined;
      const settings = {
        commitments,
        compileSelector,
        nodeCost,
        preferencePolicy,
        minValuesPolicy,
        defaultSpread,
        aksNodes,
      };
      const result = planManifests(manifests, await catalogRows(options), settings);
      if (!options.skus) result.notes.push(ILLUSTRATIVE);
      print(options.output, result, planTable);
    });
}

export async function catalogRows({
  skus,
  prices,
  region,
}: Pick<Options, "skus" | "prices" | "region">): Promise<CatalogRows> {
  if (skus && prices) return readCatalogFiles(skus, prices, region);
  if (skus || prices) throw new UsageError("--skus and --prices go together; give both, or neither");
  const location = region?.toLowerCase() ?? DEFAULT_REGION;
  if (!REGIONS.includes(location)) {
    throw new UsageError(`The built-in catalog has ${REGIONS.join(", ")}; for ${location}, give --skus and --prices`);
  }
  return { location, skus: skusIn(location), prices: pricesIn(location) };
}

function parseCost(text: string): number {
  if (!/^(\d+(\.\d*)?|\.\d+)$/.test(text)) throw new InvalidArgumentError("Give dollars per hour, such as 0.027.");
  return Number(text);
}
