// Small random plans with commitments, and the least that each could leave uncovered, from an integer program over
// every way to fill a node. It shares no code with the planner but for the sizes' room.
import loadHighs from "highs";
import { parseCommitments } from "../../cli/commitments/file.ts";
import { parseManifests } from "../../cli/manifests/manifests.ts";
import { poolsFrom } from "../../cli/plan/pools.ts";
import { planManifests } from "../../cli/plan/result.ts";
import { pricesIn, skusIn } from "../../sandbox/catalog/catalog.ts";
import { Random } from "../../sandbox/simulate/random.ts";

const LOCATION = "southcentralus";
const ZONES = [1, 2, 3].map((zone) => `${LOCATION}-${zone}`);
const SERIES = ["D#as_v5", "D#s_v5", "E#s_v5", "F#s_v2"];
const SIZES = SERIES.flatMap((series) => [2, 4, 8, 16].map((cpus) => `Standard_${series.replace("#", `${cpus}`)}`));
const [ZONE, CAPACITY] = ["topology.kubernetes.io/zone", "karpenter.sh/capacity-type"];
const seriesOf = (size) => size.replace(/\d+/, "#");
const cpusOf = (size) => Number(/\d+/.exec(size)[0]);

function caseOf(seed: number) {
  const random = new Random(seed);
  const [spot, spread, most] = [random.chance(0.35), random.chance(0.2), random.pick([2, 5, 12])];
  const kinds = Array.from({ length: random.between(1, 4) }, (_, at) => ({
    cpu: random.between(7, 35) * 100,
    memory: random.between(1, 24) * 512,
    spread: spread && at === 0,
    count: spread && at === 0 ? 3 * random.between(1, 3) : random.between(1, most),
    onDemand: !spot || random.chance(0.4),
  }));
  const reservations = Array.from({ length: random.between(0, 2) }, () => ({
    size: random.pick(SIZES),
    location: LOCATION,
    quantity: random.between(1, 4),
    flexible: random.chance(0.4),
  }));
  const hasPlan = reservations.length === 0 || random.chance(0.4);
  const savingsPlans = hasPlan ? [{ dollarsPerHour: random.between(1, 30) / 30, discount: 0.3 }] : [];
  // Some series have a rate of their own.
  const rated = random.chance(0.5) ? SERIES.filter(() => random.chance(0.7)) : [];
  const discounts = new Map(rated.map((series) => [`Standard_${series}`, random.between(15, 55) / 100]));
  const allowed = SIZES.filter((size) => cpusOf(size) === 16 || random.chance(0.85));
  return { kinds, spot, allowed, discounts, reservations, savingsPlans };
}

function manifestsOf({ kinds, spot, allowed }) {
  const requirements = [
    { key: "node.kubernetes.io/instance-type", operator: "In", values: allowed },
    { key: CAPACITY, operator: "In", values: spot ? ["spot", "on-demand"] : ["on-demand"] },
  ];
  const nodeClassRef = { group: "karpenter.azure.com", kind: "AzureNodeClass", name: "default" };
  const pool = { apiVersion: "karpenter.sh/v1", kind: "NodePool", metadata: { name: "general" } };
  const deployments = kinds.map(({ cpu, memory, count, onDemand, spread }, at) => {
    const labels = { app: `app${at}` };
    const rule = { maxSkew: 1, topologyKey: ZONE, whenUnsatisfiable: "DoNotSchedule" };
    const spec = {
      containers: [{ name: "main", resources: { requests: { cpu: `${cpu}m`, memory: `${memory}Mi` } } }],
      nodeSelector: onDemand ? { [CAPACITY]: "on-demand" } : {},
      topologySpreadConstraints: spread ? [{ ...rule, labelSelector: { matchLabels: labels } }] : [],
    };
    const template = { metadata: { labels }, spec };
    const metadata = { name: labels.app };
    return { apiVersion: "apps/v1", kind: "Deployment", metadata, spec: { replicas: count, template } };
  });
  const objects = [{ ...pool, spec: { template: { spec: { nodeClassRef, requirements } } } }, ...deployments];
  return parseManifests([{ name: "case", text: objects.map((each) => JSON.stringify(each)).join("\n---\n") }]);
}

function rowsOf({ discounts }) {
  const prices = pricesIn(LOCATION).map((row) => {
    const discount = discounts.get(seriesOf(row.armSkuName));
    return discount
      ? { ...row, savingsPlan: [{ term: "1 Year", retailPrice: row.retailPrice * (1 - discount) }] }
      : row;
  });
  return { location: LOCATION, skus: skusIn(LOCATION), prices };
}

