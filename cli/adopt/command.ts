import { Command, Option } from "commander";
import type { Adoption } from "../../shared/adoption/plan.ts";
import type { Cluster } from "../../shared/api/cluster.ts";
import { adopt, survey } from "../../shared/reconcile/operator/adopt.ts";
import type { Ports } from "../../shared/reconcile/ports.ts";
import { counted } from "../../shared/report/words.ts";
import { registered } from "../cluster/entries.ts";
import type { DiscoveryFlags } from "../cluster/discovery.ts";
import { collect } from "../cluster/flags.ts";
import { connect, withConnectOptions, type ConnectOptions } from "../connect.ts";
import { UsageError } from "../errors.ts";
import { asOperator, confirm } from "../operator.ts";
import { outputOption, print } from "../terminal.ts";
import { planText, reportOf, resultText } from "./text.ts";

type Options = ConnectOptions &
  DiscoveryFlags & { output: "text" | "json"; yes?: true; dryRun?: true; skip?: string[] };

const HELP = `
Examples:
  joinery adopt prod --dry-run
  joinery adopt prod
  joinery adopt prod --yes --skip general-x7k2p -o json

It acts as you, in Azure and in the cluster. It is safe to interrupt, and to run again.
Exit code: 0, or 1 if it refused, you declined or a claim failed; 2 for bad usage.`;

export const adoptCommand = (): Command =>
  withConnectOptions(new Command("adopt"))
    .description("Take over the nodes of a stopped Karpenter or gpu-provisioner")
    .argument("<cluster>", "its name in the registry")
    .addOption(new Option("--dry-run", "show what would be done, and stop").conflicts("yes"))
    .option("-y, --yes", "do not ask first")
    .option("--skip <claim>", "leave this claim alone (can be repeated)", collect)
    .option("--kubeconfig <file>", "your own kubeconfig for the cluster")
    .option("--context <name>", "the context to use in it")
    .addOption(outputOption())
    .addHelpText("after", HELP)
    .action(run);

async function run(name: string, options: Options): Promise<void> {
  const deployment = await connect(options);
  const cluster = await registered(deployment, name);
  await asOperator(deployment, cluster, options, (ports) => takeOver(ports, cluster, options));
}

async function takeOver(ports: Ports, cluster: Cluster, options: Options): Promise<void> {
  const { output, dryRun, yes, skip } = options;
  let found = await survey(ports, cluster, skip);
  const planned = reportOf(cluster, found);
  const goesOn = !dryRun && found.refusals.length === 0 && found.adoptions.length > 0;
  if (output === "text" || !goesOn) print(output, planned, planText);
  if (found.refusals.length > 0) process.exitCode = 1;
  if (!goesOn) return;

  if (!yes) {
    if (output === "json" || !process.stdin.isTTY) {
      throw new UsageError("Nothing was changed. Add --yes to go ahead, or --dry-run only to look.");
    }
    if (!(await confirm(`\nAdopt ${counted(found.adoptions.length, "claim")}? [y/N] `))) {
      throw new Error("Nothing was changed.");
    }
    // Tags may have changed meanwhile, and the other controller may be back.
    const agreed = new Set(found.adoptions.map(identityOf));
    found = await survey(ports, cluster, skip);
    if (found.refusals[0]) throw new Error(`Nothing was changed. ${found.refusals[0].message}`);
    found.adoptions = found.adoptions.filter((each) => agreed.has(identityOf(each)));
  }
  const failures = await adopt(ports, cluster, found.adoptions);
  print(output, reportOf(cluster, found, failures), resultText);
  if (failures.length > 0) process.exitCode = 1;
}

const identityOf = ({ claim, attempt }: Adoption) => `${claim.metadata.uid} ${attempt.machineId}`;
