// What `adopt` and `release` have in common: their options, and asking before any change.
import { Command, Option } from "commander";
import type { Cluster } from "../../shared/api/cluster.ts";
import type { Ports } from "../../shared/reconcile/ports.ts";
import { registered } from "../cluster/entries.ts";
import type { DiscoveryFlags } from "../cluster/discovery.ts";
import { connect, withConnectOptions, type ConnectOptions } from "../connect.ts";
import { UsageError } from "../errors.ts";
import { asOperator, confirm } from "../operator.ts";
import { collect, outputOption } from "../options.ts";

export type Options = ConnectOptions &
  DiscoveryFlags & { output: "text" | "json"; yes?: true; dryRun?: true; skip?: string[] };

const help = (name: string) => `
Examples:
  joinery ${name} prod --dry-run
  joinery ${name} prod
  joinery ${name} prod --yes --skip general-x7k2p -o json

It acts as you, in Azure and in the cluster. It is safe to interrupt, and to run again.
Exit code: 0, or 1 if it refused, you declined or a claim failed; 2 for bad usage.`;

export const handoverCommand = (
  name: string,
  description: string,
  act: (ports: Ports, cluster: Cluster, options: Options) => Promise<void>,
): Command =>
  withConnectOptions(new Command(name))
    .description(description)
    .argument("<cluster>", "its name in the registry")
    .addOption(new Option("--dry-run", "show what would be done, and stop").conflicts("yes"))
    .option("-y, --yes", "do not ask first")
    .option("--skip <claim>", "leave this claim alone (can be repeated)", collect)
    .option("--kubeconfig <file>", "your own kubeconfig for the cluster")
    .option("--context <name>", "the context to use in it")
    .addOption(outputOption())
    .addHelpText("after", help(name))
    .action(async (clusterName: string, options: Options) => {
      const deployment = await connect(options);
      const cluster = await registered(deployment, clusterName);
      await asOperator(deployment, cluster, options, (ports) => act(ports, cluster, options));
    });

/** Throws unless the operator agrees. */
export async function askFirst(question: string, { output }: Options): Promise<void> {
  if (output === "json" || !process.stdin.isTTY) {
    throw new UsageError("Nothing was changed. Add --yes to go ahead, or --dry-run only to look.");
  }
  if (!(await confirm(`\n${question} [y/N] `))) throw new Error("Nothing was changed.");
}
