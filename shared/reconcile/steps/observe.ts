// The pass of a cluster that is only observed. It writes to Blob alone, and the executor would refuse anything else.
import * as z from "zod";
import type { PodDisruptionBudget } from "../../api/core/kubernetes.ts";
import { isConsolidatable } from "../../disruption/candidates/activity.ts";
import { disruptableNodes } from "../../disruption/candidates/disruptable-nodes.ts";
import { settingsOf } from "../../disruption/consolidation/churn-guard.ts";
import { waitingPods } from "../../lifecycle/provision/waiting-pods.ts";
import { note, type Note } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { asIfManaged } from "../../report/observe/as-if-managed.ts";
import { estimateCost } from "../../report/observe/estimate.ts";
import { repackInSteps, type Repacking } from "../../report/observe/repack.ts";
import { isSettled, spareNodeNotes } from "../../report/observe/spare-nodes.ts";
import { inputFor, launchNote, planPending, withoutRivalClaims } from "../../report/observe/what-if.ts";
import { nodeRows } from "../../report/status/node-rows.ts";
import { estimateSchema } from "../../report/status/stored.ts";
import { digest } from "../../util/digest.ts";
import { sumOf } from "../../util/figures.ts";
import { advance, type Steps } from "../../util/steps.ts";
import { HOUR, SECOND } from "../../util/time.ts";
import { apply } from "../apply/apply.ts";
import { update, wakeBy, type Pass } from "../pass-state.ts";
import { workloadsToMove } from "../read/deployments.ts";
import { readQuota } from "../read/quota.ts";
import { readRoomSources } from "../read/room-sources.ts";
import { defineDocument, readDocument, writeDocument } from "../store/documents.ts";
import { clusterPath } from "../store/registry.ts";
import { report } from "./report.ts";

/** An estimate moves many pods, so the more there are, the rarer it is: each hour from 30,000. */
const ESTIMATE_REST = { beyondPods: 200, perPodMs: 120 };
/** A large cluster's takes several passes. */
const ESTIMATE_IN_A_PASS_MS = 5 * SECOND;

/** Kept in memory, with the facts that it began on. An instance that lacks it starts its own. */
interface Estimating {
  basis: string;
  /** The time of the estimate that it is to replace. */
  replacesMs: number | undefined;
  facts: Facts;
  steps: Steps<Repacking>;
}

const observedSchema = z.object({
  /** What the journal has been told of already: pending pods by UID, and nodes by name. */
  pods: z.array(z.string()),
  nodes: z.array(z.string()),
  estimate: estimateSchema.optional(),
  /** A digest of what the estimate was made from. */
  basis: z.string().optional(),
});
type Observed = z.infer<typeof observedSchema>;

const OBSERVED = defineDocument({ name: "observed", version: 1, schema: observedSchema });

export async function observe(pass: Pass): Promise<void> {
  const { blobs, cache } = pass.ports;
  const path = clusterPath(pass.cluster.name, "observed.json");
  const { value: last = { pods: [], nodes: [] }, etag } = await readDocument(blobs, OBSERVED, path, cache);
  update(pass, { claims: withoutRivalClaims(pass.facts) });

  const notes: Note[] = [];
  const next = { ...last, ...(await launches(pass, last, notes)), ...(await removalsAndCost(pass, last, notes)) };
  const isNews = JSON.stringify(next) !== JSON.stringify(last);
  if (isNews && (await writeDocument(blobs, OBSERVED, path, next, etag, cache))) await apply(pass, [notes.map(note)]);
  await report(pass, next.estimate);
}

