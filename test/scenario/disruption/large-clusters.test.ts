// Just large enough for moves to be tried on a sample.
import { MINUTE, SECOND } from "../../../sandbox/simulate/clock.ts";
import { isUnschedulable } from "../../../sandbox/simulate/kube/conditions.ts";
import { LABEL } from "../../../shared/api/names.ts";
import { disruptableNodes, fullnessOf } from "../../../shared/disruption/candidates/disruptable-nodes.ts";
import { sampleFor } from "../../../shared/disruption/commands/sample.ts";
import { relocate, trialClusterFor } from "../../../shared/disruption/commands/trial-cluster.ts";
import { drifted } from "../../../shared/disruption/methods/drifted.ts";
import { byMachine } from "../../../shared/reconcile/pass-state.ts";
import { readLedger } from "../../../shared/reconcile/store/ledger.ts";
import { largeWorld } from "../../bench/scale/large-world.ts";
import { scene, web } from "../support.ts";
import { factsOf } from "./inspect.ts";
import { driftPool, editPool, journalOf, markedIn, watchDisrupted } from "./support.ts";

const sizes = ["Standard_D8as_v5"];
const ledgerOf = async (world) => (await readLedger(world.blobs.asOperator(), "main")).ledger;

test("a sample counts the pods of a spread on the nodes that it leaves out", async () => {
  const world = await largeWorld({ nodes: 210, sizes, podsPerNode: 3, full: 0.3 });
  const { facts, workloads } = await factsOf(world);
  const [first, ...others] = disruptableNodes(facts).filter(({ movable }) => movable.length > 0);
  const zoneOf = ({ node }) => node.metadata.labels[LABEL.zone];
  const zones = [...new Set(others.map(zoneOf))];
  const labels = { app: "spread" };
  const spread = { topologyKey: LABEL.zone, maxSkew: 1, labelSelector: { matchLabels: labels } };
  const [like] = first.movable;
  const replica = (uid) => ({
    ...like,
    metadata: { ...like.metadata, uid, labels },
    spec: { containers: [{ name: "app" }], topologySpreadConstraints: [spread] },
  });

  for (const emptiest of zones) {
    // The replicas are on closed nodes, which no sample has.
    const holders = zones.flatMap((zone) =>
      zone === emptiest ? [] : others.find((each) => zoneOf(each) === zone).name,
    );
    const trial = trialClusterFor(facts, workloads, ({ name }) => holders.includes(name));
    trial.nodes = trial.nodes.map((node) => (node.closed ? { ...node, pods: [replica(node.name)] } : node));
    const going = [{ ...first, movable: [replica("moving")] }];
    const nodes = sampleFor(trial, going);
    const { placements } = relocate({ ...trial, nodes }, going);

    expect(nodes.length).toBeLessThan(60);
    expect(placements.map(({ node }) => zoneOf(others.find(({ name }) => name === node)))).toEqual([emptiest]);
  }
});

test("a half-empty cluster proposes its next move while the last drains, within the budget and with no pod left over", async () => {
  const disruption = { budgets: [{ nodes: "10" }] };
  const world = await largeWorld({ nodes: 240, sizes, podsPerNode: 4, full: 0.45, constrained: true, disruption });
  const disrupted = watchDisrupted(world);
  let waited = 0;
  world.cluster.api.watch("Pod", (pod) => pod && isUnschedulable(pod) && waited++);

  await world.runUntil(() => disrupted.most > 0, 2 * MINUTE);
  await world.runFor(40 * SECOND);

  expect((await journalOf(world, "disrupt")).length).toBeGreaterThanOrEqual(3);
  expect([disrupted.most, waited]).toEqual([10, 0]);
});

test("a full cluster gives every node a verdict, keeps those compressed, and then rests", async () => {
  const pool = { annotations: { "joinery.dev/eviction-price": "100h" } };
  const world = await largeWorld({ nodes: 210, sizes, podsPerNode: 5, full: 0.9, pool, disruption: {} });
  await world.runFor(MINUTE);
  const { verdicts, searches } = await ledgerOf(world);
  const { text } = await world.blobs.asOperator().read("clusters/main/ledger.json");

  expect(Object.keys(verdicts)).toHaveLength(210);
  expect(text.length).toBeLessThan(JSON.stringify(verdicts).length / 2);
  await world.runFor(3 * MINUTE);
  expect((await ledgerOf(world)).searches).toEqual(searches);
});

test("a roll's commands, planned in batches, together keep to the pool's limit", async () => {
  const world = await largeWorld({ nodes: 260, sizes, podsPerNode: 4, anchored: true });
  editPool(world, { spec: { limits: { cpu: String(8 * (260 + 3)) } } });
  driftPool(world);

  await world.runUntil(() => world.cluster.claims().length > 260, 2 * MINUTE);
  await world.runFor(2 * SECOND);

  expect(await journalOf(world, "disrupt")).toHaveLength(3);
  expect(world.cluster.claims()).toHaveLength(263);
});

test("a batch does not replace the node to which its earlier command moves pods", async () => {
  const world = await largeWorld({ nodes: 210, sizes, podsPerNode: 3, full: 0.3 });
  const { facts: read, workloads } = await factsOf(world);
  const candidates = disruptableNodes(read)
    .filter(({ movable }) => movable.length > 0)
    .sort((a, b) => fullnessOf(a) - fullnessOf(b))
    .slice(0, 2);
  const closed = (node) =>
    candidates.some((each) => each.node === node) ? node : { ...node, spec: { ...node.spec, unschedulable: true } };
  const nodes = new Map([...read.nodes].map(([name, node]) => [name, closed(node)]));
  const facts = { ...read, nodes, nodesByMachine: byMachine(nodes, read.cluster) };

  const { found } = drifted.findCommand(facts, workloads, { method: drifted, candidates, isNew: true }, "batch");

  expect(found.map(({ destinations }) => Object.keys(destinations))).toEqual([[candidates[1].name]]);
});

test("a move that cannot be confirmed does not keep the nodes from being looked at", async () => {
  const world = await largeWorld({ nodes: 210, sizes, podsPerNode: 3, full: 0.45, disruption: {} });
  const isProposed = async () =>
    Object.values((await ledgerOf(world)).proposals).some(({ reason }) => reason === "Underutilized");
  for (let tries = 0; tries < 60 && !(await isProposed()); tries++) await world.runFor(5 * SECOND);
  world.host.failFor(10 * MINUTE, "kube.list.DaemonSet", { status: 500 });
  await world.runFor(30 * SECOND);

  driftPool(world);
  await world.runFor(5 * MINUTE);

  expect(await isProposed()).toBe(true);
  expect(markedIn(world, "Drifted").length).toBeGreaterThan(0);
});

test("while pods are moving, a new node that stands empty is left for those whose own replacement was taken", async () => {
  const world = scene({ objects: [web(2)] });
  await world.runFor(3 * MINUTE);
  world.cluster.scale("web", 1);
  await world.runFor(MINUTE);
  const { facts, workloads } = await factsOf(world);
  const search = {
    method: drifted,
    candidates: disruptableNodes(facts).filter(({ isEmpty }) => !isEmpty),
    isNew: true,
  };
  const bought = (commands) => {
    const { found } = drifted.findCommand({ ...facts, ledger: { ...facts.ledger, commands } }, workloads, search, "id");
    return found[0].replacements.length;
  };

  expect(bought({})).toBe(0);
  expect(bought({ other: { state: "terminating", claims: {}, replacements: [], destinations: {} } })).toBe(1);
});
