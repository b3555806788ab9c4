import { Command, InvalidArgumentError, Option } from "commander";
import { AKS_NODES } from "../../shared/api/cluster.ts";
import { loadSelectorCompiler } from "../../shared/scheduling/devices/load-cel.ts";
import { catalogOptions, chooseCatalog, type CatalogFlags } from "../catalog/choose.ts";
import { commitmentsOption, readCommitments } from "../commitments/file.ts";
import { UsageError } from "../errors.ts";
import { addImages, imageOption } from "../manifests/images.ts";
import { readManifests } from "../manifests/kustomize.ts";
import { parseManifests, type Manifests } from "../manifests/manifests.ts";
import { outputOption } from "../options.ts";
import { print } from "../terminal.ts";
import { hasResourceClaims } from "./devices.ts";
import { planManifests, type PlanResult, type PlanSettings } from "./result.ts";
import { parseSpread } from "./spread.ts";
import { planTable } from "./table.ts";
import { dropUnstatedDisks } from "./unstated-disks.ts";

interface Options extends Omit<PlanSettings, "commitments">, CatalogFlags {
  commitments?: string;
  filename?: string[];
  repack?: boolean;
  kubeconfig?: string;
  context?: string;
  image?: string[];
  output: "table" | "json";
}

const EXAMPLES = `
Examples:
  joinery plan -f app/                 the nodes that these manifests need
  joinery plan --repack                your current cluster, which is only read
  joinery plan --repack -f dump.json   the output of kubectl get all,nodes,pdb,pvc,pv -A -o json`;

export function planCommand(): Command {
  const command = new Command("plan")
    .description("Show what the nodes for your manifests would cost, or what Joinery would save on a cluster")
    .option("-f, --filename <path...>", "YAML or JSON files, folders of them, or - for standard input")
    .addOption(
      new Option("--repack", "compare a cluster's nodes with what Joinery would make of them").conflicts("nodeCost"),
    )
    .addOption(new Option("--context <name>", "with --repack and no -f: the cluster to read").conflicts("filename"))
    .addOption(new Option("--kubeconfig <file>", "where to find it, if not where kubectl would").conflicts("filename"));
  for (const option of catalogOptions()) command.addOption(option);
  return command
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
    .addOption(outputOption(["table", "json"]))
    .addHelpText("after", EXAMPLES)
    .action(run);
}

async function read({ filename, repack, kubeconfig, context }: Options): Promise<Manifests> {
  if (filename) return parseManifests(await readManifests(filename), repack ? [] : undefined);
  if (!repack) throw new UsageError("Give manifests with -f, or price your current cluster with --repack");
  return (await import("./repack/live.ts")).readCluster({ kubeconfig, context });
}

async function run(options: Options): Promise<void> {
  const manifests = await read(options);
  await addImages([manifests], options.image);
  const { nodeCost, preferencePolicy, minValuesPolicy, defaultSpread, aksNodes } = options;
  const commitments = await readCommitments(options.commitments);
  const compileSelector = hasResourceClaims(manifests.objects) ? await loadSelectorCompiler() : undefined;
  const settings = {
    commitments,
    compileSelector,
    nodeCost,
    preferencePolicy,
    minValuesPolicy,
    defaultSpread,
    aksNodes,
  };
  const { rows, notes } = await chooseCatalog(options, manifests.objects.Node);
  dropUnstatedDisks(manifests, rows);
  const noted = <T extends PlanResult>(result: T) => ({ ...result, notes: [...result.notes, ...notes] });
  if (!options.repack) return print(options.output, noted(planManifests(manifests, rows, settings)), planTable);

  // Loaded on demand, so that a plain plan does not wait for it.
  const [{ repackManifests }, { repackTable }] = await Promise.all([
    import("./repack/result.ts"),
    import("./repack/table.ts"),
  ]);
  print(options.output, noted(repackManifests(manifests, rows, settings)), repackTable);
}

function parseCost(text: string): number {
  if (!/^(\d+(\.\d*)?|\.\d+)$/.test(text)) throw new InvalidArgumentError("Give dollars per hour, such as 0.027.");
  return Number(text);
}
