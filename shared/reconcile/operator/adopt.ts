// Takes over another controller's machines. Once a machine is tagged, a pass can finish the rest.
import { adoptable, hasJoineryTags, machineOf, refusalOf } from "../../adoption/identify.ts";
import { planAdoption, type Adoption, type Found } from "../../adoption/plan.ts";
import type { Cluster } from "../../api/cluster.ts";
import { refOf } from "../../api/kinds.ts";
import { ANNOTATION } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { nameIn, parseResourceId, sameId } from "../../api/resource-id.ts";
import { makesAgentPools } from "../../lifecycle/pools/scarce-pools.ts";
import { KARPENTER_LEASE, signsOfLife } from "../../lifecycle/rivals.ts";
import { annotatedAttempt, journalFields, ourPools } from "../../model/claims.ts";
import { regionKey, type RegionFacts } from "../../model/facts.ts";
import { AGENT_POOL, MAX_AGENT_POOLS } from "../../model/kinds/agent-pool.ts";
import { aksCollections, kindOf, mayReach } from "../../model/kinds/kinds.ts";
import { keyOf } from "../../model/ledger/ledger.ts";
import { isPartId, TAG, type NicOrDisk } from "../../model/machines/machines.ts";
import { uidOf } from "../../model/objects.ts";
import { ownedBy } from "../../model/machines/ownership.ts";
import { outOfScope } from "../../model/machines/scopes.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { cached } from "../../util/memo.ts";
import { messageOf } from "../../util/text.ts";
import type { Pass } from "../pass-state.ts";
import type { Cloud, Ports } from "../ports.ts";
import { inspect } from "../read/inspect.ts";
import { leaveHint } from "../store/hints.ts";
import { appendToJournal } from "../store/journal.ts";
import { readRegion } from "../store/regions.ts";

export interface AdoptionProblem {
  /** None when it concerns the whole cluster. */
  claim?: string;
  message: string;
}

export interface Survey {
  adoptions: Adoption[];
  /** While there is any, nothing is adopted. */
  refusals: AdoptionProblem[];
  /** About machines that the other controller may have left with no claim. */
  leftovers: string[];
  /** Where new nodes will be agent pools. `needed` is the adopted nodes that take none until they are replaced. */
  agentPools?: { used: number; limit: number; needed: number };
}

/** Works out what adoption would do. It changes nothing in the cluster or in Azure. */
export async function survey(ports: Ports, cluster: Cluster, skipped: string[] = []): Promise<Survey> {
  // As when observing, since gpu-provisioner installs only one of the CRDs.
  const pass = await inspect(ports, { ...cluster, mode: "observe" });
  const { facts } = pass;
  const { items: leases } = await pass.kube.list("Lease", { fieldSelector: `metadata.name=${KARPENTER_LEASE}` });
  const refusals: AdoptionProblem[] = signsOfLife(facts, leases).map((message) => ({ message }));

  const machines = [...adoptable(facts), ...(await untagged(pass))].map((claim) => ({
    claim,
    ...machineOf(facts, claim),
  }));
  const ids = machines.flatMap((each) => ("id" in each ? keyOf(each.id) : []));
  const regions = new Map<string, Promise<RegionFacts>>();
  const plans = await mapConcurrent(
    machines.filter(({ claim }) => !skipped.includes(claim.metadata.name)),
    async (each) => {
      const { claim } = each;
      if (!("id" in each)) return each;
      if (ids.indexOf(keyOf(each.id)) !== ids.lastIndexOf(keyOf(each.id))) {
        return { claim, refusal: `Another claim names ${each.id} too. Delete the wrong one.` };
      }
      const found = await lookUp(pass, claim, each.id, regions);
      return { claim, ...("refusal" in found ? found : planAdoption(facts, claim, found)) };
    },
  );
  const adoptions: Adoption[] = [];
  for (const plan of plans) {
    if ("refusal" in plan) refusals.push({ claim: plan.claim.metadata.name, message: plan.refusal });
    else adoptions.push(plan);
  }
  return {
    adoptions,
    refusals,
    leftovers: await findLeftovers(pass, new Set(ids)),
    agentPools: await countAgentPools(pass, adoptions),
  };
}

/** Adopted claims whose machines lack our tags, as when a restore undoes half of a release. No pass can delete those. */
async function untagged({ ports, facts }: Pass): Promise<NodeClaim[]> {
  const adopted = [...facts.claims.values()].filter((claim) => annotatedAttempt(claim)?.imageKey === "adopted");
  const found = await mapConcurrent(adopted, async (claim) => {
    const named = machineOf(facts, claim);
    const read = "id" in named ? await ports.cloud.machine(named.id) : undefined;
    return read?.state === "found" && !hasJoineryTags(read.value.tags) ? [claim] : [];
  });
  return found.flat();
}

async function countAgentPools({ ports, facts, cluster }: Pass, adoptions: Adoption[]): Promise<Survey["agentPools"]> {
  const [pools] = makesAgentPools(facts) ? aksCollections(cluster, [AGENT_POOL]) : [];
  const read = pools && (await ports.cloud.list(pools.id));
  if (read?.state !== "found") return undefined;
  const needed = adoptions.filter(
    ({ claim, attempt }) => claim.spec.nodeClassRef.kind === "AKSNodeClass" && kindOf(attempt.machineId) !== AGENT_POOL,
  ).length;
  return { used: read.value.length, limit: MAX_AGENT_POOLS, needed };
}

export const unreadable = (id: string, reason: string) => ({ refusal: `${nameIn(id)} cannot be read: ${reason}` });

