// The planner as the running app calls it: warm, with existing nodes, and under quota.
import { parseArgs } from "node:util";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { parseManifests } from "../../cli/manifests/manifests.ts";
import { catalogRows } from "../../cli/catalog/choose.ts";
import { clusterFrom } from "../../cli/plan/pods.ts";
import { poolsFrom } from "../../cli/plan/pools.ts";
import { parseSpread } from "../../cli/plan/spread.ts";
import { framedTable } from "../../cli/terminal.ts";
import { plan } from "../../shared/scheduling/plan.ts";
import { lazy } from "../../shared/util/memo.ts";
import { HOST, pods, ZONE } from "../unit/scheduling/fixtures.ts";
import { violations } from "../unit/scheduling/validator.ts";
import { largeCluster, replicas } from "./plan-cluster.ts";
import { workloadText } from "./workloads.ts";

const WARM_UP_MS = 300;
const CHANGED_NODES = 20;

setFlagsFromString("--expose-gc");
const collectGarbage = runInNewContext("gc");

function generated(name, rows) {
  const { objects } = parseManifests([{ name, text: workloadText(name, 1) }]);
  return { ...poolsFrom(objects, rows, 0.027, []), ...clusterFrom(objects, []) };
}

const sizesOf = ({ pools }) => pools[0].instanceTypes.map(({ size }) => size);

function withQuota(input, remaining) {
  const limits = [...new Set(sizesOf(input).map(({ family }) => family))].map((family) => ({
    description: `the ${family} quota`,
    remaining,
    charge: (_pool, { size }) => (size.family === family ? size.vcpus : 0),
  }));
  return { ...input, limits };
}

/** Each is a function that sets the case up, and gives a function that makes the input of one call. */
function emptyClusterCases(base, rows) {
  const mixed = lazy(() => generated("mixed-rules-4k", rows));
  const same = (make) => () => lazy(make);
  return {
    "3 pods, no nodes": same(() => ({ ...base, pods: [...pods(2, "web"), ...pods(1, "db", { cpu: 3 })] })),
    "1,000 pods": same(() => base),
    "1,000 pods, 350 vCPUs of quota a family": same(() => withQuota(base, 350)),
    "4,000 pods with rules": same(mixed),
    "4,000 pods with rules, 350 vCPUs a family": same(() => withQuota(mixed(), 350)),
    "4,000 pods with rules, 20 vCPUs a family": same(() => withQuota(mixed(), 20)),
  };
}

function largeClusterCases(base, count) {
  const { zones } = sizesOf(base).find((size) => size.zones.length > 1);
  const cluster = lazy(() => largeCluster(count, zones, base.daemonSets));
  const [full, roomy] = [lazy(() => cluster().read()), lazy(() => cluster().read(2))];
  // Each pass makes the nodes afresh, and finds that a few have other pods.
  const passing = (nodes, more) => () => {
    const input = { ...base, storage: cluster().storage, ...more() };
    nodes();
    return () => ({
      ...input,
      nodes: nodes().map((each, at) => ({ ...each, pods: at < CHANGED_NODES ? [...each.pods] : each.pods })),
    });
  };
  const few = () => ({ pods: [...replicas(3, 1), ...replicas(2, 10)] });
  const many = () => ({ pods: Array.from({ length: 250 }, (_, index) => replicas(2, index)).flat() });
  const spreading = () => ({ ...many(), defaultSpread: parseSpread(`${HOST}=3,${ZONE}=5`) });
  const mounting = () => ({ pods: cluster().spareDisks.flatMap((disk, at) => pods(1, `db${at}`, disk)) });
  const drained = () => ({ effort: "quick", pods: roomy()[0].pods.slice(base.daemonSets.length) });
  const butFirst = lazy(() => roomy().slice(1));
  return {
    "Full nodes: 5 pods with spread and anti-affinity": passing(full, few),
    "Full nodes: 1 plain pod": passing(full, () => ({ pods: replicas(1, 2) })),
    "Full nodes: 3 pods with disks": passing(full, mounting),
    "Full nodes: 500 pods of 250 workloads": passing(full, many),
    "Full nodes: the same, with a default spread": passing(full, spreading),
    "Roomy nodes: 5 pods with spread and anti-affinity": passing(roomy, few),
    "Roomy nodes: 500 pods of 250 workloads": passing(roomy, many),
    "Roomy nodes: the same, with a default spread": passing(roomy, spreading),
    "Roomy nodes: one node's pods, quick": passing(butFirst, drained),
  };
}

function cpuMsOf(work) {
  const start = process.threadCpuUsage();
  work();
  const { user, system } = process.threadCpuUsage(start);
  return (user + system) / 1000;
}

function heapMB() {
  collectGarbage();
  return process.memoryUsage().heapUsed / 1e6;
}

function measure(name, inputOf) {
  const input = inputOf();
  const heapBefore = heapMB();
  let result;
  const firstMs = cpuMsOf(() => (result = plan(input)));
  const keptMB = heapMB() - heapBefore;
  for (const problem of violations(input, result).slice(0, 10)) {
    console.error(`${name}: ${problem}`);
    process.exitCode = 1;
  }
  let calls = 0;
  for (const endMs = performance.now() + WARM_UP_MS; performance.now() < endMs; calls++) plan(inputOf());
  let warmMs = 0;
  for (let call = 0; call < calls; call++) {
    const next = inputOf();
    warmMs += cpuMsOf(() => plan(next)) / calls;
  }
  const price = result.claims.reduce((sum, { offering }) => sum + offering.price, 0);
  const figures = [firstMs, warmMs, keptMB].map((figure) => figure.toFixed(figure < 10 ? 1 : 0));
  return [name, result.unschedulable.length, result.claims.length, price.toFixed(2), ...figures];
}

export async function run(args: string[]) {
  const text = { type: "string" };
  const options = { skus: text, prices: text, only: text, nodes: { ...text, default: "5000" } };
  const { values: flags } = parseArgs({ args, options });
  const rows = await catalogRows(flags);
  const base = generated("services-1k", rows);
  const cases = { ...largeClusterCases(base, Number(flags.nodes)), ...emptyClusterCases(base, rows) };
  const table = Object.entries(cases)
    .filter(([name]) => new RegExp(flags.only ?? "").test(name))
    .map(([name, setUp]) => measure(name, setUp()));
  console.log(framedTable(["Call", "Left", "Nodes", "$/hour", "First, CPU ms", "Warm", "Kept MB"], table, 1));
}
