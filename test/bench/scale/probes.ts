import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "../../../cli/connect.ts";
import { follow } from "../../../sandbox/kubelet/follow.ts";
import { KubeClient } from "../../../shared/kube/client.ts";
import { isMarkedUnschedulable } from "../../../shared/model/workloads/pods.ts";
import { clusterPath } from "../../../shared/reconcile/store/registry.ts";
import { logOf, until } from "../sandbox.ts";
import { isProbeVm, probePod } from "./large-cluster.ts";

export const isVmPut = ({ principal, method, path, status }) =>
  principal === "app" && method === "PUT" && /\/virtualMachines\/[^/]+$/i.test(path) && status < 300;

const passesOf = (world) => logOf(world).filter((line) => line.includes('"Pass finished"'));

const durationOf = (line) => Number(/"durationMs":(\d+)/.exec(line ?? "")?.[1] ?? 0);

/** Waits for a spell with no pass, away from the timer's own. */
export async function calm(world) {
  const isNearTick = () => (new Date().getSeconds() + 10) % 60 < 14;
  for (let before = -1; before !== passesOf(world).length || isNearTick();) {
    before = passesOf(world).length;
    await sleep(3000 + Math.min(2 * durationOf(passesOf(world).at(-1)), 10_000));
  }
}

/** A pass that is cut off would keep its lease for a while, and the log shows only those that have ended. */
export async function stopBetweenPasses(world) {
  const { blobs } = await connect({ sandbox: world.dir });
  await calm(world);
  const lease = await until("no pass runs", () => blobs.lease(clusterPath(world.cluster.name, "lease")));
  await world.control({ kind: "host", on: false });
  await lease.release();
}

let probes = 0;

/** Milliseconds from kube-scheduler marking a pod that needs a node of its own, until Azure has that node's PUT. */
export async function podToPut(world, { waitsToRun = true } = {}) {
  const name = `probe-${++probes}`;
  const { server, ca, adminToken } = world.cluster.plane;
  const client = new KubeClient({ server, ca, credentials: { token: adminToken } });
  const stop = new AbortController();
  let markedAtMs;
  const onChange = (pod) => void (isMarkedUnschedulable(pod) && (markedAtMs ??= Date.now()));
  void follow(
    client,
    "/api/v1/namespaces/default/pods",
    { fieldSelector: `metadata.name=${name}` },
    onChange,
    stop.signal,
  );
  await sleep(300);

  const madeAtMs = Date.now();
  const put = await nextPut(world, name);
  stop.abort();
  client.close();
  const runs = async () => (await world.cluster.kube.get("Pod", name, "default")).spec.nodeName;
  if (waitsToRun) await until("the pod runs", runs, { everyMs: 1000 });
  // A pod that is planned for while it is still in the scheduler's queue may never be marked.
  return put.atMs - (markedAtMs <= put.atMs ? markedAtMs : madeAtMs);
}

/** Makes a pod that needs a node of its own, and gives the call that asks for its VM. */
async function nextPut(world, name = `probe-${++probes}`) {
  const sinceMs = Date.now();
  const pod = probePod(name);
  // It passes kube-scheduler's backlog, which is no part of the time from its mark. The app gives it no preference.
  await world.cluster.kube.create({ ...pod, spec: { ...pod.spec, priorityClassName: "system-cluster-critical" } });
  const isNew = ({ atMs }) => atMs >= sinceMs;
  const find = () => {
    const found = world.azure.calls().findLast((call) => !isNew(call) || (isVmPut(call) && isProbeVm(call.path)));
    return found && isNew(found) && found;
  };
  return until("the VM is asked for", find, { everyMs: 10 });
}

/** Kills every instance while a pass is launching, and gives the time from then until another pod's PUT. */
export async function deathToPut(world) {
  await calm(world);
  const pids = workerPids();
  await nextPut(world);
  for (const pid of pids) process.kill(pid, "SIGKILL");
  const diedAtMs = Date.now();
  return (await nextPut(world)).atMs - diedAtMs;
}