export async function readParts(
  cloud: Cloud,
  ids: string[] = [],
): Promise<{ parts: NicOrDisk[] } | { refusal: string }> {
  const parts = [];
  for (const id of ids) {
    const part = await cloud.part(id);
    if (part.state === "unknown") return unreadable(id, part.reason);
    if (part.state === "found") parts.push(part.value);
  }
  return { parts };
}

async function lookUp(
  { ports, facts }: Pass,
  claim: NodeClaim,
  machineId: string,
  regions: Map<string, Promise<RegionFacts>>,
): Promise<Found | { refusal: string }> {
  const read = await ports.cloud.machine(machineId);
  if (read.state === "unknown") return unreadable(machineId, read.reason);
  if (read.state === "absent") return { machineId, parts: [] };
  const machine = read.value;
  const outside = machine.partIds?.find((id) => !mayReach(facts.cluster, id));
  const refusal = outside ? outOfScope(facts.cluster, outside) : refusalOf(facts, claim, machine);
  if (refusal) return { refusal };

  const found = await readParts(ports.cloud, machine.partIds);
  if ("refusal" in found) return found;
  const region = { subscriptionID: parseResourceId(machine.id)?.subscriptionID ?? "", location: machine.location };
  const { catalog } = await cached(regions, regionKey(region), () => readRegion(ports, region, true));
  if (catalog.state !== "found") return { refusal: `The sizes and prices of ${machine.location} cannot be read.` };
  return { machineId, machine, ...found, size: catalog.value.sizes.find(({ name }) => sameId(name, machine.size)) };
}

/** A controller that is stopped in mid-launch leaves a machine or a NIC that no claim names. */
async function findLeftovers({ ports: { cloud }, facts, cluster }: Pass, named: Set<string>): Promise<string[]> {
  const bySubscription = [...Map.groupBy(cluster.scopes, ({ subscriptionID }) => keyOf(subscriptionID)).values()];
  const searches = ourPools(facts).flatMap((pool) => bySubscription.map((scopes) => ({ pool, scopes })));
  const reads = await mapConcurrent(searches, ({ pool, scopes }) =>
    cloud.search(scopes, { [TAG.nodePool]: pool.metadata.name }),
  );
  for (const { id } of aksCollections(cluster)) reads.push(await cloud.list(id));

  const looksTheirs = (id: string) => kindOf(id)?.mayBeLeftover?.(nameIn(id), facts) ?? true;
  const ours = new Set([...facts.claims.values()].map((claim) => keyOf(annotatedAttempt(claim)?.machineId ?? "")));
  return reads.flatMap((read) => {
    if (read.state !== "found") return read.state === "unknown" ? `Could not look for leftovers: ${read.reason}` : [];
    return read.value
      .filter(({ kind, idle, tags }) => (kind === "machine" || idle) && !hasJoineryTags(tags))
      .filter(({ id }) => looksTheirs(id) && !named.has(keyOf(id)) && !ours.has(keyOf(id)))
      .map(
        ({ id }) =>
          `${id} belongs to no claim here, and Joinery will leave it. Delete it, unless it is another cluster's.`,
      );
  });
}

/** Carries out a survey's adoptions, each on its own, and gives those that failed. */
export async function adopt(ports: Ports, cluster: Cluster, adoptions: Adoption[]): Promise<AdoptionProblem[]> {
  const failures: AdoptionProblem[] = [];
  const done: Adoption[] = [];
  await mapConcurrent(adoptions, (adoption) =>
    adoptOne(ports, cluster, adoption).then(
      () => done.push(adoption),
      (error: unknown) => failures.push({ claim: adoption.claim.metadata.name, message: messageOf(error) }),
    ),
  );
  const entries = done.map(({ claim, attempt }) => ({
    action: "adopt",
    reason: "Adopted",
    message: `Took over ${attempt.size} ${nameIn(attempt.machineId)} from another controller`,
    ...journalFields(claim),
    atMs: ports.nowMs(),
  }));
  await appendToJournal(ports.blobs, cluster.name, entries);
  return failures;
}

/** Replaces a resource's tags, and checks that a machine then shows as this claim's, or as none of Joinery's. */
export async function retag(
  { cloud, installation }: Ports,
  cluster: Cluster,
  { id, tags }: Adoption["taggings"][number],
  claimUid: string | undefined,
): Promise<void> {
  const name = nameIn(id);
  const result = await cloud.setTags(id, tags);
  if (result.state !== "accepted") {
    throw new Error(`Could not tag ${name}: ${result.state === "refused" ? result.error.message : result.reason}`);
  }
  const read = isPartId(id) ? undefined : await cloud.machine(id);
  if (read && (read.state !== "found" || ownedBy({ installation, cluster }, read.value.tags)?.claimUid !== claimUid)) {
    throw new Error(`Azure does not show the new tags of ${name} yet.`);
  }
}

async function adoptOne(ports: Ports, cluster: Cluster, { claim, node, attempt, taggings, metadata }: Adoption) {
  // A claim that is ours with a machine that is not could never be deleted.
  for (const tagging of taggings) await retag(ports, cluster, tagging, uidOf(claim));
  const kube = await ports.kube(cluster);
  if (node) {
    const annotations = { [ANNOTATION.attempt]: JSON.stringify(attempt) };
    await kube.patch(refOf(node), { metadata: { annotations } });
  }
  const { resourceVersion } = claim.metadata;
  await kube.patch(refOf(claim), { metadata: { ...metadata, resourceVersion } }).catch(async (error: unknown) => {
    // A pass that saw the new tags may have done this already.
    const now = await kube.get("NodeClaim", claim.metadata.name);
    if (!now || !sameId(annotatedAttempt(now)?.machineId, attempt.machineId)) throw error;
  });
  await leaveHint(ports.blobs, cluster.name, attempt.machineId);
}
