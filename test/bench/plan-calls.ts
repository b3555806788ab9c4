// The planner as the running app calls it: warm, with existing nodes, and under quota.
import { parseArgs } from "node:util";
import { parseManifests } from "../../cli/manifests/manifests.ts";
import { catalogRows } from "../../cli/catalog/choose.ts";
import { clusterFrom } from "../../cli/plan/pods.ts";
import { poolsFrom } from "../../cli/plan/pools.ts";
import { framedTable } from "../../cli/terminal.ts";
import { plan } from "../../shared/scheduling/plan.ts";
import { apart, HOST, node, pods, spread, ZONE } from "../unit/scheduling/fixtures.ts";
import { violations } from "../unit/scheduling/validator.ts";
import { workloadText } from "./workloads.ts";

const WARM_UP_MS = 1000;

/** 1,000 full nodes with 30 pods each. As when they come from an API server, no two pods share a spec. */
function largeCluster(zones) {
  return Array.from({ length: 1000 }, (_, index) => {
    const bound = Array.from({ length: 30 }, (_, slot) => {
      const app = `app${(index * 30 + slot) % 900}`;
      const rules = slot % 10 === 0 ? apart(HOST, app) : {};
      return pods(1, app, { cpu: "500m", memory: "256Mi", metadata: { uid: `${index}/${slot}` }, ...rules })[0];
    });
    return node(`node${index}`, { cpu: 15, zone: zones[index % zones.length], pods: bound });
  });
}

const quotas = (sizes, remaining) =>
  [...new Set(sizes.map(({ family }) => family))].map((family) => ({
    description: `the ${family} quota`,
    remaining,
    charge: (_pool, { size }) => (size.family === family ? size.vcpus : 0),
  }));

function cases(rows) {
  const generated = (name) => {
    const { objects } = parseManifests([{ name, text: workloadText(name, 1) }]);
    return { ...poolsFrom(objects, rows, 0.027, []), ...clusterFrom(objects, []) };
  };
  const base = generated("services-1k");
  const sizes = base.pools[0].instanceTypes.map(({ size }) => size);
  const nodes = largeCluster(sizes.find(({ zones }) => zones.length > 1).zones);
  const few = [...pods(3, "web", spread(ZONE, "web")), ...pods(2, "app10", apart(HOST, "app10"))];
  const three = { ...base, pods: [...pods(2, "web"), ...pods(1, "db", { cpu: 3 })] };
  const drained = { ...base, effort: "quick", pods: nodes[0].pods, nodes: nodes.slice(1) };
  const limited = (input, vcpus) => ({ ...input, limits: quotas(sizes, vcpus) });
  const mixed = generated("mixed-rules-4k");
  return {
    "3 pods, no nodes": () => three,
    "5 pods, 1,000 nodes": () => ({ ...base, pods: few, nodes }),
    "The same, with new lists of the same pods": () => ({
      ...base,
      pods: few,
      nodes: nodes.map((each) => ({ ...each, pods: [...each.pods] })),
    }),
    "One node's 30 pods, 999 nodes, quick": () => drained,
    "1,000 pods, 1,000 nodes": () => ({ ...base, nodes }),
    "1,000 pods": () => base,
    "1,000 pods, 350 vCPUs of quota a family": () => limited(base, 350),
    "4,000 pods with rules": () => mixed,
    "4,000 pods with rules, 350 vCPUs a family": () => limited(mixed, 350),
    "4,000 pods with rules, 20 vCPUs a family": () => limited(mixed, 20),
  };
}

export async function run(args: string[]) {
  const { values: flags } = parseArgs({ args, options: { skus: { type: "string" }, prices: { type: "string" } } });
  const table = [];
  for (const [name, inputOf] of Object.entries(cases(await catalogRows(flags)))) {
    const input = inputOf();
    const result = plan(input);
    for (const problem of violations(input, result).slice(0, 10)) {
      console.error(`${name}: ${problem}`);
      process.exitCode = 1;
    }
    let calls = 0;
    for (const endMs = performance.now() + WARM_UP_MS; performance.now() < endMs; calls++) plan(inputOf());
    const start = process.threadCpuUsage();
    for (let call = 0; call < calls; call++) plan(inputOf());
    const { user, system } = process.threadCpuUsage(start);
    const price = result.claims.reduce((sum, { offering }) => sum + offering.price, 0);
    const cpuMs = (user + system) / 1000 / calls;
    table.push([
      name,
      result.unschedulable.length,
      result.claims.length,
      price.toFixed(2),
      cpuMs.toFixed(cpuMs < 10 ? 1 : 0),
    ]);
  }
  console.log(framedTable(["Call", "Left", "Nodes", "$/hour", "CPU ms"], table, 1));
}
