// Times the step that disrupts, pass after pass, on made-up facts of a large cluster. Its ledger is really written, and
// nothing else is.
import { daemonSet, deployment, disruptionBudget, onDemandPool, onePerNode } from "../../sandbox/simulate/builders.ts";
import { MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import { Random } from "../../sandbox/simulate/random.ts";
import { simulate } from "../../sandbox/simulate/world.ts";
import { LABEL } from "../../shared/api/names.ts";
import { steadyLoads } from "../../shared/lifecycle/pools/trend.ts";
import { byMachine } from "../../shared/reconcile/pass-state.ts";
import { podSlimmer } from "../../shared/reconcile/read/slim-pods.ts";
import { disrupt } from "../../shared/reconcile/steps/disrupt.ts";
import { sumOf } from "../../shared/util/figures.ts";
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
  "half empty and drifted": { load: 0.45, rules: mixedRules, hasBudgets: true, isDrifted: true },
  "85% full": { load: 0.85, rules: () => ({}) },
  full: { load: 0.995, rules: () => ({}) },
  "full, with spread, anti-affinity and PDBs": { load: 0.995, rules: mixedRules, hasBudgets: true },
};

/** One node that the real pass has launched, copied many times. The pool may buy any size. */
export async function largeCluster(
  { load, rules, hasBudgets = false, isDrifted = false, nodes: count = NODES },
  azure,
) {
  const world = simulate({ azure, nodePools: [onDemandPool({ disruption: {} })] });
  world.cluster.add(daemonSet("agent"), deployment("seed", 1, { cpu: "14", memory: "56Gi" }));
  await world.runFor(5 * MINUTE);
  const { pass, facts, workloads } = await factsOf(world);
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
    if (isDrifted) ownClaim.status.conditions.push({ type: "Drifted", status: "True", reason: "ImageDrift" });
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
    pass,
    facts: { ...facts, claims, nodes, podsByNode, nodesByMachine: byMachine(nodes, facts.cluster) },
    workloads: { ...workloads, budgets: hasBudgets ? apps.map(budgetOf) : [] },
  };
}

/** Gives a function that runs the step a pass later, and says how much CPU time that took. */
function passesOver({ pass: model, facts, workloads }) {
  const cluster = { ...model.cluster, mode: "observe" };
  const kube = { list: async (kind) => ({ items: kind === "PodDisruptionBudget" ? workloads.budgets : [] }) };
  const freshNodes = new Map([...facts.nodes.keys()].map((name) => [name, 0]));
  // After an hour of steady load small savings pay, so that each node needs a plan.
  const ledger = { ...facts.ledger, loads: steadyLoads(facts), searches: {}, verdicts: {} };
  const pass = { ...model, cluster, kube, workloads: async () => workloads, facts: { ...facts, ledger, freshNodes } };
  const run = async (afterMs, changes = {}) => {
    const nowMs = pass.facts.nowMs + afterMs;
    const cloud = { quota: async () => ({ state: "absent" }) };
    const ports = { ...model.ports, cloud, nowMs: () => nowMs, sleep: async () => {}, telemetry: { log() {} } };
    ports.randomText = () => String(nowMs);
    Object.assign(pass, { ports, startedAtMs: nowMs, wakeAtMs: nowMs + MINUTE, tried: new Map(), events: [] });
    const own = { ...pass, facts: { ...pass.facts, ...changes, nowMs } };
    const cpu = process.cpuUsage();
    await disrupt(own);
    Object.assign(pass, own);
    return process.cpuUsage(cpu).user / 1000;
  };
  return { pass, run };
}

export async function choose(choice, azure) {
  const { pass, run } = passesOver(await largeCluster(choice, azure));
  const { nodes, nowMs: startMs } = pass.facts;
  const going = () =>
    choice.isDrifted
      ? pass.notes.filter(({ action }) => action === "disrupt").length
      : sumOf(Object.values(pass.facts.ledger.commands), ({ claims }) => Object.keys(claims).length);
  const isDone = () => pass.facts.ledger.searches.Underutilized?.isComplete || going() >= nodes.size * 0.09;

  const [coldMs, times] = [await run(0), []];
  while (!isDone() && pass.facts.nowMs < startMs + 20 * MINUTE)
    times.push(await run(Math.max(SECOND, pass.wakeAtMs - pass.facts.nowMs)));
  const seconds = (pass.facts.nowMs - startMs) / SECOND;
  const outcome = going() > 0 ? `${going()} nodes going` : `${Object.keys(pass.facts.ledger.verdicts).length} verdicts`;
  const { text } = await pass.ports.blobs.read(`clusters/${pass.cluster.name}/ledger.json`);

  // In the usual pass a few nodes have lost a pod. These come a second apart, so some look at every node.
  const usual = [];
  for (let turn = 0; turn < (choice.isDrifted ? 0 : 9); turn++) {
    const changed = [...pass.facts.podsByNode].slice(turn * 3, turn * 3 + 3);
    const fewer = changed.map(([name, pods]) => [name, pods.slice(0, -1)]);
    usual.push(await run(SECOND, { podsByNode: new Map([...pass.facts.podsByNode, ...fewer]) }));
  }
  return {
    coldMs,
    worstMs: Math.max(0, ...times),
    totalMs: coldMs + sumOf(times, Number),
    usualMs: usual.sort((a, b) => a - b)[4],
    surveyMs: usual.at(-1),
    ledgerKb: text.length / 1000,
    outcome: `${outcome} after ${Math.round(seconds)} s`,
  };
}
