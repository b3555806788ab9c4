// The flags of `cluster add` and `cluster update`, and how they edit a registry entry.
import { Option, type Command } from "commander";
import type { Cluster } from "../../shared/api/cluster.ts";
import { sameId } from "../../shared/api/resource-id.ts";
import { UsageError } from "../errors.ts";
import { readTextSync } from "../manifests/files.ts";
import { collect } from "../options.ts";
import { parseSpread } from "../plan/spread.ts";
import { checkedEntry, defaultsOf, scopeOf, scopeText, secretUrlOf, type Draft, type Naming } from "./draft.ts";

export type Flags = Record<string, unknown>;

interface Field {
  flag: string;
  /** Its place in the entry. */
  path: string;
  help: string;
  parse?: (text: string, flag: string) => unknown;
}

function numeric(pattern: RegExp, wanted: string): Field["parse"] {
  return (text, flag) => {
    if (!pattern.test(text)) throw new UsageError(`${flag} must be ${wanted}, not ${JSON.stringify(text)}.`);
    return Number(text);
  };
}
const count = numeric(/^\d{1,9}$/, "a whole number, such as 200");
const positiveCount = numeric(/^[1-9]\d{0,8}$/, "a whole number from 1 up");
const price = numeric(/^(\d{1,9}(\.\d*)?|\.\d+)$/, "dollars per hour, such as 12.50");

const field = (flag: string, path: string, help: string, parse?: Field["parse"]): Field => ({
  flag,
  path,
  help,
  parse,
});

const GROUPS: Record<string, Field[]> = {
  "Reaching the cluster:": [
    field("--aks <id>", "aksID", "the ARM ID of an AKS cluster, reached with Entra by default"),
    field("--kubeconfig-secret <url>", "access.secretUrl", "the Key Vault secret that holds the app's kubeconfig"),
    field("--server <url>", "server", "the API server's address, as the app reaches it"),
    field("--ca-file <file>", "ca", "the API server's CA, in PEM", readTextSync),
    field("--uid <uid>", "uid", "the UID of the kube-system namespace"),
    field("--join-address <host:port>", "joinAddress", "where new nodes reach the API server, if elsewhere"),
    field("--relay-namespace <name>", "relay.namespace", "where the chart is installed"),
    field("--relay-service-account <name>", "relay.serviceAccount", "the relay's account"),
  ],
  "Its machines:": [
    field("--mode <mode>", "mode", "manage, or observe to change nothing"),
    field("--aks-nodes <kind>", "aksNodes", "machines or agent-pools: what an AKSNodeClass makes"),
    field("--aks-batches <on|off>", "aksBatches", "order AKS machines several to a call, by an informal API"),
    field("--subscription <id>", "defaults.subscriptionID", "the default subscription"),
    field("--resource-group <name>", "defaults.resourceGroup", "the default resource group"),
    field("--location <region>", "defaults.location", "the default region"),
    field("--subnet <id>", "defaults.vnetSubnetID", "the default subnet"),
    field("--pod-subnet <id>", "podSubnet.id", "the pods' subnet, on AKS with Azure CNI Pod Subnet"),
    field("--pod-ip-allocation <mode>", "podSubnet.allocation", "DynamicIndividual or StaticBlock, in that subnet"),
    field("--ssh-public-key <text>", "sshPublicKey", "the default SSH key"),
    field("--max-nodes <count>", "caps.nodes", "a hard cap on nodes", count),
    field("--max-price-per-hour <dollars>", "caps.pricePerHour", "a hard cap on their price", price),
  ],
  "Planning:": [
    field(
      "--preference-policy <policy>",
      "scheduling.preferencePolicy",
      "Respect, or Ignore to buy no node for a preference",
    ),
    field(
      "--min-values-policy <policy>",
      "scheduling.minValuesPolicy",
      "Strict, or BestEffort to launch with too few sizes",
    ),
    field(
      "--default-spread <rules>",
      "scheduling.defaultSpread",
      "kube-scheduler's default spread, as KEY=SKEW[:DoNotSchedule],...",
      parseSpread,
    ),
  ],
  "Timings:": [
    field("--ttl-after-not-registered <time>", "ttlAfterNotRegistered", "how long a machine may take to join"),
    field(
      "--ttl-after-not-initialized <time>",
      "ttlAfterNotInitialized",
      "how long a node that joined may take to initialize",
    ),
    field("--join-together-wait <time>", "joinTogetherWait", "how long a new node is kept for its planned pods"),
    field("--poll-interval <time>", "pollInterval", "how soon a changing machine is read when no event comes"),
    field("--validation-period <time>", "validationPeriod", "how long a consolidation must stay valid first"),
    field("--collect-interval <time>", "collectInterval", "how often to look for leaked machines"),
    field("--orphan-grace-period <time>", "orphanGracePeriod", "how long a leaked machine is left alone"),
    field(
      "--max-collections-per-hour <count>",
      "maxCollectionsPerHour",
      "the most leaks deleted in an hour",
      positiveCount,
    ),
  ],
};
const FIELDS = Object.values(GROUPS).flat();