export async function warmSamples(world, count) {
  const samples = [];
  for (let index = 0; index <= count; index++) {
    await calm(world);
    samples.push(await podToPut(world));
  }
  return samples.slice(1);
}

/** The same on an instance that has run nothing, with the time to start it added. */
export async function coldSamples(world, count) {
  const samples = [];
  for (let index = 0; index < count; index++) {
    await stopBetweenPasses(world);
    const startedMs = Date.now();
    await world.control({ kind: "host", on: true });
    samples.push(Date.now() - startedMs + (await podToPut(world)));
  }
  return samples;
}

/** What the API server counted, and what Azure was asked, during one tick in which nothing was to be done. */
export async function idleTick(world) {
  const counted = async () => {
    const lines = (await world.cluster.kubectl(["get", "--raw", "/metrics"])).split("\n");
    const sum = (pattern) =>
      lines.filter((line) => pattern.test(line)).reduce((total, line) => total + Number(line.split(" ").at(-1)), 0);
    return {
      requests: sum(/^apiserver_request_total\{.*\bresource="\w.*verb="(GET|LIST|WATCH)"/),
      bytes: sum(/^apiserver_response_sizes_sum\{.*\bresource="\w.*verb="(GET|LIST|WATCH)"/),
    };
  };
  const tick = async () => {
    const passes = passesOf(world).length;
    await world.control({ kind: "tick" });
    await until("the tick's pass ends", () => passesOf(world).length > passes, { everyMs: 200 });
    return durationOf(passesOf(world).at(-1));
  };
  await calm(world);
  const firstMs = await tick();
  await calm(world);
  const [before, callsBefore, logBefore] = [await counted(), world.azure.calls().length, logOf(world).join().length];
  const durationMs = await tick();
  const after = await counted();
  const armWrites = world.azure
    .calls()
    .slice(callsBefore)
    .filter(({ service, method }) => service === "arm" && method !== "GET");
  return {
    firstMs,
    durationMs,
    kubeRequests: after.requests - before.requests,
    kubeBytes: after.bytes - before.bytes,
    armWrites: armWrites.length,
    logBytes: logOf(world).join().length - logBefore,
  };
}

/** It needs Linux. A process may end at any moment. */
function procFile(pid, name) {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch {
    return "";
  }
}

/** The app's instances, which are descendants of this process. */
function workerPids() {
  const childrenOf = (pid) => procFile(pid, `task/${pid}/children`).split(" ").filter(Boolean).map(Number);
  const descendants = (pid) => childrenOf(pid).flatMap((child) => [child, ...descendants(child)]);
  return descendants(process.pid).filter((pid) => procFile(pid, "cmdline").includes("worker.js"));
}

/** The most memory that any running instance of the app has held. */
export const peakMegabytes = () =>
  Math.max(0, ...workerPids().map((pid) => Number(/VmHWM:\s*(\d+)/.exec(procFile(pid, "status"))?.[1] ?? 0) / 1024));

/** Loads the deployment package in a new process, with no compile cache. It calls nothing. */
export function loadMs(appDir) {
  const { main } = JSON.parse(readFileSync(`${appDir}/package.json`, "utf8"));
  const script = `const at = performance.now(); await import("./${main}"); console.log("ms", performance.now() - at);`;
  const nowhere = "https://127.0.0.1:1/account";
  const env = {
    JOINERY_INSTALLATION: "bench",
    JOINERY_ARM_URL: nowhere,
    JOINERY_PRICES_URL: nowhere,
    AZURE_CLIENT_ID: "00000000-0000-4000-8000-000000000000",
    IDENTITY_ENDPOINT: nowhere,
    IDENTITY_HEADER: "unused",
    AzureWebJobsStorage__blobServiceUri: nowhere,
    AzureWebJobsStorage__queueServiceUri: nowhere,
  };
  const options = { cwd: appDir, env, encoding: "utf8", stdio: "pipe" } as const;
  return Number(/^ms (.*)$/m.exec(execFileSync(process.execPath, ["--input-type=module", "-e", script], options))[1]);
}
