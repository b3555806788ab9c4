// Faults in spend that the simulation brought to light, each as a short story.
import { aksClass, manifest, onDemandPool, spotPool } from "../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import { noteEnd, readMeter } from "../../shared/reconcile/store/spend.ts";
import { MEDIUM, scene, web } from "../scenario/support.ts";

const onAks = (pool, settings = {}) => ({ nodeClasses: [aksClass()], nodePools: [pool], settings });
const onDemand = onDemandPool({ classKind: "AKSNodeClass", sizes: [MEDIUM] });
const spot = spotPool({ classKind: "AKSNodeClass", sizes: [MEDIUM], replicas: 1 });
const isLedgerWrite = ({ name, target }) => name === "blob.write" && target.endsWith("ledger.json");

/** By how many seconds the meter has the first machine's start and end too late. */
async function lateness(world) {
  const [{ id, createdAtMs, deletedAtMs = 0 }] = world.azure.machinesEverMade();
  const { fromMs, toMs = 0 } = (await readMeter(world.blobs.asOperator(), "main")).value.lives[id.toLowerCase()];
  return [fromMs - createdAtMs, toMs - deletedAtMs].map((ms) => Math.round(ms / SECOND) + 0);
}

async function idle(options) {
  const world = scene(options);
  await world.runFor(MINUTE + 5 * SECOND);
  return world;
}

test("an agent pool counts from its create, however long its attempt took to record", async () => {
  const world = await idle(onAks(onDemand));
  const remove = world.calls.intercept((call) => {
    if (!isLedgerWrite(call) || !call.sent.includes('"recorded"')) return undefined;
    remove();
    return { kind: "delay", when: "after", forMs: 8 * SECOND };
  });
  world.cluster.add(web(1));
  await world.runFor(3 * MINUTE);

  expect(world.story()).toContain("[delay after]");
  expect(await lateness(world)).toEqual([0, 0]);
});

test("an agent pool that a stalled pass makes after it was given up counts from then", async () => {
  const world = await idle(onAks(onDemand));
  world.host.stallOnce({ before: "azure.putAgentPool" }, 2 * MINUTE);
  world.cluster.add(web(1));
  await world.runFor(10 * MINUTE);

  const late = world.azure.machinesEverMade().find(({ state }) => state === "deleted");
  const { lives } = (await readMeter(world.blobs.asOperator(), "main")).value;
  expect(lives[late.id.toLowerCase()]).toMatchObject({ fromMs: late.createdAtMs, toMs: late.deletedAtMs });
});

test.each([
  ["an AKS machine", "azure.createAksMachine", onAks(onDemand, { aksNodes: "machines" })],
  ["a VM", "azure.createVm", {}],
])("a listing gives the start of %s that no recording pass has read", async (_, create, options) => {
  const world = await idle(options);
  const remove = world.calls.intercept(({ name }) => {
    if (name !== create) return undefined;
    remove();
    return { kind: "delay", when: "before", forMs: 8 * SECOND };
  });
  world.host.failFor(HOUR, "azure.getVm", { status: 503 });
  world.cluster.add(web(1));
  await world.runFor(8 * MINUTE);

  expect(world.story()).toContain("[delay before]");
  expect(await lateness(world)).toEqual([0, 0]);
});

test("a VM that only its Node has told of counts, though it is gone before it can be read", async () => {
  const world = await idle({});
  world.host.crashOnce({ after: "azure.createVm" });
  world.host.failFor(2 * MINUTE, "azure.getVm", { status: 503 });
  world.cluster.add(web(1));
  await world.runFor(90 * SECOND);
  world.azure.control({ kind: "deleteMachine", machine: world.azure.machines()[0].id });
  await world.runFor(3 * MINUTE);

  expect(await lateness(world)).toEqual([0, 0]);
});

test("an evicted agent pool ends at its event, though its Node was silent before", async () => {
  const world = scene(onAks(spot));
  await world.runFor(10 * MINUTE);
  world.cluster.kubelets.cutOff(world.cluster.nodes()[0].metadata.name);
  await world.runFor(2 * MINUTE + 3 * SECOND);
  world.azure.control({ kind: "evictSpot", noticeMs: 0 });
  await world.runFor(MINUTE);

  expect(await lateness(world)).toEqual([0, 0]);
});

