import { randomUUID } from "node:crypto";
import { aksClass, onDemandPool } from "../../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE } from "../../../sandbox/simulate/clock.ts";
import { modelCloud } from "../../../sandbox/simulate/cloud.ts";
import { INSTALLATION } from "../../../sandbox/simulate/host.ts";
import { kubePort } from "../../../sandbox/simulate/ports.ts";
import { planLaunchTest } from "../../../shared/reconcile/operator/launch-test/plan.ts";
import { runLaunchTest } from "../../../shared/reconcile/operator/launch-test/run.ts";
import { inspect } from "../../../shared/reconcile/read/inspect.ts";
import { readCluster } from "../../../shared/reconcile/store/registry.ts";
import { expectInStep, scene, serving, warningsIn, web } from "../support.ts";

/** Starts the test as the command does, with an administrator's rights. */
function start(world, pool = "general") {
  const [blobs, nowMs] = [world.blobs.asOperator(), () => world.nowMs];
  const azure = { ...world.azure, token: () => world.azure.token("admin") };
  const run = { checks: [], interrupt: new AbortController(), isKilled: false, isOver: false, problem: undefined };
  const ports = {
    ...{ installation: INSTALLATION, blobs, nowMs, cache: new Map(), cloud: modelCloud({ azure, blobs, nowMs }) },
    kube: async () => kubePort({ calls: world.calls, invocation: { id: 0, trigger: "operator" } }, world.cluster),
    telemetry: { log() {}, metric() {} },
    sleep: (ms) => (run.isKilled ? new Promise(() => {}) : world.calls.sleep(ms)),
  };
  world.calls.awake = true;
  void (async () => {
    const { facts } = await inspect(ports, await readCluster(blobs, "main"));
    const test = planLaunchTest(facts, pool, randomUUID());
    run.problem = test.problem;
    if (!test.problem) await runLaunchTest(ports, test, run.interrupt.signal, (check) => run.checks.push(check));
  })()
    .catch((error) => (world.calls.halted = { error }))
    .finally(() => (run.isOver = true));
  return run;
}

async function finish(world, run = start(world)) {
  await world.runUntil(() => run.isOver);
  return Object.groupBy(run.checks, ({ result }) => result);
}

const namesOf = (checks = []) => checks.map(({ check }) => check);

async function ready(options = {}) {
  const world = scene(options);
  // Between two ticks.
  await world.runFor(1.5 * MINUTE);
  return world;
}

const onAks = (aksNodes) => ({
  nodeClasses: [aksClass()],
  nodePools: [onDemandPool({ classKind: "AKSNodeClass" })],
  settings: { aksNodes },
});
const OF_ANY_KIND = "prices spot-quota launch join ready tags listing retag create-only delete".split(" ");

const ON_AKS = OF_ANY_KIND.flatMap((name) => (name === "ready" ? [name, "node-image"] : name));

test.each([
  ["a VM", {}, ["image", ...OF_ANY_KIND, "parts"]],
  ["an agent pool", onAks("agent-pools"), ON_AKS],
  ["an AKS machine", onAks("machines"), ON_AKS],
])("%s confirms each assumption, and leaves nothing, not even a mark on its pool", async (_, options, confirmed) => {
  const world = await ready(options);
  const { ok, ...others } = await finish(world);

  expect(others).toEqual({});
  expect(namesOf(ok)).toEqual([...confirmed, "events", "clean-up"]);
  expect(world.azure.vmsEverCreated().map(({ size }) => size.vcpus)).toEqual([2]);
  await world.runFor(10 * MINUTE);
  expectInStep(world, 0);
  expect(warningsIn(world)).toBe("");
});

test("no pod lands on its node, and no other node is touched", async () => {
  const world = await serving(1);
  const run = start(world);
  await world.runUntil(() => world.cluster.nodes().length === 2);
  world.cluster.add(web(2));
  await finish(world, run);
  await world.runUntilQuiet();

  expectInStep(world, 2);
  expect(world.calls.made("kube.evict.Pod")).toEqual([]);
});

test.each([
  [{ kind: "refuseCreate", code: "AuthorizationFailed", status: 403, message: "No." }, "launch"],
  [{ kind: "neverJoin" }, "join"],
  [{ kind: "events", dropShare: 1 }, "events"],
  [{ kind: "graph", lagMs: HOUR }, "listing"],
  [{ kind: "failCreate", leavesNic: true }, "parts"],
])("%j refutes %s, and nothing is left", async (control, check) => {
  const world = await ready();
  world.azure.control(control);
  const { ok, failed } = await finish(world);

  expect(failed).toMatchObject([{ check, message: expect.stringMatching(/^Refuted/) }]);
  expect(namesOf(ok)).toContain("clean-up");
  expect(world.azure.resources()).toEqual([]);
});

test("an interrupt removes the node first, and refutes nothing", async () => {
  const world = await ready();
  const run = start(world);
  await world.runUntil(() => world.azure.machines().length === 1, 5000);
  run.interrupt.abort(new Error("Interrupted."));

  expect(namesOf((await finish(world, run)).failed)).toEqual(["test"]);
  expectInStep(world, 0);
});

test("if the command is killed, the app removes the node after an hour", async () => {
  const world = await ready();
  const run = start(world);
  await world.runUntil(() => world.azure.machines().length === 1);
  run.isKilled = true;
  await world.runFor(HOUR + 2 * MINUTE);
  expectInStep(world, 0);
});

test("if the app stops, the test deletes the machine itself, and says that the claim is left", async () => {
  const world = await ready();
  const run = start(world);
  await world.runUntil(() => namesOf(run.checks).includes("ready"));
  world.configure({ mode: "observe" });
  const { failed } = await finish(world, run);

  expect(failed.at(-1).message).toMatch(/^Not known to be gone: NodeClaim general-\w+\.$/);
  expect(world.azure.resources()).toEqual([]);
});

test.each([
  [{}, "other", "has no NodePool other"],
  [{ nodePools: [onDemandPool({ replicas: 0 })] }, "general", "is static"],
  [{ nodePools: [onDemandPool({ limits: { cpu: "0" } })] }, "general", "can launch nothing now"],
  [{ nodeClasses: [] }, "general", "is not ready"],
  [{ settings: { mode: "observe" } }, "general", "only observed"],
])("it refuses what it cannot test (%#)", async (options, pool, words) => {
  const world = await ready(options);
  const run = start(world, pool);
  await finish(world, run);
  expect([run.problem, world.cluster.claims()]).toEqual([expect.stringContaining(words), []]);
});
