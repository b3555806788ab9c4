// Timing pods and passes in a simulated world whose clock is charged with the app's work.
import { MINUTE, SECOND } from "../../../sandbox/simulate/clock.ts";
import { isUnschedulable } from "../../../sandbox/simulate/kube/conditions.ts";
import { explain } from "../../../shared/reconcile/operator/explain.ts";
import { isProbeVm, PROBE_POOL, probePod } from "./large-cluster.ts";
import { largeWorld } from "./large-world.ts";
import { cpuMs, RealPace } from "./real-pace.ts";

export class OutOfTime extends Error {}

export class TimedWorld {
  /** When each probe was marked unschedulable, and when each of their VMs was asked for. */
  #markedAtMs = new Map();
  #putAtMs = [];
  #probes = 0;
  cpuLimitMs = Infinity;

  static async of(options) {
    return new TimedWorld(await largeWorld(options));
  }

  constructor(world) {
    this.world = world;
    this.cluster = world.cluster;
    this.cluster.add(...PROBE_POOL);
    this.cluster.api.watch("Pod", (pod) => {
      const name = pod?.metadata.name;
      if (name?.startsWith("probe-") && isUnschedulable(pod) && !this.#markedAtMs.has(name))
        this.#markedAtMs.set(name, world.nowMs);
    });
    world.calls.observe(({ name, target }) => {
      if (name === "azure.createVm" && isProbeVm(target)) this.#putAtMs.push(world.nowMs);
    });
  }

  /** From here on the app's work takes time. */
  start() {
    this.pace = this.world.calls.pace = new RealPace(this.world.calls);
  }

  /** Looks every `everyMs`, and gives the time that it took. */
  async until(what, isDone, { everyMs = SECOND, withinMs = 30 * MINUTE } = {}) {
    const { world } = this;
    const startMs = world.nowMs;
    while (!(await isDone())) {
      const when = `${Math.round((world.nowMs - startMs) / SECOND)} s`;
      if (world.nowMs > startMs + withinMs) throw new OutOfTime(`not true after ${when} that ${what}`);
      if (cpuMs() > this.cpuLimitMs) throw new OutOfTime(`out of CPU time after ${when} of waiting until ${what}`);
      await world.runFor(everyMs);
      const failed = world.host.invocations.find(({ outcome }) => outcome === "failed");
      if (failed) console.error(`  An invocation failed: ${failed.error}`);
      world.host.invocations.splice(0, Infinity, ...world.host.invocations.filter(({ outcome }) => !outcome));
      world.calls.log.length = world.host.logs.length = 0;
    }
    return world.nowMs - startMs;
  }

  /** Until nothing has run or changed for a while, away from the timer. */
  async calm(forMs = 5 * SECOND) {
    const { world } = this;
    const isCalm = () => !world.host.isBusy() && world.nowMs > world.changedAtMs + forMs;
    await this.until("the app is idle", () => isCalm() && (world.nowMs + 10 * SECOND) % MINUTE > 12 * SECOND);
  }

  /** What the next tick costs. */
  async tick() {
    const { world, pace } = this;
    await this.calm();
    await world.runFor(MINUTE - (world.nowMs % MINUTE) - 1);
    const before = { ...pace.spent };
    await world.runFor(SECOND);
    await this.until("the tick's pass ends", () => !world.host.isBusy());
    return Object.fromEntries(Object.entries(pace.spent).map(([name, total]) => [name, total - before[name]]));
  }

  /** Makes a pod every so often while `goOn` holds, and gives each one's wait for a PUT. */
  async probeWhile(what, goOn, everyMs = 7 * SECOND) {
    const first = this.#probes;
    const probe = async () => {
      if (!(await goOn(this.#probes - first))) return true;
      this.cluster.add(probePod(`probe-${++this.#probes}`));
      return false;
    };
    await this.until(what, probe, { everyMs });
    await this.until("their VMs are asked for", () => this.#putAtMs.length >= this.#probes, { everyMs: 100 });
    const waits = [...this.#markedAtMs.values()].map((atMs, index) => Math.round(this.#putAtMs[index] - atMs));
    if (waits.length !== this.#putAtMs.length) throw new Error("The probes did not get one VM each.");
    return waits.slice(first);
  }

  async probe() {
    return (await this.probeWhile("there is a probe", (made) => made === 0, 100))[0];
  }

  get lastPutAtMs() {
    return this.#putAtMs.at(-1);
  }

  async explain(claimName) {
    let answer, invocation;
    const ask = async (ports) => (answer = await explain(ports, undefined, "nodeclaim", claimName));
    this.world.host.deliverRequest(ask, (ended) => (invocation = ended));
    await this.world.runUntil(() => invocation);
    if (invocation.error) throw invocation.error;
    return answer;
  }
}
