// Finds tagged VMs, NICs and disks through Resource Graph.
import type { QueryRequest } from "@azure/arm-resourcegraph";
import type { Scope } from "../api/cluster.ts";
import type { Read } from "../api/read.ts";
import { VM } from "../model/kinds/vm.ts";
import { PART_TYPES, type ListedResource, type Tags } from "../model/machines/machines.ts";
import { MOST_PAGES, unknownFrom, unreadable, type Ask } from "./answers.ts";
import { isStopped } from "./vm.ts";

const TYPES = [VM.resourceType, ...PART_TYPES];

interface Row {
  id: string;
  type: string;
  tags?: Tags | null;
  power?: string | null;
  created?: string | null;
  nicOwner?: string | null;
  managedBy?: string | null;
}

const ESCAPES: Record<string, string> = { "\n": "n", "\r": "r", "\t": "t" };
const quoted = (text: string) => `'${text.replace(/['\\\n\r\t]/g, (found) => `\\${ESCAPES[found] ?? found}`)}'`;

function queryFor(scopes: Scope[], tags: Tags, isBrief: boolean): string {
  const inScope = ({ subscriptionID, resourceGroup }: Scope) =>
    `(subscriptionId =~ ${quoted(subscriptionID)} and resourceGroup =~ ${quoted(resourceGroup)})`;
  const mayLeak = [
    `type =~ ${quoted(VM.resourceType)}`,
    "(isempty(nicOwner) and isempty(managedBy))",
    ...scopes.filter((scope) => "retired" in scope && scope.retired).map(inScope),
  ];
  return [
    "Resources",
    `where type in~ (${TYPES.map(quoted).join(", ")})`,
    `where ${scopes.map(inScope).join(" or ")}`,
    ...Object.entries(tags).map(([name, value]) => `where tostring(tags[${quoted(name)}]) == ${quoted(value)}`),
    "extend power = tostring(properties.extended.instanceView.powerState.code)",
    "extend nicOwner = tostring(properties.virtualMachine.id)",
    "extend created = tostring(properties.timeCreated)",
    ...(isBrief ? [`where ${mayLeak.join(" or ")}`] : []),
    "project id, type, tags, power, created, nicOwner, managedBy",
    "order by id asc",
  ].join(" | ");
}

function listedFrom({ id, type, tags, power, created, nicOwner, managedBy }: Row): ListedResource {
  const createdAtMs = Date.parse(created ?? "") || undefined;
  return type.toLowerCase() === VM.resourceType
    ? { id, kind: "machine", tags: tags ?? {}, idle: isStopped(power ?? ""), createdAtMs }
    : { id, kind: "part", tags: tags ?? {}, idle: !nicOwner && !managedBy };
}

export async function search(ask: Ask, scopes: Scope[], tags: Tags, isBrief = false): Promise<Read<ListedResource[]>> {
  // With no subscription named, Resource Graph would search every one that we can read.
  if (scopes.length === 0) return { state: "found", value: [] };
  const subscriptions = [...new Set(scopes.map((scope) => scope.subscriptionID.toLowerCase()))];
  const query = queryFor(scopes, tags, isBrief);

  // Pages are no snapshot, so a row can come twice.
  const found = new Map<string, ListedResource>();
  let skipToken: string | undefined;
  for (let pages = 0; pages < MOST_PAGES; pages++) {
    const body: QueryRequest = { subscriptions, query, options: { resultFormat: "objectArray", top: 1000, skipToken } };
    const outcome = await ask({ operation: "search", path: "/providers/Microsoft.ResourceGraph/resources", body });
    if (outcome.status !== 200) return unknownFrom(outcome);
    const page = (outcome.body ?? {}) as { data?: Row[]; $skipToken?: string; resultTruncated?: string };
    if (!Array.isArray(page.data)) break;
    for (const row of page.data) found.set(row.id.toLowerCase(), listedFrom(row));
    skipToken = page.$skipToken;
    if (skipToken) continue;
    if (String(page.resultTruncated) === "true") break;
    return { state: "found", value: [...found.values()] };
  }
  return unreadable("a Resource Graph search");
}
