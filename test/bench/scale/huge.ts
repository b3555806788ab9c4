// `huge [--nodes N] [--only REGEX] [--cpu-seconds N]`: AKS's largest cluster in `simulate()`, at the app's real pace.
import { parseArgs } from "node:util";
import { getHeapStatistics, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { rollingDeployment } from "../../../sandbox/simulate/builders.ts";
import { MINUTE, SECOND } from "../../../sandbox/simulate/clock.ts";
import { isTrue } from "../../../shared/api/core/conditions.ts";
import { median, result, seconds } from "../sandbox.ts";
import { OutOfTime, TimedWorld } from "./huge-probes.ts";
import { shrink } from "./huge-shrink.ts";
import { poolOf, TIGHT } from "./large-cluster.ts";
import { cpuMs } from "./real-pace.ts";
import { showCold, showWarm, showWorst } from "./waits.ts";

const SAMPLED_NODES = 30;
/** What `explain` says of a node that the search has yet to judge. */
const NO_VERDICT = ["AwaitingSearch", "TooYoung", "ConsolidationOff", "Budget"];

/** In the order in which they run. All but the last share one cluster. */
const ROWS = { idle, warm, cold, crash, memory, search, join, drain, shrink };

export async function run(args) {
  const options = {
    nodes: { type: "string", default: "5000" },
    only: { type: "string", default: "" },
    "cpu-seconds": { type: "string", default: "600" },
  };
  const { values } = parseArgs({ args, options });
  const nodes = Number(values.nodes);
  let timed;
  for (const [name, row] of Object.entries(ROWS).filter(([name]) => new RegExp(values.only).test(name))) {
    const beforeMs = cpuMs();
    const cpuLimitMs = beforeMs + SECOND * Number(values["cpu-seconds"]);
    try {
      timed = row === shrink ? undefined : Object.assign(timed ?? (await settled(nodes, cpuLimitMs)), { cpuLimitMs });
      await row(timed, nodes, cpuLimitMs);
    } catch (error) {
      if (!(error instanceof OutOfTime)) throw error;
      result(name, error.message, "an end", false);
      timed = undefined;
    }
    console.error(`  (${name} took ${Math.round((cpuMs() - beforeMs) / SECOND)} s of CPU)`);
  }
}

/** The app has had time to get to know the cluster. */
async function settled(nodes, cpuLimitMs) {
  const timed = Object.assign(await TimedWorld.of({ nodes, ...TIGHT }), { cpuLimitMs });
  await timed.world.runFor(2 * MINUTE);
  timed.start();
  await timed.calm(MINUTE);
  await timed.probe();
  await timed.calm(MINUTE);
  return timed;
}

async function idle(timed, nodes) {
  const few = Math.max(10, Math.round(nodes / 10));
  const [small, large] = [await idleTick(await settled(few, timed.cpuLimitMs)), await idleTick(timed)];
  const both = (words) => `${words(small)} with ${few} nodes; ${words(large)} with ${nodes}`;
  const isFlat = large.kubeRequests <= small.kubeRequests && large.kubeBytes <= 1.1 * small.kubeBytes;
  const reads = (service) => (spent) => `${spent[`${service}Requests`]} requests and ${spent[`${service}Bytes`]} bytes`;
  result("An idle pass and the API server", both(reads("kube")), "no growth", isFlat);
  result("An idle pass and Blob", both(reads("blob")));
  result(
    "An idle pass's CPU",
    both((spent) => `${Math.round(spent.cpuMs)} ms`),
  );
}

/** Each figure is the median of three ticks. */
async function idleTick(timed) {
  const ticks = [await timed.tick(), await timed.tick(), await timed.tick()];
  return Object.fromEntries(Object.keys(ticks[0]).map((name) => [name, median(ticks.map((tick) => tick[name]))]));
}

async function samples(timed, count, prepare = () => undefined) {
  const waits = [];
  while (waits.length < count) {
    await timed.calm();
    await prepare();
    waits.push(await timed.probe());
  }
  return waits;
}

async function warm(timed) {
  showWarm(await samples(timed, 5));
}

async function cold(timed) {
  showCold(await samples(timed, 3, () => timed.world.host.restart()));
}

/** The instance dies as it confirms that the pod is pending, holding the lease. The pass is then run by a new one. */
async function crash(timed) {
  const { host } = timed.world;
  const waits = [];
  while (waits.length < 3) {
    // A lease is taken over at most once a minute.
    await timed.calm(MINUTE);
    let diedAtMs;
    const remove = timed.world.calls.intercept(({ name }) => {
      if (name !== "kube.get.Pod") return undefined;
      remove();
      diedAtMs = timed.world.nowMs;
      return { kind: "crash", when: "before" };
    });
    await timed.probe();
    waits.push(timed.lastPutAtMs - diedAtMs);
  }
  if (host.crashCount() < waits.length) throw new Error("No instance died.");
  showWorst("from an instance's death in a pass", waits);
}

/** What it holds at its peak shows only on the real control plane. */
async function memory(timed) {
  setFlagsFromString("--expose-gc");
  const { host } = timed.world;
  const heapMb = () => (runInNewContext("gc")(), getHeapStatistics().used_heap_size / 2 ** 20);
  await timed.calm();
  host.restart();
  Object.assign(host.switches, { queue: false, eventGrid: false });
  await timed.probe();
  await timed.calm();
  const withInstance = heapMb();
  host.restart();
  result("Heap that one instance keeps between passes", `${Math.round(withInstance - heapMb())} MB`);
  Object.assign(host.switches, { queue: true, eventGrid: true });
  await timed.probe();
}

/** After the pods, it asks `explain` about a sample of the nodes until each has had an answer. */
async function search(timed) {
  const { world, cluster } = timed;
  const consolidateAfter = (time) => cluster.patch(poolOf(TIGHT), { spec: { disruption: { consolidateAfter: time } } });
  await timed.calm();
  consolidateAfter("0s");
  const startMs = world.nowMs;
  showWorst("while consolidation searches", await timed.probeWhile("12 pods have come", (made) => made < 12));

  const names = ownClaims(cluster).map(({ metadata }) => metadata.name);
  const waiting = Array.from({ length: SAMPLED_NODES }, () => world.random.pick(names));
  const allHaveOne = async () => {
    while (waiting.length > 0 && !NO_VERDICT.includes((await timed.explain(waiting[0])).removalReason)) waiting.shift();
    return waiting.length === 0;
  };
  await timed.until("each node has a verdict", allHaveOne, { everyMs: 30 * SECOND, withinMs: 60 * MINUTE });
  const tookMs = world.nowMs - startMs;
  result(`A verdict on each of ${SAMPLED_NODES} random nodes`, `by ${seconds(tookMs)}`, "600 s", tookMs <= 10 * MINUTE);
  consolidateAfter("Never");
}

const ownClaims = (cluster) => cluster.claims().filter(({ metadata }) => metadata.name.startsWith("general-"));

async function join(timed, nodes) {
  const { world, cluster } = timed;
  const count = Math.ceil(nodes / 10);
  await timed.calm();
  const [startMs, wanted] = [world.nowMs, ownClaims(cluster).length + count];
  cluster.add(rollingDeployment("burst", count, { cpu: "7" }));
  const isJoining = () => ownClaims(cluster).filter((claim) => isTrue(claim, "Initialized")).length < wanted;
  const waits = await timed.probeWhile("the nodes have joined", isJoining, 3 * SECOND);
  showWorst(`while ${count} nodes join, in ${seconds(world.nowMs - startMs)}`, waits);
}

/** Their pods need as many new nodes. */
async function drain(timed, nodes) {
  const { world, cluster } = timed;
  await timed.calm();
  const [startMs, going] = [world.nowMs, ownClaims(cluster).slice(0, Math.ceil(nodes / 10))];
  cluster.delete(...going);
  const waits = await timed.probeWhile("the nodes have gone", () => going.some((claim) => cluster.api.current(claim)));
  showWorst(`while ${going.length} nodes drain, in ${seconds(world.nowMs - startMs)}`, waits);
}
