// A cluster that another controller ran, and the operator's commands in it.
import { aksClass, onDemandPool } from "../../sandbox/simulate/builders.ts";
import { MINUTE } from "../../sandbox/simulate/clock.ts";
import { adopt, survey } from "../../shared/reconcile/operator/adopt.ts";
import { asOperator, isOperators } from "./as-operator.ts";
import { karpenterVm, leaveNodes, provisionerPool } from "./rival.ts";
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
  const made = await leaveNodes(world, makers);
  await world.runFor(MINUTE);
  world.cluster.add(web(made.filter(({ machine }) => machine.kind === "vm").length));
  await world.runFor(MINUTE);
  return world;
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

export const isWrite = (call) => isOperators(call) && call.sideEffect && !call.name.startsWith("blob.");
export const warningsOf = ({ adoptions }) =>
  Object.fromEntries(adoptions.map((each) => [each.claim.metadata.name, each.warnings.join()]));
export const identities = ({ cluster }) => [...cluster.nodes(), ...cluster.pods()].map(({ metadata }) => metadata.uid);