async function launches(pass: Pass, last: Observed, notes: Note[]): Promise<Pick<Observed, "pods">> {
  if (waitingPods(pass.facts).length === 0) return { pods: [] };
  const [workloads] = await Promise.all([pass.workloads(), readQuota(pass)]);
  const { facts } = pass;
  pass.plan = planPending(facts, workloads);

  const told = new Set<string | undefined>(last.pods);
  const fresh = pass.plan.claims.filter(({ pods }) => pods.some(({ metadata }) => !told.has(metadata.uid)));
  const input = fresh.length > 0 ? inputFor(facts, workloads) : { pools: [] };
  for (const claim of fresh) {
    notes.push(launchNote(claim, input));
    for (const { metadata } of claim.pods) told.add(metadata.uid);
  }
  return { pods: facts.pendingPods.flatMap(({ metadata: { uid } }) => (uid && told.has(uid) ? uid : [])).sort() };
}

function basisOf(facts: Facts, budgets: PodDisruptionBudget[]): string {
  const nodes = nodeRows(facts).map((row) => [row, isSettled(row, facts.nowMs)]);
  const managed = asIfManaged(facts);
  const timers = disruptableNodes(managed).map((node) => isConsolidatable(managed, node));
  const regions = [...facts.regions.values()].map(({ catalog }) => catalog.state);
  // What keeps a node as it is. The index holds only those annotations of a pod that decisions read.
  const protections = [
    [...facts.nodes.values()].map(({ metadata }) => metadata.annotations),
    [...facts.podsByNode.values()]
      .flat()
      .flatMap(({ metadata: { uid, annotations = {} } }) =>
        Object.keys(annotations).length > 0 ? JSON.stringify([uid, annotations]) : [],
      )
      .sort(),
    budgets.flatMap(({ metadata, status }) =>
      status?.disruptionsAllowed === 0 ? [metadata.uid, metadata.generation] : [],
    ),
  ];
  return digest(12, protections, nodes, timers, regions, settingsOf(facts));
}

async function removalsAndCost(pass: Pass, last: Observed, notes: Note[]): Promise<Partial<Observed>> {
  const { facts } = pass;
  if (facts.nodes.size === 0) return { nodes: [], estimate: undefined, basis: undefined };
  const pods = sumOf([...facts.podsByNode.values()], ({ length }) => length);
  const restMs = Math.min(HOUR, (pods - ESTIMATE_REST.beyondPods) * ESTIMATE_REST.perPodMs);
  const ageMs = Math.abs(facts.nowMs - (last.estimate?.atMs ?? Infinity));
  const begun = pass.ports.cache.get(estimatingKey(pass)) as Estimating | undefined;
  if (begun && begun.replacesMs !== last.estimate?.atMs) pass.ports.cache.delete(estimatingKey(pass));
  else if (begun && !pass.wake.inline) return estimateFurther(pass, begun);
  if (ageMs < restMs || (restMs > 0 && pass.wake.inline)) return {};
  const basis = basisOf(facts, (await pass.kube.list("PodDisruptionBudget")).items);
  if (basis === last.basis && ageMs < HOUR) return {};

  const workloads = await workloadsToMove(pass);
  const told = new Set(last.nodes.filter((name) => facts.nodes.has(name)));
  const fresh = spareNodeNotes(pass.facts, workloads).filter(({ node = "" }) => !told.has(node));
  notes.push(...fresh);
  await readRoomSources(pass);
  const steps = repackInSteps(pass.facts, workloads);
  const estimated = await estimateFurther(pass, { basis, replacesMs: last.estimate?.atMs, facts: pass.facts, steps });
  return { ...estimated, nodes: [...told, ...fresh.flatMap(({ node }) => node ?? [])] };
}

const estimatingKey = ({ cluster }: Pass) => clusterPath(cluster.name, "estimating");

async function estimateFurther(pass: Pass, estimating: Estimating): Promise<Partial<Observed>> {
  const { ports } = pass;
  // Steps that have thrown cannot go on.
  ports.cache.delete(estimatingKey(pass));
  const repacking = await advance(ports, estimating.steps, ports.nowMs() + ESTIMATE_IN_A_PASS_MS);
  if (repacking) return { basis: estimating.basis, estimate: estimateCost(estimating.facts, repacking) };
  ports.cache.set(estimatingKey(pass), estimating);
  wakeBy(pass, ports.nowMs());
  return {};
}
