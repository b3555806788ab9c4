// The operator's commands that act on machines. Faults strike their calls too, and the operator then tries again.
import { MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import { isReady } from "../../sandbox/simulate/kube/conditions.ts";
import { TAINT } from "../../shared/api/names.ts";
import { adopt, survey } from "../../shared/reconcile/operator/adopt.ts";
import { planLaunchTest } from "../../shared/reconcile/operator/launch-test/plan.ts";
import { release, surveyRelease } from "../../shared/reconcile/operator/release.ts";
import { inspect } from "../../shared/reconcile/read/inspect.ts";
import { asOperator, operatorsInvocation } from "../scenario/as-operator.ts";
import { karpenterLease, karpenterMachine, karpenterVm, leaveNodes } from "../scenario/rival.ts";
import { Violation, type Stage } from "./stage.ts";

const PATIENCE_MS = 20 * SECOND;
/** Joinery allows for a clock that is behind. */
const LEASE_LAPSES_MS = 20 * SECOND;

/** Says whether all went well. */
type Command = (stage: Stage, ports, cluster) => Promise<boolean>;

/** Runs the command until it succeeds, interrupting a run that hangs. `then` is told whether it did. */
function keepTrying(stage: Stage, command: Command, tries: number, then: (isDone: boolean) => void): void {
  const { world } = stage;
  const invocation = operatorsInvocation(world);
  let isDone = false;
  asOperator(world, (ports, cluster) => command(stage, ports, cluster), invocation).then(
    (result) => (isDone = result),
    (error) => world.remark(`  (the command failed: ${error.message})`),
  );
  stage.spell(PATIENCE_MS, () => {
    invocation.crashedAtMs ??= world.nowMs;
    if (isDone || tries === 1) then(isDone);
    else keepTrying(stage, command, tries - 1, then);
  });
}

function tell(stage: Stage, what: string, done: number, problems: { message: string }[]): boolean {
  stage.stir(`user: ${what} (${[done, ...problems.map(({ message }) => message)].join("; ")})`);
  if (done > 0) stage.count(`user: ${what}`);
  return problems.length === 0;
}

const adoptAll: Command = async (stage, ports, cluster) => {
  const { adoptions, refusals } = await survey(ports, cluster);
  if (refusals.length > 0) return tell(stage, "adopts machines", 0, refusals);
  const failures = await adopt(ports, cluster, adoptions);
  return tell(stage, "adopts machines", adoptions.length - failures.length, failures);
};

const releaseAll: Command = async (stage, ports, cluster) => {
  const { releases, refusals } = await surveyRelease(ports, cluster);
  const failures = await release(ports, cluster, releases);
  return tell(stage, "hands machines back", releases.length - failures.length, [...refusals, ...failures]);
};

/** Karpenter runs for this long. It does nothing but hold its Lease. */
export function runKarpenter(stage: Stage, forMs: number, then?: () => void): void {
  const { world, cluster } = stage;
  const lease = karpenterLease(world.nowMs, Math.ceil(forMs / SECOND));
  stage.stir("user: starts Karpenter");
  stage.count("user: starts Karpenter");
  cluster.delete(...cluster.list("Lease"));
  cluster.add(lease);
  stage.trouble(forMs + LEASE_LAPSES_MS, then);
}

/** The cluster gets nodes that Karpenter made before it stopped. */
export async function inheritNodes(stage: Stage, names: string[], asAksMachines = false): Promise<void> {
  const { world, cluster } = stage;
  stage.hasInherited = true;
  const make = (name: string) =>
    asAksMachines ? karpenterMachine(world.azure, name) : karpenterVm(world.azure, cluster.server, name);
  await leaveNodes(
    world,
    names.map((name) => () => make(name)),
  );
  await world.runUntil(() => cluster.nodes().every(isReady));
}

export const adoptNodes = (stage: Stage, then = () => {}) => keepTrying(stage, adoptAll, 4, then);

/** The operator goes back to Karpenter for a while, and then adopts the nodes again. */
export function goBack(stage: Stage, forMs: number, releaseAfterMs: number): void {
  runKarpenter(stage, forMs, () => adoptNodes(stage));
  stage.spell(releaseAfterMs, () => keepTrying(stage, releaseAll, 2, () => undefined));
}

/** Once faults stop, whatever is still Karpenter's can be adopted. */
export async function adoptTheRest(stage: Stage): Promise<void> {
  let isDone: boolean | undefined;
  keepTrying(stage, adoptAll, 30, (result) => (isDone = result));
  await stage.world.runUntil(() => isDone !== undefined);
  if (!isDone) throw new Violation("nothing left over", "a claim that cannot be adopted");
}

export const isLaunchTest = ({ spec }) => spec.taints?.some(({ key }) => key === TAINT.launchTest.key);

/** The app's part in `doctor --launch-test`: its claim comes, and goes again whatever has become of it. */
export function runLaunchTest(stage: Stage, forMs = stage.world.random.between(0, 2 * MINUTE)): void {
  const { world, cluster } = stage;
  const makeClaim: Command = async (_, ports, entry) => {
    const test = planLaunchTest((await inspect(ports, entry)).facts, "general", world.random.uuid());
    if ("claim" in test) await (await ports.kube(entry)).create(test.claim);
    return true;
  };
  keepTrying(stage, makeClaim, 1, () =>
    stage.spell(forMs, () => cluster.delete(...cluster.claims().filter(isLaunchTest))),
  );
}
