import { HOUR, MINUTE } from "../../sandbox/simulate/clock.ts";
import { DEFAULT_SCOPES } from "../../sandbox/azure/layout.ts";
import { groupId } from "../../shared/api/resource-id.ts";
import { removeCluster } from "../../shared/reconcile/operator/remove-cluster.ts";
import { onMachineEvents } from "../../shared/reconcile/triggers.ts";
import { scene, serving } from "./support.ts";

const DAY = 24 * HOUR;
const stateOf = (world) => world.blobs.list("clusters/main/").filter((path) => !/spend\/(meter|hours|days)/.test(path));
const call = (world, handle) => world.host.deliverRequest(handle, () => undefined);

/** With the timer on only around midnight, when it sweeps. */
async function passDays(world, days) {
  for (let day = 0; day < days; day++) {
    world.host.switches.timer = false;
    await world.runFor(DAY - ((world.nowMs + MINUTE / 2) % DAY));
    world.host.switches.timer = true;
    await world.runFor(MINUTE);
  }
}

test("what a pass writes while its cluster is being removed goes a week later", async () => {
  const world = scene();
  await world.runFor(2 * MINUTE);
  world.host.stallOnce({ before: ({ name, target }) => name === "blob.write" && /heartbeat/.test(target) }, MINUTE);
  await world.runFor(5000);
  call(world, (ports) => removeCluster(ports, "main"));
  await passDays(world, 1);
  expect(stateOf(world)).toContain("clusters/main/heartbeat.json");

  await passDays(world, 7);
  expect(world.blobs.list("clusters/")).toEqual([]);
});

test("an entry that is deleted by hand can be restored for a week, and then only its spend stays", async () => {
  const world = await serving(1);
  const before = stateOf(world);
  world.blobs.remove("registry/main.json");
  await passDays(world, 7);
  expect(stateOf(world)).toEqual(before);

  await passDays(world, 1);
  expect(stateOf(world)).toEqual([]);
  expect(world.blobs.list("removed/")).toEqual(["removed/main.json"]);
  expect(world.blobs.list("clusters/main/spend/")).not.toEqual([]);
});

test("events about other people's machines do not pile up for a cluster that cannot be reached", async () => {
  const world = await serving(1);
  world.host.failFor(30 * DAY, "kube");
  const machineId = `${groupId(DEFAULT_SCOPES[0])}/providers/Microsoft.Compute/virtualMachines/aks-theirs`;
  call(world, (ports) => onMachineEvents(ports, [{ machineId, change: "deleted", endedAtMs: world.nowMs }]));
  const notes = () => stateOf(world).filter((path) => /\/(hints|ends)\//.test(path));
  await passDays(world, 7);
  expect(notes()).toHaveLength(2);

  await passDays(world, 1);
  expect(notes()).toEqual([]);
  expect(stateOf(world)).toContain("clusters/main/ledger.json");
});

test("an instance forgets a cluster that has gone, and keeps what it holds of the others", async () => {
  const world = scene();
  world.addCluster({ name: "other" });
  await world.runFor(2 * MINUTE);
  const { cache } = world.host.instances.get("work");
  const holds = (name) => [...cache.keys()].some((key) => key.includes(name));
  expect(holds("other")).toBe(true);
  world.blobs.remove("registry/other.json");
  world.forgetHistory();

  await world.runFor(2 * HOUR + MINUTE);
  expect([holds("other"), holds("main")]).toEqual([false, true]);
  expect(world.calls.made("kube.list.Pod")).toEqual([]);
});