/** The counts of each kind that fill the room so that no further pod fits. */
function fillingsOf(kinds, cpu, memory) {
  const all = kinds.reduce(
    (partial, kind) =>
      partial.flatMap(({ counts, ...left }) =>
        Array.from(
          { length: Math.min(kind.count, left.cpu / kind.cpu, left.memory / kind.memory) + 1 },
          (_, count) => ({
            counts: [...counts, count],
            cpu: left.cpu - count * kind.cpu,
            memory: left.memory - count * kind.memory,
          }),
        ),
      ),
    [{ counts: [], cpu, memory }],
  );
  const isFull = (left) =>
    kinds.every((kind, at) => left.counts[at] === kind.count || kind.cpu > left.cpu || kind.memory > left.memory);
  return all.filter((each) => isFull(each) && each.counts.some(Boolean)).map(({ counts }) => counts);
}

function programOf({ kinds, spot, discounts, reservations, savingsPlans }, types): string {
  const [goal, whole, rows] = [[], [], new Map()];
  const add = (row, term) => rows.set(row, [...(rows.get(row) ?? []), term]);
  const limits = new Map();
  for (const [at, { name, size, allocatable }] of types.entries()) {
    for (const capacityType of spot ? ["spot", "on-demand"] : ["on-demand"]) {
      const open = kinds.map((kind) => ({
        ...kind,
        count: kind.onDemand && capacityType === "spot" ? 0 : kind.count / (kind.spread ? 3 : 1),
      }));
      for (const zone of kinds[0].spread ? ZONES : [""]) {
        for (const counts of fillingsOf(open, allocatable.cpu, allocatable.memory / 2 ** 20)) {
          const nodes = `n${whole.length}`;
          whole.push(nodes);
          goal.push(`+ ${size.prices[capacityType]} ${nodes}`);
          if (capacityType !== "spot") add(`size ${at}`, `- ${nodes}`);
          counts.forEach((count, kind) => {
            const row = `kind ${kind} ${kinds[kind].spread ? zone : ""}`;
            if (count > 0) add(row, `+ ${count} ${nodes}`);
            limits.set(row, `>= ${kinds[kind].count / (kinds[kind].spread ? 3 : 1)}`);
          });
        }
      }
    }
    const price = size.prices["on-demand"];
    const isInGroup = (each) => each.size === name || (each.flexible && seriesOf(each.size) === seriesOf(name));
    const draws = [
      ...reservations.map((each) => [each.quantity, isInGroup(each) ? cpusOf(name) / cpusOf(each.size) : 0]),
      ...savingsPlans.map((each) => [
        each.dollarsPerHour,
        price * (1 - (discounts.get(seriesOf(name)) ?? each.discount)),
      ]),
    ];
    limits.set(`size ${at}`, "<= 0");
    for (const [commitment, [quantity, draw]] of draws.entries()) {
      if (draw === 0) continue;
      const covered = `c${commitment}_${at}`;
      goal.push(`- ${price} ${covered}`);
      add(`size ${at}`, `+ ${covered}`);
      add(`commitment ${commitment}`, `+ ${draw} ${covered}`);
      limits.set(`commitment ${commitment}`, `<= ${quantity}`);
    }
  }
  const lines = [...rows].map(([row, terms]) => `${terms.join("\n")} ${limits.get(row)}`);
  return `Minimize\n${goal.join("\n")}\nSubject To\n${lines.join("\n")}\nGeneral\n${whole.join("\n")}\nEnd`;
}

let highs;

export async function planAndOptimum(seed: number, withCommitments = true) {
  const given = { ...caseOf(seed), ...(!withCommitments && { reservations: [], savingsPlans: [] }) };
  const [manifests, rows] = [manifestsOf(given), rowsOf(given)];
  const { reservations, savingsPlans } = given;
  const commitments = parseCommitments({ name: "case", text: JSON.stringify({ reservations, savingsPlans }) });
  const result = planManifests(manifests, rows, { commitments });

  const [{ instanceTypes }] = poolsFrom(manifests.objects, rows, 0, []).pools;
  const types = instanceTypes.filter(({ name }) => given.allowed.includes(name));
  highs ??= await loadHighs();
  const { Status, ObjectiveValue } = highs.solve(programOf(given, types), { output_flag: false, mip_rel_gap: 1e-4 });
  if (Status !== "Optimal") throw new Error(`Case ${seed}: ${Status}`);
  return { given, result, optimum: Math.max(0, ObjectiveValue) };
}
