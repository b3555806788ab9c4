// Times one search on 1,000 nodes with 30,000 pods, from the facts to the proposal, with nothing known of them before.
import { daemonSet, deployment, disruptionBudget, onDemandPool, onePerNode } from "../../sandbox/simulate/builders.ts";
import { MINUTE } from "../../sandbox/simulate/clock.ts";
import { Random } from "../../sandbox/simulate/random.ts";
import { simulate } from "../../sandbox/simulate/world.ts";
import { LABEL } from "../../shared/api/names.ts";
import { candidatesFor } from "../../shared/disruption/candidates/blockers.ts";
import { proposeMove } from "../../shared/disruption/commands/proposals.ts";
import { dueSearch } from "../../shared/disruption/commands/searches.ts";
import { underutilized } from "../../shared/disruption/methods/underutilized.ts";
import { byMachine } from "../../shared/reconcile/pass-state.ts";
import { podSlimmer } from "../../shared/reconcile/read/slim-pods.ts";
import { withRecords } from "../../shared/reconcile/store/ledger.ts";
import { factsOf } from "../scenario/disruption/inspect.ts";

const [NODES, PODS_ON_EACH, APPS] = [1000, 30, 600];

const zonal = (app) => ({
  topologySpreadConstraints: [
    {
      maxSkew: 5,
      topologyKey: LABEL.zone,
      whenUnsatisfiable: "DoNotSchedule",
      labelSelector: { matchLabels: { app } },
    },
  ],
});
const mixedRules = (app, index) => [{}, zonal(app), onePerNode(app)][index % 3];

/** `load` is the share of each node's CPU and memory that its pods ask for. */
export const CHOICES = {
  "half empty": { load: 0.45, rules: () => ({}) },
  "half empty, with spread, anti-affinity and PDBs": { load: 0.45, rules: mixedRules, hasBudgets: true },
  "85% full": { load: 0.85, rules: () => ({}) },
  full: { load: 0.995, rules: () => ({}) },
  "full, with spread, anti-affinity and PDBs": { load: 0.995, rules: mixedRules, hasBudgets: true },
};

/** One node that the real pass has launched, copied a thousand times. The pool may buy any size. */
export async function largeCluster({ load, rules, hasBudgets = false, nodes: count = NODES }, azure) {
  const world = simulate({ azure, nodePools: [onDemandPool({ disruption: {} })] });
  world.cluster.add(daemonSet("agent"), deployment("seed", 1, { cpu: "14", memory: "56Gi" }));
  await world.runFor(5 * MINUTE);
  const { facts, workloads } = await factsOf(world);
  const [[claim], [node]] = [facts.claims.values(), facts.nodes.values()];
  const [agent, seed] = ["agent", "seed"].map((app) => world.cluster.pods(app)[0]);
  const { cpu, memory } = node.status.allocatable;
  const room = { cpu: parseInt(cpu) - 100, mib: parseInt(memory) / (memory.endsWith("Ki") ? 1024 : 1) - 64 };

  // A node takes 30 apps in a row, and each two of them make up two average pods, so all nodes are as full.
  const random = new Random(1);
  const shares = Array.from({ length: APPS / 2 }, () => 0.8 * random.fraction()).flatMap((off) => [1 - off, 1 + off]);
  const apps = shares.map((share, index) => {
    const [app, part] = [`app${index}`, (share * load) / PODS_ON_EACH];
    const requests = { cpu: `${Math.floor(room.cpu * part)}m`, memory: `${Math.floor(room.mib * part)}Mi` };
    return deployment(app, 0, { ...requests, ...rules(app, index) }).spec.template;
  });

  const slim = podSlimmer();
  const [claims, nodes, podsByNode] = [new Map(), new Map(), new Map()];
  for (let index = 0; index < count; index++) {
    const { name } = claim.metadata;
    const zone = node.metadata.labels[LABEL.zone];
    const copy = (object) =>
      JSON.parse(
        JSON.stringify(object)
          .replaceAll(name, `${name}-${index}`)
          .replaceAll(zone, zone.replace(/\d$/, String(1 + (index % 3)))),
      );
    const [ownClaim, ownNode] = [copy(claim), copy(node)];
    const nodeName = ownNode.metadata.name;
    ownClaim.metadata.uid += index;
    claims.set(ownClaim.metadata.name, ownClaim);
    nodes.set(nodeName, ownNode);
    const templates = Array.from({ length: PODS_ON_EACH }, (_, slot) => apps[(index * 14 + slot) % APPS]);
    const pods = [agent, ...templates].map(({ metadata, spec }, slot) => {
      const id = { name: `pod-${index}-${slot}`, uid: `${seed.metadata.uid}-${index}-${slot}` };
      return slim({ ...seed, metadata: { ...seed.metadata, ...metadata, ...id }, spec: { ...spec, nodeName } });
    });
    podsByNode.set(nodeName, pods);
  }
  const budgetOf = ({ metadata }) => {
    const budget = disruptionBudget(metadata.labels.app, { maxUnavailable: 1 });
    return { ...budget, metadata: { ...budget.metadata, namespace: "default" }, status: { disruptionsAllowed: 1 } };
  };
  return {
    facts: { ...facts, claims, nodes, podsByNode, nodesByMachine: byMachine(nodes, facts.cluster) },
    workloads: { ...workloads, budgets: hasBudgets ? apps.map(budgetOf) : [] },
  };
}

export async function choose(choice, azure) {
  const { facts, workloads } = await largeCluster(choice, azure);
  const searchOn = (known) => dueSearch(known, underutilized, candidatesFor(known, underutilized), undefined);

  const [startMs, cpu] = [performance.now(), process.cpuUsage()];
  const search = searchOn(facts);
  const effects = proposeMove(facts, workloads, search);
  const [ms, { user }] = [performance.now() - startMs, process.cpuUsage(cpu)];

  const againMs = performance.now();
  searchOn({ ...facts, ledger: withRecords(facts.ledger, effects) });
  const idleMs = performance.now() - againMs;

  const move = effects.find(({ reason }) => reason === "ConsolidationCandidate")?.message.replace(/ \(.*?\)/g, "");
  const tried = effects.filter(({ section }) => section === "verdicts").length;
  const outcome = move ?? `No move, after trying ${tried} nodes alone`;
  return { nodes: search.candidates.length, pods: NODES * PODS_ON_EACH, ms, cpuMs: user / 1000, idleMs, outcome };
}
