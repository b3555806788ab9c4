// Lists what a cluster has in Azure. In a large cluster that is done before the lease is taken.
import type { Cluster } from "../../api/cluster.ts";
import type { Read } from "../../api/read.ts";
import { record, type Effect } from "../../model/effects.ts";
import { AGENT_POOL } from "../../model/kinds/agent-pool.ts";
import { aksCollections, kindOf } from "../../model/kinds/kinds.ts";
import type { MachineKind } from "../../model/kinds/machine-kind.ts";
import type { Ledger } from "../../model/ledger/ledger.ts";
import type { ListedResource } from "../../model/machines/machines.ts";
import { clusterTags, ownedBy } from "../../model/machines/ownership.ts";
import { durationMs, MINUTE } from "../../util/time.ts";
import type { Pass } from "../pass-state.ts";
import type { Ports } from "../ports.ts";

/** Of 50 machines each. They draw on the calls that launches need, and a leak that has a Node is found by that. */
const AKS_PAGES = 2;

/**
 * What listings say that the cluster has. Each subscription is asked alone, so that one's refusal hides no other.
 * Given cursors, it is brief: it reads only the next few pages of a listing that may be long, and gives the records of where to go on.
 */
export async function listOwned(
  { cloud, installation }: Pick<Ports, "cloud" | "installation">,
  cluster: Cluster,
  cursors?: Ledger["cursors"],
) {
  const owner = { installation, cluster };
  const bySubscription = Map.groupBy(cluster.scopes, ({ subscriptionID }) => subscriptionID.toLowerCase());
  const cursorRecords: Effect[] = [];
  async function listAks({ kind, id }: { kind: MachineKind; id: string }): Promise<Read<ListedResource[]>> {
    if (!cursors || kind.limit) return cloud.list(id);
    const part = await cloud.listPart(id, { cursor: cursors[kind.name], pages: AKS_PAGES });
    // Pages that must wait are read next time. A link that fails may have lapsed, so its listing starts again.
    if (part.state === "unknown" && part.retryAtMs) return { state: "found", value: [] };
    cursorRecords.push(record("cursors", kind.name, part.state === "found" ? part.value.cursor : undefined));
    return part.state === "found" ? { state: "found", value: part.value.rows } : part;
  }
  const reads = await Promise.all([
    ...[...bySubscription.values()].map((scopes) => cloud.search(scopes, clusterTags(owner), cursors !== undefined)),
    ...aksCollections(cluster).map(listAks),
  ]);
  const rows = reads.flatMap((read): ListedResource[] => (read.state === "found" ? read.value : []));
  return {
    cursorRecords,
    listed: rows.filter(({ tags }) => ownedBy(owner, tags)),
    /** Whoever made them. A cluster has at least one, so none means that they were not read. */
    agentPools: rows.map(({ id }) => id).filter((id) => kindOf(id) === AGENT_POOL),
    problems: reads.flatMap((read) => (read.state === "unknown" ? read.reason : [])),
  };
}

/** By default a little early, so that a tick which comes a moment too soon does not skip its turn. */
export const isSweepDue = ({ facts, cluster }: Pass, intervals = 0.95): boolean =>
  Math.abs(facts.nowMs - (facts.ledger.times.collect ?? 0)) >= durationMs(cluster.collectInterval) * intervals;

type Listing = Awaited<ReturnType<typeof listOwned>>;
const listingKey = (cluster: Cluster) => `listing:${cluster.name}`;

/** For this instance's next pass. */
export async function listAhead(pass: Pass): Promise<void> {
  const { ports, cluster, facts } = pass;
  if (cluster.mode !== "manage" || !isSweepDue(pass) || listingInHand(pass)) return;
  const listing = await listOwned(ports, cluster, facts.ledger.cursors);
  ports.cache.set(listingKey(cluster), { listing, untilMs: facts.nowMs + MINUTE });
}

export function listingInHand({ ports, cluster }: Pass): Listing | undefined {
  const ahead = ports.cache.get(listingKey(cluster)) as { listing: Listing; untilMs: number } | undefined;
  return ahead && ports.nowMs() < ahead.untilMs ? ahead.listing : undefined;
}

/** The one that was made ahead, which is used only once, or else a new one. */
export async function takeListing(pass: Pass): Promise<Listing> {
  const { ports, cluster, facts } = pass;
  const listing = listingInHand(pass) ?? (await listOwned(ports, cluster, facts.ledger.cursors));
  ports.cache.delete(listingKey(cluster));
  return listing;
}
