import { Command } from "commander";
import { ensureBuilt } from "../../scripts/bundles.ts";
import { clusterName, type Cluster } from "../../shared/api/cluster.ts";
import { removeCluster } from "../../shared/reconcile/operator/remove-cluster.ts";
import { addCluster, clusterNames, readCluster, updateCluster } from "../../shared/reconcile/store/registry.ts";
import { azurePorts, connect, withConnectOptions, type ConnectOptions, type Deployment } from "../connect.ts";
import { UsageError } from "../errors.ts";
import { NO_CLUSTERS } from "../inspect/status-text.ts";
import { framedTable, outputOption, plain, print } from "../terminal.ts";
import { checkMachines, chooseAksNodes } from "./aks-nodes.ts";
import { discover, rediscover, type DiscoveryFlags } from "./discovery.ts";
import { addFieldOptions, applyFlags, changesAnyField, NO_ACCESS, scopeText, type Flags } from "./flags.ts";
import { helmArguments, shellCommand, UNKNOWN } from "./helm.ts";

type Options = Flags &
  ConnectOptions &
  DiscoveryFlags & { output: "text" | "json"; confirmOrphans?: true; rediscover?: true };

export function clusterCommand(): Command {
  const cluster = new Command("cluster").description("Manage the registry of clusters");
  const subcommand = (usage: string, description: string, examples: string[]) =>
    withConnectOptions(cluster.command(usage).description(description))
      .addOption(outputOption())
      .addHelpText("after", ["\nExamples:", ...examples.map((line) => `joinery cluster ${line}`)].join("\n  "));
  const discovering = (command: Command) =>
    command
      .option("--kubeconfig <file>", "your own kubeconfig, to find the address, CA and UID; it is not stored")
      .option("--context <name>", "the context to use in it");

  const adding = subcommand("add <name>", "Register a cluster, and print the Helm command for it", [
    'add prod --aks "$(az aks show -g prod -n prod --query id -o tsv)"',
    "add lab --kubeconfig-secret https://VAULT.vault.azure.net/secrets/lab \\\n    --subscription ID --resource-group lab-nodes --location westus2 --subnet SUBNET_ID",
  ]);
  addFieldOptions(discovering(adding), { removals: false }).action(add);

  subcommand("list", "Show the registered clusters", ["list", "list -o json"]).action(list);

  const updating = subcommand("update <name>", "Change a cluster's entry; the value `none` clears a field", [
    "update prod --max-nodes 200 --max-price-per-hour none",
    "update prod --scope SUBSCRIPTION_ID/overflow --allow /subscriptions/SUBSCRIPTION_ID/resourceGroups/overflow",
    "update prod --aks-nodes machines",
    "update prod --confirm-orphans",
  ])
    .option("--confirm-orphans", "let the machines found orphaned so far be drained and deleted")
    .option("--rediscover", "read the address, CA and a missing pod subnet again, as after a certificate rotation");
  addFieldOptions(discovering(updating), { removals: true }).action(update);

  subcommand("remove <name>", "Take a cluster out of the registry, once it has no machines", ["remove lab"]).action(
    remove,
  );
  return cluster;
}

async function find({ blobs }: Deployment, name: string): Promise<Cluster | undefined> {
  const problem = clusterName.safeParse(name).error?.issues[0]?.message;
  if (problem) throw new UsageError(`The cluster's name "${name}" ${problem}.`);
  return readCluster(blobs, name);
}

export async function registered(deployment: Deployment, name: string): Promise<Cluster> {
  const cluster = await find(deployment, name);
  if (!cluster) throw new UsageError(`No cluster is named ${name}. \`joinery cluster list\` shows those that are.`);
  return cluster;
}

async function helmFor(cluster: Cluster, deployment: Deployment) {
  await ensureBuilt("relay");
  const helm = helmArguments(cluster, deployment);
  const command = shellCommand(helm.map(plain));
  const unknown = Object.values(UNKNOWN).filter((word) => command.includes(word));
  const note = `\n\nReplace ${unknown.join(" and ")} with what \`azd env get-values\` shows.`;
  return { helm, text: command + (unknown.length > 0 ? note : "") };
}

