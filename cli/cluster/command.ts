import { Command } from "commander";
import { stringify } from "yaml";
import type { Cluster } from "../../shared/api/cluster.ts";
import { removeCluster } from "../../shared/reconcile/operator/remove-cluster.ts";
import { addCluster, updateCluster } from "../../shared/reconcile/store/registry.ts";
import { azurePorts, connect, withConnectOptions, type ConnectOptions } from "../connect.ts";
import { UsageError } from "../errors.ts";
import { NO_CLUSTERS } from "../inspect/status-text.ts";
import { collect, outputOption } from "../options.ts";
import { framedTable, plain, print, printFile, printJson } from "../terminal.ts";
import { checkMachines, chooseAksNodes } from "./aks-nodes.ts";
import { apply } from "./apply-command.ts";
import { discover, rediscover, type DiscoveryFlags } from "./discovery.ts";
import { scopeWords } from "./draft.ts";
import { checkNoTwin, find, readAll, registered } from "./entries.ts";
import { fileOf } from "./file.ts";
import { addFieldOptions, applyFlags, changesAnyField, NO_ACCESS, type Flags } from "./flags.ts";
import { chartMustChange, helmFor, knownValues } from "./helm.ts";
import { switchPause } from "./pause.ts";

type Options = Flags &
  ConnectOptions &
  DiscoveryFlags & { output: "text" | "json"; confirmOrphans?: true; rediscover?: true };

export function clusterCommand(): Command {
  const cluster = new Command("cluster").description("Manage the registry of clusters");
  const subcommand = (usage: string, description: string, examples: string[], output = outputOption()) =>
    withConnectOptions(cluster.command(usage).description(description))
      .addOption(output)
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

  const listed = outputOption(["text", "json", "yaml"]);
  subcommand("list", "Show the registered clusters", ["list", "list -o yaml > clusters.yaml"], listed).action(list);

  subcommand("apply", "Add and change clusters to match a file; it removes none", [
    "apply -f clusters.yaml --dry-run",
    "apply -f clusters/",
  ])
    .requiredOption(
      "-f, --filename <path>",
      "a file as `list -o yaml` prints, a folder, or - for standard input",
      collect,
    )
    .option("--dry-run", "check the file and show the differences, but change nothing")
    .option("--kubeconfig <file>", "your own kubeconfig, for the entries that name a context; it is not stored")
    .action(apply);

  const asFile = outputOption(["yaml", "json"]);
  subcommand("values <name>", "Print a cluster's Helm values", ["values prod > prod.yaml"], asFile).action(values);
  subcommand("helm <name>", "Print the Helm command that installs or upgrades its chart", ["helm prod"]).action(helm);

  subcommand("pause [name]", "Stop all disruption by choice; launches and repair go on", ["pause prod", "pause --all"])
    .option("--all", "every registered cluster")
    .action(switchPause(true));
  subcommand("resume [name]", "End a pause", ["resume prod", "resume --all"])
    .option("--all", "every registered cluster")
    .action(switchPause(false));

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

async function add(name: string, options: Options): Promise<void> {
  if (!options.aks && !options.kubeconfigSecret) throw new UsageError(NO_ACCESS);
  const deployment = await connect(options);
  if (await find(deployment, name)) {
    throw new UsageError(`Cluster ${name} is already registered. Change it with \`joinery cluster update ${name}\`.`);
  }
  const cluster = applyFlags({ name, ...(await discover(deployment, options)) }, options);
  checkNoTwin(cluster, (await readAll(deployment)).clusters);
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

function clusterTable({ clusters }: { clusters: Cluster[] }): string {
  const rows = clusters.map(({ name, mode, pausedAt, access, server, defaults, scopes, caps }) => {
    const places = scopes.map(scopeWords);
    const limits = [
      caps.nodes !== undefined && `${caps.nodes} nodes`,
      caps.pricePerHour !== undefined && `$${caps.pricePerHour}/h`,
    ];
    const capsText = limits.filter(Boolean).join("\n") || "none";
    return [
      name,
      pausedAt ? `${mode} (paused)` : mode,
      access.kind,
      server,
      defaults.location,
      places.join("\n"),
      capsText,
    ];
  });
  return framedTable(["NAME", "MODE", "ACCESS", "SERVER", "LOCATION", "SCOPES", "CAPS"], rows);
}

async function list(options: ConnectOptions & { output: "text" | "json" | "yaml" }): Promise<void> {
  const { clusters, problems } = await readAll(await connect(options));
  const isEmpty = clusters.length + problems.size === 0;
  if (options.output === "yaml") printFile(fileOf(clusters));
  else print(options.output, { clusters }, isEmpty ? () => NO_CLUSTERS : clusterTable);
  if (problems.size > 0) throw new Error([...problems.values()].join("\n"));
}

async function values(name: string, options: ConnectOptions & { output: "yaml" | "json" }): Promise<void> {
  const deployment = await connect(options);
  const cluster = await registered(deployment, name);
  const known = knownValues(cluster, deployment);
  if (options.output === "json") return printJson(known);
  printFile(`# For the release joinery, in the namespace ${plain(cluster.relay.namespace)}.\n`);
  // Helm reads YAML 1.1, in which a cluster named `no` would be false.
  printFile(stringify(known, { version: "1.1" }));
}

async function helm(name: string, options: Options): Promise<void> {
  const deployment = await connect(options);
  const { helm, text } = await helmFor(await registered(deployment, name), deployment);
  print(options.output, { helm }, () => text);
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
  if (options.uid) checkNoTwin({ ...before, uid: options.uid }, (await readAll(deployment)).clusters);
  if (options.aksNodes === "machines") await checkMachines(deployment, applyFlags(before, options));
  await updateCluster(deployment.blobs, name, (current) => applyFlags({ ...current, ...found }, options));

  const cluster = await registered(deployment, name);
  const { helm, text } = chartMustChange(before, cluster, deployment) ? await helmFor(cluster, deployment) : {};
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