const LISTS = [
  {
    path: "scopes",
    add: "--scope",
    remove: "--remove-scope",
    value: "<subscription/group>",
    help: "another place for machines",
  },
  {
    path: "allowedIDs",
    add: "--allow",
    remove: "--disallow",
    value: "<id>",
    help: "an ARM ID, or a parent of IDs, that classes may name",
  },
  {
    path: "nodeIdentities",
    add: "--node-identity",
    remove: "--remove-node-identity",
    value: "<id>",
    help: "a managed identity for every node",
  },
];

const keyOf = (flag: string) => new Option(flag).attributeName();

export function addFieldOptions(command: Command, { removals }: { removals: boolean }): Command {
  for (const [heading, fields] of Object.entries(GROUPS)) {
    for (const { flag, help } of fields) command.addOption(new Option(flag, help).helpGroup(heading));
  }
  const repeatable = (flag: string, help: string) =>
    command.addOption(new Option(flag, help).argParser(collect).helpGroup("What it may use (each can be repeated):"));
  for (const { add, remove, value, help } of LISTS) {
    repeatable(`${add} ${value}`, help);
    if (removals) repeatable(`${remove} ${value}`, `take back one ${add}`);
  }
  return command;
}

export const changesAnyField = (flags: Flags): boolean =>
  [...FIELDS.map(({ flag }) => flag), ...LISTS.flatMap(({ add, remove }) => [add, remove])].some(
    (flag) => flags[keyOf(flag)] !== undefined,
  );

/** The entry with the flags applied. The value `none` clears a field, or puts back its default. */
export function applyFlags(base: Draft, flags: Flags): Cluster {
  const draft: Draft = { defaults: {}, ...structuredClone(base) };
  for (const { flag, path, parse = String } of FIELDS) {
    const text = flags[keyOf(flag)] as string | undefined;
    if (text === undefined) continue;
    const [key = "", inner] = path.split(".");
    const value = text === "none" ? undefined : parse(text, flag.split(" ")[0]!);
    draft[key] = inner ? { ...(draft[key] as Draft), [inner]: value } : value;
  }

  if (!secretUrlOf(draft) && draft.aksID === undefined) throw new UsageError(NO_ACCESS);

  const forAks = ["aksNodes", "aksBatches", "podSubnet"].find(
    (key) => flags[key] !== undefined && flags[key] !== "none",
  );
  if (forAks && draft.aksID === undefined)
    throw new UsageError(
      `${FIELDS.find(({ flag }) => keyOf(flag) === forAks)?.flag.split(" ")[0]} is for AKS. Add --aks ID.`,
    );

  const defaultScope = scopeText(defaultsOf(draft, flagFor));
  const live = ((draft.scopes ?? []) as Cluster["scopes"]).filter(({ retired }) => !retired);
  draft.scopes = live.map(scopeText);
  for (const list of LISTS) draft[list.path] = edited((draft[list.path] ?? []) as string[], list, flags, defaultScope);
  draft.scopes = (draft.scopes as string[]).map(scopeOf);
  return checkedEntry(draft, flagFor);
}

const flagFor: Naming = (path) =>
  FIELDS.find((each) => each.path === path.join("."))?.flag.split(" ")[0] ??
  LISTS.find((list) => list.path === path[0])?.add ??
  path.join(".");

export const NO_ACCESS = "Say how the app signs in: --aks ID for Entra, or --kubeconfig-secret URL.";

function edited(items: string[], list: (typeof LISTS)[number], flags: Flags, defaultScope: string): string[] {
  const isScopes = list.path === "scopes";
  const given = (flag: string) =>
    ((flags[keyOf(flag)] ?? []) as string[]).map((text) => (isScopes ? scopeText(scopeOf(text)) : text));
  const has = (among: string[], item: string) => among.some((other) => sameId(other, item));

  const removed = given(list.remove);
  const unknown = removed.find((item) => !has(items, item));
  if (unknown) throw new UsageError(`${list.remove} ${unknown}: it has only ${items.join(", ") || "none"}.`);
  if (isScopes && has(removed, defaultScope)) {
    throw new UsageError(
      `${defaultScope} is the default scope. Name another with --subscription and --resource-group.`,
    );
  }
  const all = [...items, ...(isScopes ? [defaultScope] : []), ...given(list.add)];
  return all.filter((item, index) => !has(removed, item) && !has(all.slice(0, index), item));
}