async function add(name: string, options: Options): Promise<void> {
  if (!options.aks && !options.kubeconfigSecret) throw new UsageError(NO_ACCESS);
  const deployment = await connect(options);
  if (await find(deployment, name)) {
    throw new UsageError(`Cluster ${name} is already registered. Change it with \`joinery cluster update ${name}\`.`);
  }
  const cluster = applyFlags({ name, ...(await discover(deployment, options)) }, options);
  const twin = (await readAll(deployment)).clusters.find(({ uid }) => uid === cluster.uid);
  if (twin) {
    throw new UsageError(
      `This cluster is registered already, as ${twin.name}. If you meant another, choose it with --context.`,
    );
  }
  if (cluster.aksNodes === "machines") await checkMachines(deployment, cluster);
  const chosen = cluster.aksID && !cluster.aksNodes ? await chooseAksNodes(deployment, cluster) : undefined;
  if (chosen) cluster.aksNodes = chosen.aksNodes;
  const { helm, text } = await helmFor(cluster, deployment);
  await addCluster(deployment.blobs, cluster);
  // `print` would join its lines, and two of them are commands to copy.
  const note = chosen?.note.split("\n").map(plain).join("\n");
  print(
    options.output,
    { cluster, helm, note },
    (shown) =>
      `Added ${name}, at ${shown.cluster.server}.${note ? `\n${note}\n\n` : " "}Now install the chart there:\n\n${text}`,
  );
}

/** An entry that cannot be read hides no other. */
async function readAll({ blobs }: Deployment): Promise<{ clusters: Cluster[]; problems: string[] }> {
  const reads = await Promise.allSettled((await clusterNames(blobs)).map((name) => readCluster(blobs, name)));
  return {
    clusters: reads.flatMap((read) => (read.status === "fulfilled" && read.value ? [read.value] : [])),
    problems: reads.flatMap((read) => (read.status === "rejected" ? [(read.reason as Error).message] : [])),
  };
}

function clusterTable({ clusters }: { clusters: Cluster[] }): string {
  const rows = clusters.map(({ name, mode, access, server, defaults, scopes, caps }) => {
    const places = scopes.map((scope) => scopeText(scope) + (scope.retired ? " (retired)" : ""));
    const limits = [
      caps.nodes !== undefined && `${caps.nodes} nodes`,
      caps.pricePerHour !== undefined && `$${caps.pricePerHour}/h`,
    ];
    const capsText = limits.filter(Boolean).join("\n") || "none";
    return [name, mode, access.kind, server, defaults.location, places.join("\n"), capsText];
  });
  return framedTable(["NAME", "MODE", "ACCESS", "SERVER", "LOCATION", "SCOPES", "CAPS"], rows);
}

async function list(options: Options): Promise<void> {
  const { clusters, problems } = await readAll(await connect(options));
  const isEmpty = clusters.length + problems.length === 0;
  print(options.output, { clusters }, isEmpty ? () => NO_CLUSTERS : clusterTable);
  if (problems.length > 0) throw new Error(problems.join("\n"));
}

async function update(name: string, options: Options): Promise<void> {
  if (!changesAnyField(options) && !options.confirmOrphans && !options.rediscover) {
    throw new UsageError("Nothing to change. `joinery cluster update --help` lists the fields.");
  }
  const deployment = await connect(options);
  const before = await registered(deployment, name);
  const found = {
    ...(options.rediscover && (await rediscover(deployment, before, options))),
    ...(options.confirmOrphans && { orphansConfirmedAt: new Date().toISOString() }),
  };
  if (options.aksNodes === "machines") await checkMachines(deployment, applyFlags(before, options));
  await updateCluster(deployment.blobs, name, (current) => applyFlags({ ...current, ...found }, options));

  const cluster = await registered(deployment, name);
  const chartChanges = helmArguments(before, deployment).join() !== helmArguments(cluster, deployment).join();
  const { helm, text } = chartChanges ? await helmFor(cluster, deployment) : {};
  print(
    options.output,
    { cluster, helm },
    () => `Updated ${name}.${text ? ` The chart must change too:\n\n${text}` : ""}`,
  );
}

async function remove(name: string, options: Options): Promise<void> {
  const deployment = await connect(options);
  const { relay } = await registered(deployment, name);
  const note = await removeCluster(azurePorts(deployment), name);
  print(
    options.output,
    { removed: name, note },
    () =>
      `Removed ${name}. ${note ? `${plain(note)}\n` : ""}Now run: helm uninstall joinery --namespace ${plain(relay.namespace)}\n` +
      "That keeps the CRDs. Leave them: deleting one deletes the nodes of every controller that uses it.",
  );
}
