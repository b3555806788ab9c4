// `large [--nodes N] [--only REGEX] [--seconds N] [--etcd FILE] [--keep]`: a large cluster on the real control plane.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { azureClass } from "../../../sandbox/simulate/builders.ts";
import { TAG, tagNamed } from "../../../shared/model/machines/machines.ts";
import { mapConcurrent } from "../../../shared/util/concurrent.ts";
import { SECOND } from "../../../shared/util/time.ts";
import { inSandbox, liftQuota, result, seconds, until } from "../sandbox.ts";
import { DAEMONS, isProbeVm, modelPods, poolOf, PROBE_POOL, TIGHT } from "./large-cluster.ts";
import { fill } from "./large-fill.ts";
import {
  calm,
  coldSamples,
  deathToPut,
  idleTick,
  isVmPut,
  peakMegabytes,
  podToPut,
  stopBetweenPasses,
} from "./probes.ts";
import { showCold, showWarm, showWorst } from "./waits.ts";

/** ARM's bucket of writes for one principal in one subscription. */
const WRITES = { atOnce: 200, perSecond: 10 };

/** In the order in which they run. */
const ROWS = { warm, idle, search, cold, crash, join, drain };

export async function run(args) {
  const options = {
    nodes: { type: "string", default: "1000" },
    only: { type: "string", default: "" },
    seconds: { type: "string", default: "120" },
    etcd: { type: "string" },
    keep: { type: "boolean" },
  };
  const { values } = parseArgs({ args, options });
  const nodes = Number(values.nodes);
  const rows = Object.entries(ROWS).filter(([name]) => new RegExp(values.only).test(name));
  await inSandbox({ bootMs: 2000, large: { etcd: values.etcd } }, async (world) => {
    const startMs = Date.now();
    const say = (what) => console.error(`  (${what} after ${seconds(Date.now() - startMs)})`);
    let megabytes = 0;
    const watching = setInterval(() => (megabytes = Math.max(megabytes, Math.round(peakMegabytes()))), 500).unref();

    const like = await bringUpModels(world);
    const fewIdle = rows.some(([, row]) => row === idle) && (await idleTick(world));
    await setApp(world, false);
    await fill(world, nodes, TIGHT, like);
    say(`${nodes} nodes are there`);
    await setApp(world, true);
    await podToPut(world);
    say("the app has bought a node");

    const scene = { nodes, burst: Math.ceil(nodes / 10), forMs: Number(values.seconds) * SECOND, fewIdle };
    for (const [name, row] of rows) {
      await row(world, scene);
      say(`${name} ended, with a peak of ${megabytes} MB so far,`);
    }
    clearInterval(watching);
    result("Peak memory of an instance", `${megabytes} MB`, "1200 MB", megabytes <= 1200);
    if (!values.keep) return;
    console.error(`The sandbox stays up until Ctrl-C. To use it: export JOINERY_SANDBOX=${world.dir}`);
    await once(process, "SIGINT");
  });
}

/** Gives one of the pods that they were bought for, which have gone again. */
async function bringUpModels(world) {
  liftQuota(world.azure, ["standardDASv5Family"]);
  const pods = modelPods(TIGHT);
  await world.apply(azureClass(), poolOf(TIGHT), ...PROBE_POOL, ...DAEMONS, ...pods);
  const allRun = async () => {
    const found = await world.list("Pod");
    const running = found.filter(({ status }) => status.phase === "Running");
    return running.length === pods.length * (1 + DAEMONS.length) && running;
  };
  const running = await until("the model nodes run their pods", allRun, { everyMs: 500 });
  await world.readyClaims();
  await world.cluster.kubectl(["delete", "pods", ...pods.map(({ metadata }) => metadata.name)]);
  return running.find(({ metadata }) => metadata.name === pods[0].metadata.name);
}

async function setApp(world, on) {
  await (on ? world.control({ kind: "host", on }) : stopBetweenPasses(world));
  for (const kind of ["relay", "eventGrid"]) await world.control({ kind, on });
}

