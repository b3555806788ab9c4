import { deployment, manifest, onDemandPool } from "../../../sandbox/simulate/builders.ts";
import { MINUTE } from "../../../sandbox/simulate/clock.ts";
import { ANNOTATION } from "../../../shared/api/names.ts";
import { inspect } from "../../../shared/reconcile/read/inspect.ts";
import { observe } from "../../../shared/reconcile/steps/observe.ts";
import { readCluster } from "../../../shared/reconcile/store/registry.ts";
import { scene } from "../support.ts";
import { addStrangeNode, statusOf } from "./support.ts";

const protect = { metadata: { annotations: { [ANNOTATION.doNotDisrupt]: "true" } } };
const spec = { maxUnavailable: 0, selector: { matchLabels: { app: "web" } } };

test.each([
  ["its pod's annotation", ({ cluster }) => cluster.patch(cluster.pods()[0], protect)],
  ["its own annotation", ({ cluster }) => cluster.patch(cluster.nodes()[0], protect)],
  [
    "a budget",
    ({ cluster }) => cluster.add(manifest("PodDisruptionBudget", "web", { spec }, { namespace: "default" })),
  ],
])("a node that comes to be kept by %s is no saving from the next pass on", async (_, keep) => {
  const world = scene({ nodePools: [onDemandPool()], settings: { mode: "observe" }, objects: [deployment("web", 1)] });
  addStrangeNode(world, "large", 16);
  const savingOf = ({ estimate }) => estimate.present.pricePerHour - estimate.joinery.pricePerHour;
  await world.runFor(15 * MINUTE);
  expect(savingOf(await statusOf(world))).toBeGreaterThan(0);

  keep(world);
  await world.runFor(2 * MINUTE);

  expect(savingOf(await statusOf(world))).toBe(0);
});

test("an estimate that outlasts a pass goes on in the next, and ends the same", async () => {
  const observed = () => {
    const world = scene({ settings: { mode: "observe" }, objects: [deployment("web", 6)] });
    for (const name of ["a", "b", "c"]) addStrangeNode(world, name, 16);
    return world;
  };
  const [quick, slow] = [observed(), observed()];
  await quick.runFor(2 * MINUTE);
  Object.assign(slow.host.switches, { timer: false, relay: false });
  await slow.runFor(2 * MINUTE);

  let passes = 0;
  for (; passes < 100 && !(await statusOf(slow)).estimate; passes++) {
    let ended;
    const onePass = async (ports) => {
      const pass = await inspect(ports, await readCluster(ports.blobs, "main"), { inline: false });
      // Each look at the clock finds it ten seconds on.
      let nowMs = ports.nowMs();
      await observe(Object.assign(pass, { ports: { ...ports, nowMs: () => (nowMs += 10_000) } }));
    };
    slow.host.deliverRequest(onePass, (invocation) => (ended = invocation));
    await slow.runUntil(() => ended);
    expect(ended.error).toBeUndefined();
  }
  expect(passes).toBeGreaterThan(3);
  expect((await statusOf(slow)).estimate.joinery).toEqual((await statusOf(quick)).estimate.joinery);
});
