import { deployment, onDemandPool } from "../../../sandbox/simulate/builders.ts";
import { MINUTE } from "../../../sandbox/simulate/clock.ts";
import { appendToJournal } from "../../../shared/reconcile/store/journal.ts";
import { scene, serving } from "../support.ts";
import { explain, get, journalOf } from "./support.ts";

async function allPages(world, query) {
  const pages = [(await get(world, `/journal?${query}`)).body];
  while (pages.at(-1).older) pages.push((await get(world, `/journal?${query}&before=${pages.at(-1).older}`)).body);
  return pages.map(({ entries }) => entries.map(({ message }) => message));
}

test("the journal's pages miss and repeat nothing, though entries share a time or lie far apart", async () => {
  const world = scene();
  await world.runFor(1);
  const entry = (message, minutesAgo) => ({
    atMs: world.clock.nowMs - minutesAgo * MINUTE,
    action: "plan",
    reason: "PendingPods",
    message,
  });
  const entries = [
    entry("The Needle", 2000),
    ...Array.from({ length: 150 }, (_, index) => entry(`spread ${index}`, 1600 - 10 * index)),
    ...Array.from({ length: 250 }, (_, index) => entry(`burst ${index}`, 0)),
  ];
  await appendToJournal(world.blobs.asOperator(), "main", entries);

  expect((await allPages(world, "limit=100")).flat()).toEqual(entries.map(({ message }) => message).reverse());
  expect(await allPages(world, "search=needle+the")).toEqual([[], ["The Needle"]]);
  expect(await get(world, "/journal?before=../x")).toMatchObject({ status: 400 });
});

test("a pending pod is found by name among many that wait for one reason", async () => {
  const world = scene({ objects: [deployment("huge", 120, { cpu: "500" })] });
  await world.runFor(MINUTE);
  const last = world.cluster
    .list("Pod")
    .map(({ metadata }) => metadata.name)
    .sort()
    .at(-1);
  expect(await get(world, `/pending?search=${last}`)).toMatchObject({
    body: { count: 1, pods: [`default/${last}`] },
    writes: [],
  });
  const { body } = await get(world, "/pending?search=HUGE");
  expect([body.count, body.pods.length]).toEqual([120, 100]);
});

test.each([
  ["Joinery", (world) => world.cluster.scale("web", 0), "retire", "Empty: "],
  ["a person", (world) => world.cluster.delete(...world.cluster.claims()), "deleted", "Someone deleted its NodeClaim"],
  ["its Node", (world) => world.cluster.delete(...world.cluster.nodes()), "retire", "NodeDeleted: "],
  [
    "its pool",
    (world) => world.cluster.delete(...world.cluster.list("NodePool")),
    "deleted",
    "Someone deleted its pool",
  ],
])("a node that went by way of %s says so once", async (_, remove, action, words) => {
  const world = await serving(1, { nodePools: [onDemandPool({ disruption: { consolidateAfter: "30s" } })] });
  const [{ metadata, status }] = world.cluster.claims();
  remove(world);
  await world.runFor(15 * MINUTE);
  const ends = (await journalOf(world)).filter((entry) => ["retire", "deleted"].includes(entry.action));
  expect(ends).toMatchObject([{ action, claim: metadata.name }]);
  expect((await explain(world, "node", status.nodeName)).text).toContain(`Why it went:\n${words}`);
});
