// An entry must make sense alone, even when the size that won has the higher list price.
import { deployment, onDemandPool, oneOf, overlay, pendingPod } from "../../../sandbox/simulate/builders.ts";
import { MINUTE } from "../../../sandbox/simulate/clock.ts";
import { LABEL } from "../../../shared/api/names.ts";
import { appendToJournal } from "../../../shared/reconcile/store/journal.ts";
import { runnerUpWords } from "../../../shared/report/explain/sections.ts";
import { dollars } from "../../../shared/report/words.ts";
import { MEDIUM, scene, sizesIn, SMALL } from "../support.ts";
import { explain, get, journalOf } from "./support.ts";

const discount = (size, priceAdjustment) =>
  overlay(size.toLowerCase().replaceAll("_", "-"), {
    priceAdjustment,
    requirements: [oneOf(LABEL.instanceType, size)],
  });

test.each([
  ["manage", "launch"],
  ["observe", "wouldLaunch"],
])("in %s mode, a launch that an overlay decided says so, with both prices", async (mode, action) => {
  const world = scene({
    settings: { mode },
    nodePools: [onDemandPool({ sizes: [SMALL, MEDIUM] })],
    objects: [discount(MEDIUM, "-75%"), discount(SMALL, "-10%"), pendingPod("api")],
  });
  await world.runFor(3 * MINUTE);

  const [{ message, pricePerHour, overlaidPricePerHour, runnersUp }] = await journalOf(world, action);
  expect(overlaidPricePerHour).toBeCloseTo(pricePerHour / 4);
  expect(message).toMatch(`at ${dollars(pricePerHour)} an hour (${dollars(overlaidPricePerHour)} after overlays)`);
  expect(message).toMatch(`It beats ${SMALL} once overlays are counted`);
  expect(runnersUp[0].pricePerHour).toBeCloseTo(pricePerHour / 2);
  expect(runnerUpWords(runnersUp[0])).toMatch(/after overlays\) and \$[\d.]+ for an OS disk$/);
  expect(new Set((await journalOf(world)).flatMap((entry) => entry.pricePerHour ?? []))).toEqual(
    new Set([pricePerHour]),
  );
});

test("a launch that the OS disk decided says so, as does its node", async () => {
  const withLocalDisk = "Standard_D4ads_v5";
  const world = scene({
    nodePools: [onDemandPool({ sizes: ["Standard_D4s_v5", withLocalDisk] })],
    objects: [pendingPod("api")],
  });
  await world.runUntilQuiet();

  expect(sizesIn(world)).toEqual([withLocalDisk]);
  const [{ message, claim }] = await journalOf(world, "launch");
  const why = "It beats Standard_D4s_v5 once OS disks are counted";
  expect(message).toMatch(why);
  expect((await explain(world, "nodeclaim", claim)).origin.choice).toMatch(why);
});

test("a move that saves only after overlays says what it does to list prices", async () => {
  const disruption = { consolidateAfter: "0s" };
  const world = scene({ nodePools: [onDemandPool({ sizes: [SMALL, MEDIUM], disruption })] });
  world.cluster.add(deployment("web", 1));
  await world.runUntilQuiet();
  world.cluster.add(discount(MEDIUM, "-75%"));
  await world.runFor(20 * MINUTE);

  const [{ message, pricePerHour }] = await journalOf(world, "disrupt");
  expect(pricePerHour).toBeGreaterThan(0);
  expect(message).toMatch(/saves \$[\d.]+ an hour after overlays/);
  expect(message).toMatch(`(at list prices it costs ${dollars(pricePerHour)} an hour more)`);
});

test("a busy ten minutes take several small pages, and read back whole and in order", async () => {
  const world = scene();
  await world.runFor(1);
  const entry = (index) => ({ atMs: world.nowMs, action: "plan", reason: "PendingPods", message: `${index}` });
  const entries = Array.from({ length: 1800 }, (_, index) => entry(index));
  for (let at = 0; at < entries.length; at += 100)
    await appendToJournal(world.blobs.asOperator(), "main", entries.slice(at, at + 100));
  expect(world.blobs.list("journal/").map((path) => JSON.parse(world.blobs.read(path).text).value.length)).toEqual([
    500, 500, 500, 300,
  ]);

  const read = [];
  const until = new Date(world.nowMs).toISOString();
  for (let query = `&until=${until}`; query;) {
    const { body } = await get(world, `/journal?limit=400${query}`);
    read.push(...body.entries);
    query = body.older && `&before=${body.older}`;
  }
  expect(read.reverse()).toEqual(entries);
});
