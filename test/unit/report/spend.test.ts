import { BlobStore } from "../../../sandbox/simulate/storage.ts";
import { readSpend } from "../../../shared/reconcile/operator/spend.ts";
import { filePeriods, writeMeter } from "../../../shared/reconcile/store/spend.ts";
import { bounded, inDimension, listOf } from "../../../shared/report/spend/lines.ts";
import { newMeter } from "../../../shared/report/spend/meter.ts";
import { periodAt } from "../../../shared/report/spend/periods.ts";
import { DAY } from "../../../shared/util/time.ts";

const many = (dimension, length) => Array.from({ length }, (_, at) => [`${dimension} name-${at}`, at + 1, at + 1]);

test("lines are bounded whatever the names and labels, and lose no money", () => {
  const wild = Array.from({ length: 1000 }, (_, at) => many(`label:key-${at}`, 2)).flat();
  const given = [...many("workload", 20_000), ...many("label:pod-name", 30_000), ...many("label:team", 40), ...wild];
  const lines = bounded(given);
  expect(lines.length).toBeLessThanOrEqual(15_001);
  for (const dimension of ["workload", "label:pod-name"])
    expect(listOf(inDimension(lines, dimension))).toBe(listOf(inDimension(given, dimension)));
  expect(inDimension(lines, "label:team")).toEqual(many("label:team", 40));
  expect(lines).toContainEqual(["workload name-19999", 20_000, 20_000]);
});

test("400 days are kept, in a number of blobs that does not grow", async () => {
  const store = new BlobStore({ nowMs: 0 });
  const [blobs, startMs] = [store.asOperator(), Date.parse("2026-01-01")];
  store.write("registry/main.json", "");
  let meter = newMeter(startMs);
  // Each hour costs as many dollars as there have been spells of 50 days.
  for (let spell = 1; spell <= 9; spell++) {
    const span = { fromMs: meter.atMs, toMs: meter.atMs + 50 * DAY };
    const periods = [periodAt([["machines general", spell * 1e9, 0]], span)];
    meter = await filePeriods(blobs, "main", { ...meter, atMs: span.toMs, periods });
  }
  const ports = { blobs, cache: new Map(), nowMs: () => meter.atMs };
  await writeMeter(ports, "main", meter, "absent");

  const totalOf = async (since, until = 0) =>
    (await readSpend(ports, { by: "pool", since: { agoMs: since * DAY }, until: { agoMs: until * DAY } })).total;
  expect(await totalOf(400)).toBeCloseTo(50 * 24 * (2 + 3 + 4 + 5 + 6 + 7 + 8 + 9), 4);
  expect(await totalOf(0.5, 399.25)).toBeCloseTo(12 * 2, 4);
  expect(await totalOf(1.25, 0.1)).toBeCloseTo(30 * 9, 4);
  expect(store.list("clusters/").length).toBeLessThan(600);
});