test("an agent pool that is evicted during an upgrade goes, though AKS reports it as failed", async () => {
  const world = scene(onAks(spot));
  await world.runFor(10 * MINUTE);
  world.azure.control({ kind: "aksUpgradePools" });
  await world.runFor(50 * SECOND);
  world.azure.control({ kind: "evictSpot", noticeMs: 0 });
  await world.runFor(10 * SECOND);
  expect(world.calls.made("azure.deleteAgentPool")).toHaveLength(1);

  await world.runFor(MINUTE);
  expect(await lateness(world)).toEqual([0, 0]);
});

test("in a large cluster, a machine ends when the relay's pass found it gone, though the timer's records it", async () => {
  const world = await idle({ objects: [web(1)] });
  for (let index = 0; index < 110; index++) world.cluster.add(manifest("Node", `other-${index}`, { spec: {} }));
  await world.runFor(MINUTE);
  world.host.switches.eventGrid = world.host.switches.queue = false;
  world.host.restart();
  const [{ id }] = world.azure.machines();

  world.azure.control({ kind: "deleteMachine", machine: id });
  await world.runUntil(() => world.azure.machinesEverMade()[0].deletedAtMs);
  world.cluster.delete(world.cluster.claims()[0]);
  await world.runFor(2 * MINUTE);
  world.host.switches.queue = true;
  await world.runFor(2 * MINUTE);

  expect((await lateness(world))[1]).toBeLessThan(70);
});

test("in a large cluster, a start that one pass has read is kept for the next that records", async () => {
  const world = await idle({});
  for (let index = 0; index < 2000; index++) world.cluster.add(manifest("Node", `other-${index}`, { spec: {} }));
  await world.runFor(MINUTE);
  world.host.failFor(HOUR, "azure.search", { status: 503 });
  world.host.switches.relay = false;
  world.host.stallOnce({ before: "azure.createVm" }, 5 * SECOND);
  world.cluster.add(web(1));
  await world.runFor(4 * MINUTE);

  expect(await lateness(world)).toEqual([0, 0]);
});

test("in a large cluster, the pass that deletes a new machine records the start that it has read", async () => {
  const world = await idle({});
  for (let index = 0; index < 110; index++) world.cluster.add(manifest("Node", `other-${index}`, { spec: {} }));
  world.host.switches.eventGrid = world.host.switches.queue = false;
  await world.runFor(4 * MINUTE);
  world.host.stallOnce({ before: "azure.createVm" }, 2 * SECOND);
  world.cluster.add(web(1));
  await world.runFor(10 * SECOND);
  expect((await lateness(world))[0]).toBe(-2);

  world.cluster.scale("web", 0);
  world.cluster.delete(world.cluster.claims()[0]);
  await world.runUntil(() => world.azure.machinesEverMade()[0].deletedAtMs);
  world.host.restart();
  world.host.switches.queue = true;
  await world.runFor(2 * MINUTE);

  expect((await lateness(world))[0]).toBe(0);
});

test("in a large cluster, a machine counts though the only pass to see it go would not have recorded", async () => {
  const world = await idle({});
  for (let index = 0; index < 110; index++) world.cluster.add(manifest("Node", `other-${index}`, { spec: {} }));
  world.host.switches.eventGrid = world.host.switches.queue = false;
  world.host.restart();
  world.cluster.add(web(1));
  await world.runUntil(() => world.cluster.running() === 1);
  world.host.restart();
  const [[claim], [{ id }]] = [world.cluster.claims(), world.azure.machines()];

  world.azure.control({ kind: "deleteMachine", machine: id });
  await world.runUntil(() => !world.cluster.api.current(claim));
  world.host.switches.queue = true;
  await world.runFor(2 * MINUTE);

  expect((await lateness(world))[0]).toBe(0);
});

test("a pass that stalls while it records does not undo what a later one on its instance has recorded", async () => {
  const world = await idle({ objects: [web(1)] });
  const [vm] = world.azure.machines();
  world.host.switches.relay = world.host.switches.eventGrid = false;
  world.azure.control({ kind: "deleteMachine", machine: vm.id });
  await world.runUntil(() => vm.deletedAtMs);
  await noteEnd(world.blobs.asOperator(), "main", vm.id, vm.deletedAtMs);
  const listsEnds = ({ name, target }) => name === "blob.list" && target.endsWith("/ends/");
  world.host.stallOnce({ before: listsEnds }, 90 * SECOND);
  await world.runFor(6 * MINUTE);

  expect(await lateness(world)).toEqual([0, 0]);
});
