import { Command, Option } from "commander";
import type { Node } from "../../shared/api/core/kubernetes.ts";
import { LABEL } from "../../shared/api/names.ts";
import { regionName } from "../../shared/api/resource-id.ts";
import { location } from "../../shared/api/schema.ts";
import { UsageError } from "../errors.ts";
import { checkedBy } from "../manifests/checked.ts";
import { readFiles } from "../manifests/files.ts";
import { outputOption, targetOption } from "../options.ts";
import { printFile, printJson, printNotes } from "../terminal.ts";
import { selectingIn } from "./selectors.ts";
import { LIST_COMMAND, poolsOfAks, sourcesIn, type Sources } from "./sources.ts";
import { manifestsText, reportText, type ImportReport } from "./text.ts";
import { translate } from "./translate.ts";

interface Options {
  filename?: string[];
  aks?: string;
  region?: string;
  pool?: string[];
  fromCluster?: true;
  kubeconfig?: string;
  context?: string;
  sandbox?: string;
  output: "yaml" | "json";
}

const HELP = `
Examples:
  ${LIST_COMMAND} > pools.json
  joinery import -f pools.json -f manifests/ > nodepools.yaml
  joinery import --aks "$AKS_ID" --from-cluster > nodepools.yaml

It changes nothing. What it cannot carry over, and the workloads to change, go to standard error.
Exit code: 0, or 1 if no pool was imported; 2 for bad input.`;

export const importCommand = (): Command =>
  new Command("import")
    .description("Print NodePools and classes that stand in for an AKS cluster's agent pools")
    .option("-f, --filename <path...>", "what az aks nodepool list prints, and manifests or dumps; - is standard input")
    .option("--aks <id>", "read the pools from Azure instead, with your `az login`")
    .option("--region <name>", "name zones with this region, where a list of pools gives only their numbers")
    .option("--pool <name...>", "only these pools, which may be system pools (default: every user pool)")
    .option("--from-cluster", "read the workloads from your kubeconfig's cluster")
    .addOption(new Option("--kubeconfig <file>", "another kubeconfig for that").implies({ fromCluster: true }))
    .addOption(new Option("--context <name>", "the context to use in it").implies({ fromCluster: true }))
    .addOption(targetOption("--sandbox <dir>", "a running sandbox, as Azure and the cluster", "JOINERY_SANDBOX"))
    .addOption(outputOption(["yaml", "json"]))
    .addHelpText("after", HELP)
    .action(run);

async function run(options: Options): Promise<void> {
  const { lists, objects } = sourcesIn(await readFiles(options.filename ?? []));
  if (options.aks !== undefined) lists.push(await poolsOfAks(options.aks, options.sandbox));
  const inCluster =
    options.fromCluster && lists.length > 0 ? await (await import("./cluster.ts")).objectsOfCluster(options) : [];
  const report = importFrom({ lists, objects: objects.concat(inCluster) }, options);

  if (options.output === "json") printJson(report);
  else {
    printFile(manifestsText(report));
    printNotes(reportText(report));
  }
  if (report.pools.length === 0) process.exitCode = 1;
}

export function importFrom({ lists, objects }: Sources, options: Pick<Options, "region" | "pool"> = {}): ImportReport {
  const pools = lists.flatMap((list) => list.pools);
  if (pools.length === 0)
    throw new UsageError(`No agent pool was given. Add --aks ID, or -f with what this prints: ${LIST_COMMAND}`);
  const repeated = [...Map.groupBy(pools, ({ name }) => name)].find(([, alike]) => alike.length > 1);
  if (repeated) throw new UsageError(`Pool ${repeated[0]} is given twice. Give the pools of one cluster, once.`);

  const ofNodes = objects.map((each) =>
    each.kind === "Node" ? (each as Partial<Node>).metadata?.labels?.[LABEL.region] : undefined,
  );
  const given = [options.region, ...lists.map((list) => list.region), ...ofNodes].filter(
    (each) => typeof each === "string",
  );
  const [region, other] = new Set(given.map((each) => checkedBy<string>(location, regionName(each), `Region ${each}`)));
  if (other)
    throw new UsageError(
      `The input names two regions, ${region} and ${other}. Give only one cluster's, or drop --region.`,
    );

  const translation = translate({ pools, region }, options.pool);
  const imported = new Set(translation.pools.map(({ name }) => name));
  return { ...translation, workloads: objects.length > 0 ? selectingIn(objects, imported) : undefined };
}
