import { machineEventsFrom } from "../../shared/azure/events.ts";
import type { Fields, Ports } from "../../shared/reconcile/ports.ts";
import { readCluster } from "../../shared/reconcile/store/registry.ts";
import { onClusterEvent, onMachineEvents, onTick, onWork } from "../../shared/reconcile/triggers.ts";
import { METRICS } from "../../shared/report/status/metric-names.ts";
import { compileSelector } from "../../shared/scheduling/devices/cel.ts";
import { RecentMap } from "../../shared/util/recent-map.ts";
import type { Azure } from "../azure/model.ts";
import { matches, type CallMatch, type Calls, type Failure, type Fault } from "./calls.ts";
import type { Invocation, Trigger } from "./calls.ts";
import { MINUTE, SECOND, type Clock } from "./clock.ts";
import type { SimulatedCluster } from "./cluster.ts";
import { blobsPort, cloudPort, kubePort, queuePort } from "./ports.ts";
import type { Random } from "./random.ts";
import type { BlobStore, MessageQueue, QueuedMessage } from "./storage.ts";

export const INSTALLATION = "simulated";

const EVENT_RETRIES_MS = [10 * SECOND, 30 * SECOND, MINUTE, 5 * MINUTE, 10 * MINUTE, 30 * MINUTE];
/** As in host.json. */
const QUEUE = { pollMs: 200, atOnce: 8, retryMs: 10 * SECOND, hiddenAfterCrashMs: 10 * MINUTE, maxDeliveries: 3 };
/** A timer's lease must lapse before another instance takes over. */
const TIMER_TAKEOVER_MS = MINUTE;

type Switches = Record<"relay" | "eventGrid" | "timer" | "queue", boolean>;

/** The call that a fault hits: the first that matches, after `skip` that do. */
type Moment = ({ before: CallMatch } | { after: CallMatch }) & { skip?: number };

interface LogLine {
  atMs: number;
  level: "info" | "warn" | "error";
  message: string;
  fields?: Fields;
}

interface Surroundings {
  clock: Clock;
  random: Random;
  calls: Calls;
  blobs: BlobStore;
  queue: MessageQueue;
  azure: Azure;
  clusterAt(server: string): SimulatedCluster;
}

/** Each trigger runs on an instance of its own, whose memory is lost when it dies. */
interface Instance {
  cache: Map<string, unknown>;
  running: Map<Invocation, () => void>;
}

/** The Functions host, with the timer, the queue listener and Event Grid's delivery. */
export class Host {
  /** What is off loses its triggers; but messages stay in the queue until they expire. */
  readonly switches: Switches = { relay: true, eventGrid: true, timer: true, queue: true };
  /** How far each instance's clock is ahead. */
  readonly skewMs: Record<Trigger, number> = { clusterEvents: 0, vmEvents: 0, tick: 0, work: 0 };
  installation = INSTALLATION;
  readonly invocations: Invocation[] = [];
  readonly logs: LogLine[] = [];
  /** Counters are summed; anything else keeps its last value. */
  readonly metrics = new Map<string, number>();
  private readonly world: Surroundings;
  private readonly instances = new Map<Trigger, Instance>();
  private crashes = 0;
  private invoked = 0;

  constructor(world: Surroundings) {
    this.world = world;
    const { clock, calls, queue, azure } = world;
    calls.onCrash = (invocation) => this.crash(invocation.trigger);
    azure.onEvent((event) => clock.after(0, () => this.deliverEvent(event)));
    queue.onVisible = clock.coalesce(QUEUE.pollMs, () => {
      if (!this.switches.queue) return clock.after(10 * SECOND, queue.onVisible);
      // One instance, where Azure would add more as the queue grows.
      const free = QUEUE.atOnce - (this.instances.get("work")?.running.size ?? 0);
      for (const message of queue.receive(free)) this.deliverMessage(message);
    });
    this.awaitTick();
  }

  crashOnce(moment: Moment): void {
    this.once(moment, { kind: "crash" });
  }

  /** Freezes the invocation, while time and other invocations go on. */
  stallOnce(moment: Moment, forMs: number): void {
    this.once(moment, { kind: "stall", forMs });
  }

  /** With `after`, the call takes effect and its reply is lost. */
  failOnce(moment: Moment, failure: Omit<Failure, "kind"> = {}): void {
    this.once(moment, { kind: "error", ...failure });
  }

  /** Fails every call that matches, for a time. */
  failFor(forMs: number, match: CallMatch, failure: Omit<Failure, "kind"> = {}): void {
    const fault = { when: "before", kind: "error", ...failure } as const;
    this.world.clock.after(
      forMs,
      this.world.calls.intercept((call) => (matches(match, call) ? fault : undefined)),
    );
  }

  /** Kills every instance, as a deployment does. */
  restart(): void {
    for (const trigger of [...this.instances.keys()]) this.kill(trigger);
  }

  crashCount(): number {
    return this.crashes;
  }

  isBusy(): boolean {
    return [...this.instances.values()].some(({ running }) => running.size > 0);
  }

  /** The relay's call. `answer` gets nothing when the call failed. */
  deliverHint(
    name: string,
    hint: Parameters<typeof onClusterEvent>[2],
    answer: (reply?: { callAgainInMs?: number }) => void,
  ) {
    let reply: { callAgainInMs?: number } | undefined;
    const handle = async (ports: Ports) => {
      const cluster = await readCluster(ports.blobs, name, ports.cache);
      if (cluster) reply = await onClusterEvent(ports, cluster, hint);
    };
    this.invoke("clusterEvents", name, handle, () => answer(reply));
  }

