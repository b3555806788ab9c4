import { parseManifests } from "../../cli/manifests/manifests.ts";
import { catalogRows } from "../../cli/catalog/choose.ts";
import { builtInDay } from "../../cli/replay/built-in-day.ts";
import { chartPage } from "../../cli/replay/chart.ts";
import { clusterFrom } from "../../cli/replay/cluster.ts";
import { demandCsv, parseDemand } from "../../cli/replay/csv.ts";
import { dayFrom } from "../../cli/replay/day.ts";
import { replay } from "../../cli/replay/replay.ts";
import { replayText } from "../../cli/replay/text.ts";
import { playDay } from "../../sandbox/replay/play.ts";
import {
  aksClass,
  daemonSet,
  deployment,
  disruptionBudget,
  manifest,
  onDemandPool,
  onePerNode,
  oneOf,
  provisioningRequest,
  spotPool,
} from "../../sandbox/simulate/builders.ts";

const catalog = await catalogRows({});
const SIZE = "Standard_D4s_v5";
const pool = (options = {}) => onDemandPool({ sizes: [SIZE], disruption: { consolidateAfter: "1m" }, ...options });
const written = (...args) => ({ apiVersion: "apps/v1", ...deployment(...args) });
const manifestsOf = (items) =>
  parseManifests([{ name: "all.json", text: JSON.stringify({ kind: "List", items }) }], []);
const rowsOf = (lines) =>
  parseDemand({ name: "day.csv", text: `at_s,workload,cpu_milli,memory_mib,gpus,replicas,run_s\n${lines}` });

function play(lines, ...sets) {
  const sides = sets.map((items, index) => ({ name: `set ${index}`, manifests: manifestsOf(items) }));
  return replay(sides, { title: "day.csv", rows: rowsOf(lines), lengthS: 1800 }, { catalog, seed: 1 });
}

test("a job is billed from its machine's create to its delete, and bounded by the share of it that it used", async () => {
  const { bill, lowerBound, machines, pods, waits, timeline } = await play("120,train,1500,512,0,1,600", [pool()]);

  const [[machine], [pod]] = [machines, pods];
  const { retailPrice } = catalog.prices.find(
    (row) => row.armSkuName === SIZE && row.type === "Consumption" && row.productName.endsWith("Series"),
  );
  expect([machines.length, pods.length]).toEqual([1, 1]);
  expect(pod).toMatchObject({ workload: "train", machine: machine.name, evicted: false });
  expect(pod.boundS - machine.createdS).toBeGreaterThan(42);
  expect(Math.floor(pod.endedS - pod.boundS)).toBe(600);
  expect(bill).toBeCloseTo((retailPrice * (machine.deletedS - machine.createdS)) / 3600, 3);
  // Two such pods fit on a node.
  expect(lowerBound).toBeCloseTo((retailPrice / 2) * (600 / 3600), 3);
  expect(timeline.reduce((sum, { pricePerHour }) => sum + pricePerHour / 30, 0)).toBeCloseTo(bill, 3);
  expect(waits).toMatchObject({ pods: 1, over20s: 1 });
});

test("a buffer follows its workload's replicas through the day, so that it grows with no wait", async () => {
  const spec = { scalableRef: { kind: "Deployment", name: "web" }, percentage: 100 };
  const day = "0,web,1500,512,0,2,\n600,web,1500,512,0,4,\n1200,web,1500,512,0,8,";
  const { waits, compared } = await play(day, [pool()], [pool(), manifest("CapacityBuffer", "spare", { spec })]);
  expect([waits.over20s, compared.waits.over20s, compared.machines.length]).toEqual([6, 0, 8]);
});

test("two sets are played alike, and differ only by what their manifests say", async () => {
  const day = "0,web,1500,512,0,8,\n0,api,1500,512,0,1,\n300,web,1500,512,0,0,";
  const same = await play(day, [pool()], [pool()]);
  expect({ ...same.compared, manifests: "set 0" }).toEqual({ ...same, compared: undefined });
  expect(same.evictions).toBe(0);

  const result = await play(day, [pool(), daemonSet("logs")], [pool({ disruption: { consolidateAfter: "Never" } })]);
  expect(result.compared.bill).toBeGreaterThan(1.5 * result.bill);
  expect(replayText(result)).toMatch(
    /Bill +\$0\.\d\d +\$0\.\d\d +\+\$0\.\d\d[^]*B: Unlike the other set, it has no DaemonSet logs/,
  );
});

