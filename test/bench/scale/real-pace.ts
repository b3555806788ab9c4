// Charges the simulated clock with the CPU time that the app really uses, and with a stated cost for each call.
// The simulator's own work is not charged. Each instance has one core.
import { cached } from "../../../shared/util/memo.ts";

const START_INSTANCE_MS = 1000;
/** From sending a call until it takes effect. The rest of its time comes after. */
const OUTWARD_MS = 5;
/** The first that matches. A watch ends only after a spell of silence. */
const COSTS = [
  { calls: /^kube\.(watch|podChanges)/, ms: 120, msPerMegabyte: 30 },
  { calls: /^kube\./, ms: 10, msPerMegabyte: 30 },
  { calls: /^azure\.(create|delete)/, ms: 500, msPerMegabyte: 30 },
  { calls: /^azure\./, ms: 100, msPerMegabyte: 30 },
  { calls: /./, ms: 10, msPerMegabyte: 15 },
];
/** What real objects have and simulated ones lack: images, managed fields, mounts and containers' statuses. */
const MORE_BYTES = { Node: 8000, NodeClaim: 2000, Pod: 4000 };

export const cpuMs = () => {
  const { user, system } = process.threadCpuUsage();
  return (user + system) / 1000;
};

function objectsIn(answer) {
  const changed = answer?.changes?.map(({ object }) => object);
  return answer?.items ?? changed ?? [answer];
}

export class RealPace {
  /** Totals so far. */
  spent = { cpuMs: 0, kubeRequests: 0, kubeBytes: 0, blobRequests: 0, blobBytes: 0 };
  #calls;
  #cores = new WeakMap();
  #coreOf = new WeakMap();
  #runningSinceCpuMs;

  constructor(calls) {
    this.#calls = calls;
  }

  aheadMs() {
    return this.#runningSinceCpuMs === undefined ? 0 : Math.floor(cpuMs() - this.#runningSinceCpuMs);
  }

  start(invocation, instance) {
    const freeAtMs = this.#calls.clock.nowMs + START_INSTANCE_MS;
    const core = cached(this.#cores, instance, () => ({ freeAtMs, waiting: [], invocations: [] }));
    core.invocations = [...core.invocations.filter(({ outcome }) => !outcome), invocation];
    this.#coreOf.set(invocation, core);
    return this.sleep(invocation, 0);
  }

  sleep(invocation, ms) {
    const core = this.#coreOf.get(invocation);
    return new Promise((resume) =>
      this.#calls.clock.after(this.aheadMs() + Math.round(ms), () => {
        if (core.waiting.push({ invocation, resume }) === 1) this.#runWhenFree(core);
      }),
    );
  }

  async call(call, make) {
    await this.#calls.sleep(this.aheadMs() + OUTWARD_MS);
    const [{ value, reason, status }] = await Promise.allSettled([make()]);
    // As text, so that the app parses it and shares no object with the simulator.
    const text = call.name.startsWith("kube.") ? JSON.stringify(value) : undefined;
    const { ms, msPerMegabyte } = COSTS.find(({ calls }) => calls.test(call.name));
    await this.sleep(call.invocation, ms - OUTWARD_MS + (msPerMegabyte * this.#count(call, value, text)) / 1e6);
    if (status === "rejected") throw reason;
    return text === undefined ? value : JSON.parse(text);
  }

  /** Gives the bytes that the call moved. */
  #count({ name, sent, known }, answer, text = "") {
    const [service] = name.split(".");
    if (service === "azure") return JSON.stringify(answer ?? "").length;
    if (service === "queue") return 0;
    const bytes =
      service === "kube"
        ? objectsIn(answer).reduce((sum, object) => sum + (MORE_BYTES[object?.kind] ?? 0), text.length)
        : (sent ?? (answer === known ? "" : (answer?.text ?? ""))).length;
    this.spent[`${service}Requests`]++;
    this.spent[`${service}Bytes`] += bytes;
    return bytes;
  }

  /** The world takes one turn of the event loop after each timer, so what runs in that turn is this instance's work. */
  #runWhenFree(core) {
    const { clock } = this.#calls;
    clock.after(core.freeAtMs - clock.nowMs, () => {
      const { invocation, resume } = core.waiting.shift();
      this.#calls.awake = true;
      this.#runningSinceCpuMs = cpuMs();
      if (invocation.crashedAtMs === undefined) resume();
      setImmediate(() => {
        const usedMs = cpuMs() - this.#runningSinceCpuMs;
        this.#runningSinceCpuMs = undefined;
        this.spent.cpuMs += usedMs;
        core.freeAtMs = clock.nowMs + Math.round(usedMs);
        // While it computes, an instance sends nothing, and so gives no sign of life under a lease.
        for (const each of core.invocations) each.stall = { fromMs: clock.nowMs, untilMs: core.freeAtMs };
        if (core.waiting.length > 0) this.#runWhenFree(core);
      });
    });
  }
}
