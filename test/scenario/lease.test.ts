// A cluster has one pass at a time, and a dead one holds it up only briefly.
import { MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import { createsIn, expectInStep, serving } from "./support.ts";

const isEffect = ({ sideEffect }) => sideEffect;
const passesIn = (world) => world.host.logs.filter(({ message }) => message === "Pass finished");
const takeovers = (world) => world.blobs.read("clusters/main/lease").text;

/** Holds up each call that matches, while its instance stays alive. */
const slowDown = (world, matches, forMs: number) =>
  world.calls.intercept((call) => (matches(call) ? { kind: "delay", when: "before", forMs } : undefined));

/** Calls as the relay does for as long as it is told that a pass is under way. */
function keepCalling(world, forMs: number): void {
  for (let atMs = 0; atMs < forMs; atMs += 250)
    world.clock.after(atMs, () => world.host.deliverHint("main", {}, () => undefined));
}

test("wherever an instance dies between a pod and its launch, the launch comes within 5 s", async () => {
  const diedAfter = [];
  while (diedAfter.at(-1) !== "azure.createVm") {
    const world = await serving(1);
    world.host.crashOnce({ after: isEffect, skip: diedAfter.length });
    world.cluster.scale("web", 2);
    await world.runUntil(() => createsIn(world).length === 2);

    const crash = world.calls.log.find(({ fault }) => fault);
    diedAfter.push(crash.name);
    expect(createsIn(world)[1].atMs - crash.atMs).toBeLessThan(5 * SECOND);
    await world.runUntilQuiet();
    expectInStep(world, 2);
  }
  expect(diedAfter).toEqual(expect.arrayContaining(["blob.lease", "kube.create.NodeClaim", "kube.create.Secret"]));
});

test("a slow pass keeps its lease, however often the relay calls", async () => {
  const world = await serving(1);
  slowDown(world, ({ name, invocation }) => name === "kube.list.NodePool" && invocation.trigger === "work", MINUTE / 2);
  await world.runUntil(() => world.host.isBusy() && world.host.invocations.at(-1).trigger === "work");
  const before = passesIn(world).length;

  keepCalling(world, 29 * SECOND);
  await world.runFor(31 * SECOND);

  expect(passesIn(world).slice(before)).toMatchObject([{ fields: { durationMs: MINUTE / 2 } }]);
  expect(takeovers(world)).toBe("");
});

test("short passes that follow each other are not taken for one dead pass", async () => {
  const world = await serving(1);
  slowDown(world, ({ name }) => name === "kube.list.NodePool", 740);
  const before = passesIn(world).length;

  keepCalling(world, 20 * SECOND);
  await world.runFor(20 * SECOND);

  expect(passesIn(world).length - before).toBeGreaterThan(20);
  expect(takeovers(world)).toBe("");
});

test("passes that each compute for 10 s on end do not keep taking over from each other", async () => {
  const world = await serving(1);
  world.calls.intercept(({ name }) =>
    name === "kube.list.NodePool" ? { kind: "stall", when: "after", forMs: 10 * SECOND } : undefined,
  );
  const seen = new Set();

  keepCalling(world, 50 * SECOND);
  world.cluster.scale("web", 2);
  for (let second = 0; second < 50; second++) await world.runFor(SECOND).then(() => seen.add(takeovers(world)));

  expect(seen.size).toBe(2);
  expect(createsIn(world)).toHaveLength(2);
});

test("a stalled pass is taken over too, and buys nothing when it wakes", async () => {
  const world = await serving(1);
  world.host.stallOnce({ before: "kube.list.DaemonSet" }, 5 * SECOND);
  world.cluster.scale("web", 2);
  await world.runUntil(() => world.host.invocations.some(({ stall }) => stall));
  keepCalling(world, 4 * SECOND);
  await world.runFor(4.5 * SECOND);
  expect(createsIn(world)).toHaveLength(2);

  await world.runUntilQuiet();

  expect(world.cluster.claimsEverMade()).toHaveLength(2);
});

test("a cluster whose lists are slow gets a ledger, and its nodes", async () => {
  const world = await serving(1);
  slowDown(world, ({ name }) => name.startsWith("kube.list"), 4 * SECOND);
  world.blobs.lose(/ledger/);

  world.cluster.scale("web", 2);
  await world.runFor(40 * SECOND);

  expect(createsIn(world)).toHaveLength(2);
});

test("an idle pass only takes and releases its lease", async () => {
  const world = await serving(1);
  const before = world.calls.log.length;

  await world.runFor(MINUTE);

  const calls = world.calls.log.slice(before).filter(({ target }) => target.endsWith("/lease"));
  expect(calls.map(({ name }) => name)).toEqual(["blob.lease", "blob.release"]);
});
