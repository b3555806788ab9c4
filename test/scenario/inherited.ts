// A cluster that another controller ran, and the operator's commands in it.
import { aksClass, onDemandPool } from "../../sandbox/simulate/builders.ts";
import { MINUTE } from "../../sandbox/simulate/clock.ts";
import { INSTALLATION } from "../../sandbox/simulate/host.ts";
import { blobsPort, cloudPort, kubePort } from "../../sandbox/simulate/ports.ts";
import { refOf } from "../../shared/api/kinds.ts";
import { adopt, survey } from "../../shared/reconcile/operator/adopt.ts";
import { readCluster } from "../../shared/reconcile/store/registry.ts";
import { karpenterVm, provisionerPool, sharedToken } from "./rival.ts";
import { scene, web } from "./support.ts";

export const KAITO = "ws3fa91c07b";
export const vm = (name, options?) => (world) => karpenterVm(world.azure, world.cluster.server, name, options);
export const gpuPool = (world) => provisionerPool(world.azure, KAITO);

/** A cluster whose nodes another controller made, and then stopped. */
export async function inherited(makers = [vm("general-a"), vm("general-b"), gpuPool], settings = {}) {
  const world = scene({
    nodePools: [onDemandPool({ classKind: "AKSNodeClass" })],
    nodeClasses: [aksClass()],
    settings,
  });
  const { cluster } = world;
  const token = sharedToken();
  cluster.add(token);
  const made = makers.map((make) => make(world));
  await world.runUntil(() => cluster.nodes().length === made.length);
  for (const { claim, readyStatus, nodePatch } of made) {
    cluster.add(claim);
    cluster.api.patch(refOf(claim), { status: readyStatus }, "status");
    cluster.patch(cluster.get("Node", readyStatus.nodeName), nodePatch);
  }
  cluster.delete(token);
  await world.runFor(MINUTE);
  cluster.add(web(made.filter(({ machine }) => machine.kind === "vm").length));
  await world.runFor(MINUTE);
  return world;
}

/** Starts a command. Its calls are those of invocation 0. */
export function asOperator(world, command) {
  const caller = { calls: world.calls, invocation: { id: 0, trigger: "operator", startedAtMs: world.nowMs } };
  const [blobs, nowMs] = [blobsPort(caller, world.blobs), () => world.nowMs];
  const ports = {
    ...{ installation: INSTALLATION, blobs, nowMs, cache: new Map(), telemetry: { log() {}, metric() {} } },
    cloud: cloudPort(caller, world.azure, blobs, nowMs),
    kube: async () => kubePort(caller, world.cluster),
  };
  world.calls.awake = true;
  return readCluster(blobs, "main").then((cluster) => command(ports, cluster));
}

export const start = (world, skipped = []) =>
  asOperator(world, async (ports, cluster) => {
    const found = await survey(ports, cluster, skipped);
    return { ...found, failures: found.refusals.length > 0 ? undefined : await adopt(ports, cluster, found.adoptions) };
  });

export async function runAdopt(world, skipped?) {
  const result = start(world, skipped);
  await world.runFor(1);
  return result;
}

export const isWrite = (call) => call.invocation.id === 0 && call.sideEffect && !call.name.startsWith("blob.");
export const warningsOf = ({ adoptions }) =>
  Object.fromEntries(adoptions.map((each) => [each.claim.metadata.name, each.warnings.join()]));
export const identities = ({ cluster }) => [...cluster.nodes(), ...cluster.pods()].map(({ metadata }) => metadata.uid);