  /** Any other HTTP call. In Azure too, these share their instances with the relay's calls. */
  deliverRequest(handle: (ports: Ports) => Promise<unknown>, ended: (invocation: Invocation) => void): void {
    this.invoke("clusterEvents", undefined, handle, ended);
  }

  deliverEvent(event: unknown, tries = 0): void {
    if (!this.switches.eventGrid) return;
    const retryMs = EVENT_RETRIES_MS[tries];
    const handle = (ports: Ports) => onMachineEvents(ports, machineEventsFrom(event));
    this.invoke("vmEvents", undefined, handle, ({ outcome }) => {
      if (outcome !== "succeeded" && retryMs)
        this.world.clock.after(retryMs, () => this.deliverEvent(event, tries + 1));
    });
  }

  private deliverMessage(message: QueuedMessage): void {
    const handle = (ports: Ports) => onWork(ports, message.body);
    this.invoke("work", message.body.cluster, handle, ({ outcome }) => {
      this.world.queue.onVisible();
      if (outcome === "succeeded" || message.deliveries >= QUEUE.maxDeliveries) return;
      this.world.queue.show(message, outcome === "crashed" ? QUEUE.hiddenAfterCrashMs : QUEUE.retryMs);
    });
  }

  /** Ticks never overlap: those that fall during a run are lost. */
  private awaitTick(notWithinMs = 0): void {
    const { clock } = this.world;
    clock.after(notWithinMs + MINUTE - (clock.nowMs % MINUTE), () => {
      if (!this.switches.timer) return this.awaitTick();
      const next = ({ outcome }: Invocation) => this.awaitTick(outcome === "crashed" ? TIMER_TAKEOVER_MS : 0);
      this.invoke("tick", undefined, onTick, next);
    });
  }

  private once(moment: Moment, fault: Failure | { kind: "crash" } | { kind: "stall"; forMs: number }): void {
    const [when, match] =
      "before" in moment ? (["before", moment.before] as const) : (["after", moment.after] as const);
    let skip = moment.skip ?? 0;
    const remove = this.world.calls.intercept((call): Fault | undefined => {
      if (!matches(match, call) || skip-- > 0) return undefined;
      remove();
      return { ...fault, when };
    });
  }

  private crash(trigger: Trigger): void {
    this.crashes++;
    this.kill(trigger);
  }

  private kill(trigger: Trigger): void {
    const instance = this.instances.get(trigger);
    this.instances.delete(trigger);
    for (const [invocation, end] of instance?.running ?? []) {
      invocation.crashedAtMs = this.world.clock.nowMs;
      invocation.outcome = "crashed";
      end();
    }
  }

  private invoke(
    trigger: Trigger,
    cluster: string | undefined,
    handle: (ports: Ports) => Promise<unknown>,
    ended: (invocation: Invocation) => void,
  ): void {
    const { clock, calls } = this.world;
    const instance: Instance = this.instances.get(trigger) ?? {
      cache: new RecentMap(() => clock.nowMs),
      running: new Map(),
    };
    const invocation: Invocation = { id: ++this.invoked, trigger, cluster, startedAtMs: clock.nowMs };
    const end = () => {
      instance.running.delete(invocation);
      invocation.endedAtMs = clock.nowMs;
      ended(invocation);
    };
    const finish = (result: Pick<Invocation, "outcome" | "error">) => {
      if (invocation.outcome) return;
      Object.assign(invocation, result);
      end();
    };
    this.instances.set(trigger, instance);
    this.invocations.push(invocation);
    instance.running.set(invocation, end);
    calls.awake = true;
    const run = () => handle(this.portsFor(invocation, instance));
    (calls.pace?.start(invocation, instance).then(run) ?? run()).then(
      () => finish({ outcome: "succeeded" }),
      (error: unknown) => finish({ outcome: "failed", error }),
    );
  }

  private portsFor(invocation: Invocation, { cache }: Instance): Ports {
    const { world, logs, metrics } = this;
    const caller = { calls: world.calls, invocation };
    const nowMs = () => world.clock.nowMs + this.skewMs[invocation.trigger] + (world.calls.pace?.aheadMs() ?? 0);
    const blobs = blobsPort(caller, world.blobs);
    const isAlive = () => invocation.outcome !== "crashed";
    return {
      installation: this.installation,
      kube: ({ server }) => Promise.resolve(kubePort(caller, world.clusterAt(server))),
      cloud: cloudPort(caller, world.azure, blobs, nowMs),
      blobs,
      queue: queuePort(caller, world.queue),
      telemetry: {
        log(level, message, fields) {
          if (isAlive()) logs.push({ atMs: world.clock.nowMs, level, message, fields });
        },
        metric(name, value) {
          if (isAlive()) metrics.set(name, value + (METRICS[name][0] === "counter" ? (metrics.get(name) ?? 0) : 0));
        },
      },
      nowMs,
      sleep: (ms) => world.calls.pace?.sleep(invocation, ms) ?? world.calls.sleep(ms),
      giveWay: () => Promise.resolve(),
      // Loading a module takes real time, which the virtual clock would not wait for.
      selectorCompiler: () => Promise.resolve(compileSelector),
      randomText: (length) => world.random.text(length),
      cache,
    };
  }
}
