// `npm run bench -- spend`: what recording costs a large cluster and an idle one, and how fast a month is answered.
import { deployment, onDemandPool } from "../../sandbox/simulate/builders.ts";
import { simulate } from "../../sandbox/simulate/world.ts";
import { ANNOTATION } from "../../shared/api/names.ts";
import { readSpend } from "../../shared/reconcile/operator/spend.ts";
import { podSlimmer } from "../../shared/reconcile/read/slim-pods.ts";
import { filePeriods, writeMeter } from "../../shared/reconcile/store/spend.ts";
import { advanced, newMeter } from "../../shared/report/spend/meter.ts";
import { savingsIn } from "../../shared/report/savings/savings.ts";
import { finish } from "../../shared/util/steps.ts";
import { Rates } from "../../shared/report/spend/shares.ts";
import { HOURS_PER_MONTH } from "../../shared/util/figures.ts";
import { DAY, HOUR, MINUTE } from "../../shared/util/time.ts";
import { CHOICES, largeCluster } from "./consolidation-choose.ts";
import { median, result } from "./sandbox.ts";
import { PRICE } from "./scale/idle-cost.ts";

const WORKLOADS = 3000;
const GB_MONTH = 0.02;

async function cpuMs(work) {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return Math.round((user + system) / 1000);
}

/** Each workload has five labels, and one pod in ten has another that is all its own, as a StatefulSet's has. */
async function labelledCluster(nodes) {
  const { facts } = await largeCluster({ ...CHOICES["85% full"], nodes });
  const slim = podSlimmer();
  let count = 0;
  const relabel = (pod) => {
    const number = ++count % WORKLOADS;
    const [app, hash] = [`service-${number}`, (number * 7919 + 1e9).toString(36)];
    const labels = {
      app,
      "app.kubernetes.io/name": app,
      "pod-template-hash": hash,
      team: `team-${number % 40}`,
      tier: "web",
    };
    if (number % 10 === 0) labels["statefulset.kubernetes.io/pod-name"] = `${app}-${count}`;
    const ownerReferences = [{ kind: "ReplicaSet", name: `${app}-${hash}`, uid: app, controller: true }];
    return slim({ ...pod, metadata: { ...pod.metadata, namespace: `space-${number % 200}`, labels, ownerReferences } });
  };
  return { ...facts, podsByNode: new Map([...facts.podsByNode].map(([name, pods]) => [name, pods.map(relabel)])) };
}

/** Gives the way to move a meter on, with a pod gone from each of some nodes. */
function metering(facts) {
  const rates = new Rates();
  const names = [...facts.podsByNode.keys()];
  let turn = 0;
  return (meter, nowMs, changes) => {
    const byNode = new Map(facts.podsByNode);
    for (let left = changes; left > 0; left--) {
      const name = names[turn++ % names.length];
      byNode.set(name, byNode.get(name).slice(0, -1));
    }
    const seen = { sightings: new Map(), creates: new Map(), starts: new Map() };
    const evidence = { facts: { ...facts, nowMs }, opened: facts, ...seen, ends: new Map() };
    return advanced(meter, evidence, { atMs: nowMs, resourceVersion: "1", byNode, ended: [] }, rates);
  };
}

async function recording() {
  const facts = await labelledCluster(5000);
  let advance = metering(facts);
  let [meter, text] = [newMeter(facts.nowMs), ""];
  const write = (changes) =>
    cpuMs(() => (text = JSON.stringify((meter = advance(meter, Math.max(facts.nowMs, meter.atMs) + MINUTE, changes)))));
  const firstMs = await write(0);
  advance = metering(await labelledCluster(5000));
  const coldMs = await write(0);
  const laterMs = [];
  for (let round = 0; round < 9; round++) laterMs.push(await write(100));
  const figure = `${firstMs} ms the first time, ${coldMs} ms on a new instance, then ${median(laterMs)} ms with 100 nodes' pods changed`;
  result("Recording 5,000 nodes and 155,000 pods", `${figure}; the meter is ${(text.length / 1e6).toFixed(1)} MB`);
}

async function answering() {
  const facts = await labelledCluster(1000);
  const { blobs: store } = simulate();
  store.write("registry/main.json", "");
  const advance = metering(facts);
  let meter = advance(newMeter(facts.nowMs), facts.nowMs, 0);
  const ports = { blobs: store.asOperator(), cache: new Map(), nowMs: () => meter.atMs };
  for (let day = 0; day < 31; day++)
    meter = await filePeriods(ports.blobs, "main", advance(meter, meter.atMs + DAY, 100));
  await writeMeter(ports, "main", meter, "absent");

  const sizes = store.list("clusters/main/spend/days/").map((path) => store.read(path).text.length);
  result("A day of 1,000 nodes, stored", `${(median(sizes) / 1e6).toFixed(2)} MB`);
  for (const [days, by] of [
    [1, "namespace"],
    [30, "namespace"],
    [30, "workload"],
    [30, "label:app"],
  ]) {
    const ms = await cpuMs(() => readSpend({ ...ports, cache: new Map() }, { by, since: { agoMs: days * DAY } }));
    result(`${days} days of it by ${by}`, `${ms} ms`, "under 2000 ms", ms < 2000);
  }
}

async function saving() {
  const { facts, workloads } = await largeCluster(CHOICES["half empty"]);
  const protect = (pod, at) =>
    at === 1
      ? {
          ...pod,
          metadata: {
            ...pod.metadata,
            name: "held",
            ownerReferences: [{ ...pod.metadata.ownerReferences[0], name: pod.metadata.labels.app }],
            annotations: { [ANNOTATION.doNotDisrupt]: "true" },
          },
        }
      : pod;
  const podsByNode = new Map([...facts.podsByNode].map(([name, pods]) => [name, pods.map(protect)]));
  let savings;
  const ms = await cpuMs(
    () => (savings = finish(savingsIn({ ...facts, podsByNode, nowMs: facts.nowMs + HOUR }, workloads))),
  );
  result("Savings of 1,000 half-empty nodes, all held", `${ms} ms, for ${savings.length} obstacles`);
}

async function idling() {
  const world = simulate({ nodePools: [onDemandPool()], objects: [deployment("web", 20)] });
  await world.runUntilQuiet();
  world.forgetHistory();
  await world.runFor(DAY);
  const calls = world.calls.made(({ target }) => target.includes("/spend/"));
  const dear = calls.filter(({ name }) => /write|list/.test(name)).length;
  const perDay = dear * PRICE.blobWrite + (calls.length - dear) * PRICE.blobOther;
  const bytes = world.blobs
    .list("clusters/main/spend/")
    .reduce((sum, path) => sum + world.blobs.read(path).text.length, 0);
  const dollars = (perDay * HOURS_PER_MONTH) / 24 + ((400 * bytes) / 1e9) * GB_MONTH;
  result("An idle month", `$${dollars.toFixed(3)} more, for ${calls.length} calls a day`, "under $0.50", dollars < 0.5);
}

export async function run() {
  console.log("Times are CPU time.");
  for (const part of [idling, recording, answering, saving]) await part();
}
