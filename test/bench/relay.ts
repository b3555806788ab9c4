// The built relay against a made-up API server of 5,000 nodes and 150,000 pods, and an app whose passes take 0.4 s.
// It reads the relay's CPU time and memory from /proc, so it needs Linux.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import * as http from "node:http";
import * as https from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { makeCertificates } from "../../sandbox/certificates.ts";
import { kubeconfigFor } from "../../sandbox/control-plane.ts";
import { savePrivate } from "../../sandbox/files.ts";
import { ensureBuilt } from "../../scripts/bundles.ts";
import { ROOT } from "../../scripts/paths.js";
import { dumpOf } from "./dump.ts";
import { median, result, until } from "./sandbox.ts";

const COUNTS = { nodes: 5000, nodeclaims: 5000, pods: 150_000 };
const PASS_MS = 400;
/** Each second. A pod comes, is bound 0.1 s later, starts, and another goes. */
const CHURN = { pods: 100, heartbeats: 50 };

const { items } = dumpOf(3);
const [podModel, nodeModel] = ["Pod", "Node"].map((kind) => items.findLast((item) => item.kind === kind));
const fields = (count) => [
  { fieldsV1: Object.fromEntries(Array.from({ length: count }, (_, at) => [`f:field${at}`, { ".": {} }])) },
];
const images = Array.from({ length: 50 }, (_, at) => ({ names: [`registry/image${at}@sha256:${"a".repeat(64)}`] }));
const [podFields, nodeFields] = [fields(200), fields(300)];

let version = 1;
const made = (model, name, managedFields, changes) => ({
  ...model,
  metadata: { ...model.metadata, name, uid: name, resourceVersion: String(++version), managedFields },
  ...changes,
});
const pod = (name, changes) => made(podModel, name, podFields, changes);
const pending = (name, conditions) =>
  pod(name, { spec: { ...podModel.spec, nodeName: undefined }, status: { phase: "Pending", conditions } });
const node = (at) => made(nodeModel, `node-${at}`, nodeFields, { status: { ...nodeModel.status, images } });
const MAKERS = { pods: (at) => pod(`pod-${at}`), nodes: node, nodeclaims: node };

function apiServer(certificates, watches) {
  return https.createServer(certificates, (request, response) => {
    const { pathname, searchParams } = new URL(request.url, "https://api.invalid");
    const kind = pathname.split("/").at(-1);
    if (searchParams.has("watch")) return void watches.set(kind, response).get(kind).flushHeaders();
    const [from, all] = [Number(searchParams.get("continue")), COUNTS[kind] ?? 0];
    const to = Math.min(all, from + Number(searchParams.get("limit")));
    const page = Array.from({ length: to - from }, (_, at) => MAKERS[kind](from + at));
    const metadata = { resourceVersion: String(version), continue: to < all ? String(to) : undefined };
    response.end(JSON.stringify({ items: page, metadata }));
  });
}

async function portOf(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

export async function run() {
  await ensureBuilt("relay");
  const dir = mkdtempSync(join(tmpdir(), "joinery-relay-"));
  const certificates = await makeCertificates(dir);
  const [watches, calls] = [new Map(), []];
  const api = apiServer({ cert: certificates.cert, key: certificates.key }, watches);
  const app = http.createServer((_, response) => {
    calls.push(performance.now());
    setTimeout(() => response.end("{}"), PASS_MS);
  });
  const server = `https://127.0.0.1:${await portOf(api)}`;
  const env = {
    KUBECONFIG: savePrivate(dir, "kubeconfig", kubeconfigFor({ server, ca: certificates.ca }, "token")),
    JOINERY_URL: `http://127.0.0.1:${await portOf(app)}`,
    JOINERY_CLUSTER: "main",
    JOINERY_TOKEN_FILE: savePrivate(dir, "token", "token"),
    JOINERY_HEALTH_PORT: "0",
  };
  const relay = spawn(process.execPath, [join(ROOT, "dist/relay.mjs")], { env, stdio: "ignore" });
  try {
    await measure(relay.pid, watches, calls);
  } finally {
    relay.kill();
    for (const each of [api, app]) each.close().closeAllConnections();
    rmSync(dir, { recursive: true });
  }
}

async function measure(pid, watches, calls) {
  const proc = (file) => readFileSync(`/proc/${pid}/${file}`, "utf8");
  const cpuS = () => (Number(proc("stat").split(" ")[13]) + Number(proc("stat").split(" ")[14])) / 100;
  const send = (kind, type, object) => watches.get(kind).write(`${JSON.stringify({ type, object })}\n`);
  const watching = () =>
    until("the watches", () => Object.keys(COUNTS).every((kind) => watches.has(kind)), { everyMs: 50 });

  await watching();
  result("CPU to start", `${cpuS().toFixed(1)} s`);
  let beforeS = cpuS();
  for (let relist = 0; relist < 3; relist++) {
    for (const kind in COUNTS) send(kind, "ERROR", { code: 410 });
    watches.clear();
    await watching();
  }
  result("CPU to list again", `${((cpuS() - beforeS) / 3).toFixed(1)} s`);

  let count = 0;
  const churn = setInterval(() => {
    for (let at = 0; at < CHURN.pods / 20; at++, count++) {
      send("pods", "ADDED", pending(`new-${count}`));
      for (const age of [10, 100]) send("pods", "MODIFIED", pod(`new-${count - age}`));
      send("pods", "DELETED", pod(`pod-${count}`));
      if (count % (CHURN.pods / CHURN.heartbeats) === 0) send("nodes", "MODIFIED", node(count % COUNTS.nodes));
    }
  }, 50);
  const [waits, fromMs] = [[], performance.now()];
  beforeS = cpuS();
  while (waits.length < 15) {
    await sleep(500 + 2000 * Math.random());
    const markedMs = performance.now();
    send("pods", "ADDED", pending(`huge-${waits.length}`, [{ type: "PodScheduled", reason: "Unschedulable" }]));
    await until("a call", () => calls.at(-1) > markedMs, { everyMs: 20 });
    waits.push(Math.round(calls.at(-1) - markedMs));
  }
  clearInterval(churn);
  const share = (cpuS() - beforeS) / ((performance.now() - fromMs) / 1000);
  result(`CPU while ${CHURN.pods} pods come and go each second`, `${Math.round(share * 1000)}m`);
  result("From an unschedulable pod to the next call", `median ${median(waits)} ms, worst ${Math.max(...waits)} ms`);
  const peakMiB = Math.round(Number(/VmHWM:\s+(\d+)/.exec(proc("status"))[1]) / 1024);
  result("Peak memory", `${peakMiB} MiB`, "384 MiB, the chart's limit", peakMiB < 384);
}