test("expiry's evictions are counted, unless a budget over the workload's own template forbids them", async () => {
  const objects = [
    pool({ expireAfter: "20m" }),
    written("web", 9, { labels: { app: "shop" }, ...onePerNode("shop") }),
    written("idle", 1),
  ];
  const result = await play("0,default/web@1,100,128,0,2,", objects, [
    ...objects,
    disruptionBudget("shop", { maxUnavailable: 0 }),
  ]);
  expect(new Set(result.pods.slice(0, 2).map(({ machine }) => machine)).size).toBe(2);
  expect(result.evictions).toBeGreaterThanOrEqual(2);
  expect([result.evictions, result.compared.evictions]).toEqual([result.pods.length - 2, 0]);
  expect(result.notes).toContain("These workloads are left out, as the demand does not name them: default/idle.");
});

test("pods that never run are given with Joinery's reason, and their names stay text", async () => {
  const result = await play("0,<script>x,9000,512,0,2,\n0,web,3000,512,0,2,", [
    pool({ limits: { cpu: "4" } }),
    ...provisioningRequest("train", 1),
  ]);
  expect(result.notes).toContainEqual(expect.stringContaining("leaves out ProvisioningRequests"));
  expect(result.neverRan).toEqual([
    { workload: "<script>x", pods: 2, reason: expect.stringMatching(/cpu/i) },
    { workload: "web", pods: 1, reason: expect.stringMatching(/limit/) },
  ]);
  expect(result.notes).toContainEqual(expect.stringMatching(/^Stalled: .*pod/i));
  expect(result.lowerBound).toBeLessThan(result.bill);
  expect(chartPage(result)).toContain("2 pods of &lt;script>x");
});

test("the built-in day gives every kind of pool work that it can run", async () => {
  const taints = [{ key: "team", value: "a", effect: "NoSchedule" }];
  const manifests = manifestsOf([
    pool({ limits: { cpu: "12" }, startupTaints: [{ key: "example.com/agent", effect: "NoSchedule" }] }),
    pool({ name: "team", taints, sizes: ["Standard_D2s_v5"] }),
    onDemandPool({ name: "gpu", requirements: [oneOf("karpenter.azure.com/sku-family", "N")] }),
    spotPool({ name: "spot", classKind: "AKSNodeClass" }),
    aksClass(),
  ]);
  const { rows } = builtInDay(manifests.objects, clusterFrom(manifests, catalog), 1);
  expect(parseDemand({ name: "saved", text: demandCsv(rows) })).toEqual(rows);

  const first = [...new Map(rows.toReversed().map((row) => [row.workload, { ...row, atS: 0 }])).values()];
  const { pods, machines } = await playDay({ ...dayFrom(manifests, first, catalog, 1), lengthS: 600 });
  expect(new Set(first.map((row) => row.pool))).toEqual(new Set([undefined, "team", "gpu", "spot"]));
  expect(pods.filter(({ machine }) => !machine)).toEqual([]);
  expect(machines.map(({ capacityType }) => capacityType)).toContain("spot");
});

test("pools that can make no node are an error, never a day that costs nothing", () => {
  const dayOn = (each) => builtInDay(manifestsOf([each]).objects, clusterFrom(manifestsOf([each]), catalog), 1);
  expect(() => dayOn(pool({ sizes: ["Standard_Z1"] }))).toThrow(/general is not used: it has no size that meets/);
  expect(() => dayOn(pool({ limits: { cpu: "0" } }))).toThrow(/raise its limits/);
});

test("the manifests' own workloads make the built-in day, with their replicas as its peak", () => {
  const manifests = manifestsOf([written("web", 20, { cpu: "250m", memory: "1Gi" })]);
  const { rows } = builtInDay(manifests.objects, clusterFrom(manifests, catalog), 1);
  expect(rows[0]).toMatchObject({ atS: 0, workload: "default/web", cpuMilli: 250, memoryMiB: 1024 });
  expect(rows[0].replicas).toBeLessThan(14);
  expect([18, 19, 20]).toContain(Math.max(...rows.map(({ replicas }) => replicas)));
});