/** Each pod comes a few seconds after the last one's node, whether or not a pass is running. */
async function warm(world) {
  const waits = [];
  for (await calm(world); waits.length < 5; await sleep(5 * SECOND)) waits.push(await podToPut(world));
  showWarm(waits);
}

async function idle(world, { nodes, fewIdle: few }) {
  const many = await idleTick(world);
  const reads = (tick, count) => `${tick.kubeRequests} requests and ${tick.kubeBytes} bytes with ${count} nodes`;
  // The API server counts for all its clients, whose own reads now and then fall within the tick.
  const isFlat = many.kubeRequests <= few.kubeRequests + 5 && many.kubeBytes <= 1.5 * few.kubeBytes;
  const figure = `${reads(few, modelPods(TIGHT).length)}; ${reads(many, nodes)}`;
  result("An idle pass and the API server", figure, "no growth", isFlat);
  result("An idle pass's ARM writes", many.armWrites, "none", many.armWrites === 0);
  result("An idle pass", seconds(many.durationMs));
}

async function cold(world) {
  showCold(await coldSamples(world, 2));
}

/** Just once, since a lease is taken over at most once a minute. */
async function crash(world) {
  showWorst("from an instance's death in a pass", [await deathToPut(world)]);
}

/** One pod after another, with no wait for a lull, until the time is up or `isOver` holds. */
async function probeFor(world, forMs, isOver = () => false) {
  const waits = [];
  for (const endMs = Date.now() + forMs; Date.now() < endMs && !(await isOver()); await sleep(3 * SECOND))
    waits.push(await podToPut(world, { waitsToRun: false }));
  return waits;
}

async function search(world, { forMs }) {
  await world.apply(poolOf(TIGHT, { consolidateAfter: "0s" }));
  showWorst("while consolidation searches", await probeFor(world, forMs / 2));
  await world.apply(poolOf(TIGHT));
}

async function join(world, { burst, forMs }) {
  await calm(world);
  const sinceMs = Date.now();
  await world.deploy("burst", burst, { cpu: "7" });
  const path = "/apis/apps/v1/namespaces/default/deployments/burst";
  const running = async () => (await world.cluster.plane.admin.call("GET", path)).status.readyReplicas ?? 0;
  const waits = await probeFor(world, forMs, async () => (await running()) === burst);
  showWorst(`while ${burst} nodes join (${await running()} had, after ${seconds(Date.now() - sinceMs)})`, waits);
  await until("they have all joined", async () => (await running()) === burst);
  result(`Until all ${burst} ran their pods`, seconds(Date.now() - sinceMs));

  const calls = world.azure.calls().filter(({ atMs }) => atMs >= sinceMs);
  const puts = calls.filter((call) => isVmPut(call) && !isProbeVm(call.path));
  const allowedMs = (Math.max(0, burst - WRITES.atOnce) / WRITES.perSecond) * SECOND;
  const tookMs = puts.at(-1)?.atMs - puts[0]?.atMs;
  const refused = calls.filter(({ status }) => status === 429).length;
  const figure = `${puts.length} in ${seconds(tookMs)}, with ${refused} calls throttled`;
  const isMet = !allowedMs || (puts.length >= burst && tookMs <= 1.3 * allowedMs);
  result("From the burst's first PUT to its last", figure, allowedMs && seconds(1.3 * allowedMs), isMet);
}

/** Their pods need as many new nodes. */
async function drain(world, { burst, forMs }) {
  const going = world.azure
    .machines()
    .filter(({ hasNodeAlready }) => hasNodeAlready)
    .slice(0, burst);
  const sinceMs = Date.now();
  const remove = ({ tags }) => world.cluster.kube.delete({ kind: "NodeClaim", name: tagNamed(tags, TAG.claim) });
  await mapConcurrent(going, remove);
  const gone = () => going.filter(({ state }) => state === "deleted").length;
  const waits = await probeFor(world, forMs, () => gone() === burst);
  showWorst(`while ${burst} nodes drain (${gone()} had gone, after ${seconds(Date.now() - sinceMs)})`, waits);
  await until("they have all gone", () => gone() === burst);
  result(`Until all ${burst} machines were deleted`, seconds(Date.now() - sinceMs));
}
