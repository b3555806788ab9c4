// Brings a workload up in the simulated world, halves it, and sees what the cluster costs once it is quiet.
import { azureClass, manifest } from "../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE } from "../../sandbox/simulate/clock.ts";
import { isUnschedulable } from "../../sandbox/simulate/kube/conditions.ts";
import { simulate } from "../../sandbox/simulate/world.ts";
import { planContextFor } from "../../shared/lifecycle/provision/plan-context.ts";
import { attemptOf, ourClaims } from "../../shared/model/claims.ts";
import { isMovable } from "../../shared/model/workloads/pods.ts";
import { plan } from "../../shared/scheduling/plan.ts";
import { factsOf } from "../scenario/disruption/inspect.ts";

const total = (amounts) => amounts.reduce((a, b) => a + b, 0);
const costOf = (facts) => total(ourClaims(facts).map((claim) => attemptOf(facts, claim).pricePerHour));

export async function shrink(manifests, options) {
  const ofKind = (kind) => manifests.filter((each) => each.kind === kind);
  const namespaces = new Set(manifests.map(({ metadata }) => metadata.namespace ?? "default")).difference(
    new Set(["default", "kube-system"]),
  );
  const deployments = ofKind("Deployment");
  const world = simulate({
    ...options,
    nodePools: ofKind("NodePool"),
    nodeClasses: ofKind("AzureNodeClass").map(({ metadata, spec }) => azureClass(metadata.name, spec)),
    objects: [...[...namespaces].map((name) => manifest("Namespace", name)), ...ofKind("DaemonSet"), ...deployments],
  });
  const evictions = () => world.calls.made("kube.evict.Pod");
  await world.runUntilQuiet(30 * MINUTE);
  const before = costOf((await factsOf(world)).facts);

  const [startMs, evictedBefore] = [world.nowMs, evictions().length];
  const waited = new Set();
  world.cluster.api.watch(
    "Pod",
    (pod) => pod && isMovable(pod) && isUnschedulable(pod) && waited.add(pod.metadata.uid),
  );
  for (const { metadata, spec } of deployments) world.cluster.scale(metadata.name, Math.ceil(spec.replicas / 2));
  await world.runUntilQuiet(30 * MINUTE);
  const minutes = Math.round((world.nowMs - startMs) / MINUTE) - 30;
  const evicted = evictions().length;

  const { facts, workloads } = await factsOf(world);
  const pods = [...facts.podsByNode.values()].flat().filter(isMovable);
  const wanted = total(deployments.map(({ spec }) => Math.ceil(spec.replicas / 2)));
  if (pods.length !== wanted) throw new Error(`${pods.length} pods run, of ${wanted}.`);
  const fresh = plan({ ...planContextFor(facts, workloads).input, nodes: [], limits: [], pods });

  const moves = world.host.logs.filter(({ atMs, fields }) => atMs >= startMs && fields?.action === "disrupt");
  if (process.env.STORY)
    for (const { atMs, fields } of moves) console.log(`${Math.round((atMs - startMs) / 1000)} s: ${fields.detail}`);
  await world.runFor(24 * HOUR);
  return {
    before,
    after: costOf(facts),
    fresh: total(fresh.claims.map(({ offering }) => offering.price)),
    pods: pods.length,
    evictions: evicted - evictedBefore,
    leftOver: waited.size,
    moves: moves.length,
    minutes,
    later: evictions().length - evicted,
  };
}
