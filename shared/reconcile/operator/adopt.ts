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
import { annotatedAttempt, ourPools } from "../../model/claims.ts";
import { regionKey, type RegionFacts } from "../../model/facts.ts";
import { AGENT_POOL, MAX_AGENT_POOLS } from "../../model/kinds/agent-pool.ts";
import { aksCollections, kindOf, mayReach } from "../../model/kinds/kinds.ts";
import { keyOf } from "../../model/ledger/ledger.ts";
import { TAG } from "../../model/machines/machines.ts";
import { uidOf } from "../../model/objects.ts";
import { outOfScope } from "../../model/machines/scopes.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { cached } from "../../util/memo.ts";
import type { Pass } from "../pass-state.ts";
import type { Ports } from "../ports.ts";
import { inspect } from "../read/inspect.ts";
import { leaveHint } from "../store/hints.ts";
import { readRegion } from "../store/regions.ts";
import { handOverEach, readParts, retag, unreadable, type AdoptionProblem } from "./handover.ts";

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
export const adopt = (ports: Ports, cluster: Cluster, adoptions: Adoption[]): Promise<AdoptionProblem[]> =>
  handOverEach(ports, cluster, adoptions, (adoption) => adoptOne(ports, cluster, adoption));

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
  const message = `Took over ${attempt.size} ${nameIn(attempt.machineId)} from another controller`;
  return { action: "adopt", reason: "Adopted", message };
}
