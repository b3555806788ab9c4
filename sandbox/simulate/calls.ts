import { KubeError } from "../../shared/reconcile/ports.ts";
import type { Clock } from "./clock.ts";

export type Trigger = "clusterEvents" | "vmEvents" | "tick" | "work";

/** One run of one function. */
export interface Invocation {
  id: number;
  trigger: Trigger;
  cluster?: string;
  startedAtMs: number;
  endedAtMs?: number;
  outcome?: "succeeded" | "failed" | "crashed";
  error?: unknown;
  /** While it is stalled, none of its calls starts or returns, and its leases are not renewed. */
  stall?: { fromMs: number; untilMs: number };
  /** When its instance died. */
  crashedAtMs?: number;
}

/** One call from an invocation to the world. */
export interface Call {
  /** Such as `azure.createVm`, `kube.patch.NodeClaim.status`, `kube.evict.Pod`, `blob.write` or `queue.send`. */
  name: string;
  /** An ARM path, an object's name, a blob's path or a message's cluster. */
  target: string;
  sideEffect: boolean;
  invocation: Invocation;
  /** For a call to Kubernetes, whose API server it went to. */
  cluster?: string;
  /** The object, patch, text or ARM request that was sent. */
  sent?: unknown;
  /** For a conditional read of a blob, the copy in hand. */
  known?: object;
}

/** `after` lets the call take effect first. An error after it is a lost reply. */
export type Fault = { when: "before" | "after" } & (
  { kind: "crash" } | { kind: "stall"; forMs: number } | { kind: "delay"; forMs: number } | Failure
);

/** A status of 0, the default, means that no answer came. */
export interface Failure {
  kind: "error";
  status?: number;
  retryAfterMs?: number;
  takesMs?: number;
}

export interface CallRecord extends Call {
  atMs: number;
  /** False when a fault kept the call from reaching the world. */
  happened: boolean;
  fault?: Fault;
}

/** A name, with all beneath it (`kube.patch` covers `kube.patch.Node`), or any test. */
export type CallMatch = string | ((call: Call) => boolean);

export const matches = (match: CallMatch, call: Call): boolean =>
  typeof match === "string" ? call.name === match || call.name.startsWith(`${match}.`) : match(call);

/** An answer that the real service would give too, as against a bug in the simulation. */
export class StorageError extends Error {}

/** Makes the app's work and its calls take time. Without one they take none. */
export interface Pace {
  /** Settles when the invocation may begin on its instance. */
  start(invocation: Invocation, instance: object): Promise<void>;
  call<T>(call: Call, make: () => Promise<T>): Promise<T>;
  sleep(invocation: Invocation, ms: number): Promise<void>;
  /** How far the code that is running has got beyond the clock. */
  aheadMs(): number;
}

const never = () => new Promise<never>(() => undefined);

/** The one point through which every port call goes. */
export class Calls {
  readonly log: CallRecord[] = [];
  /** Set when product code was started or resumed, and so has promises to work through. */
  awake = false;
  /** An error from the simulation or a check. Product code would swallow it, so the run throws it. */
  halted?: { error: unknown };
  /** The call that is taking effect at this instant, by which a watcher can tell the app's writes from others'. */
  performing?: CallRecord;
  onCrash: (invocation: Invocation) => void = () => undefined;
  pace?: Pace;
  readonly clock: Clock;
  private readonly interceptors = new Set<(call: Call) => Fault | undefined>();
  private readonly observers: ((call: CallRecord) => void)[] = [];

  constructor(clock: Clock) {
    this.clock = clock;
  }

  /** Is asked before each call, and the first fault given applies. Returns the way to remove it. */
  intercept(interceptor: (call: Call) => Fault | undefined): () => void {
    this.interceptors.add(interceptor);
    return () => this.interceptors.delete(interceptor);
  }

  /** Is told of each call just before it takes effect. What it throws ends the run. */
  observe(observer: (call: CallRecord) => void): void {
    this.observers.push(observer);
  }

  /** The calls that reached the world. */
  made(match: CallMatch): CallRecord[] {
    return this.log.filter((call) => call.happened && matches(match, call));
  }

  /** `fail` gives the failure in this port's form, by returning or throwing it. */
  make<T>(call: Call, perform: () => T | Promise<T>, fail: (failure: Failure) => T): Promise<T> {
    return this.pace?.call(call, () => this.makeNow(call, perform, fail)) ?? this.makeNow(call, perform, fail);
  }

  private async makeNow<T>(call: Call, perform: () => T | Promise<T>, fail: (failure: Failure) => T): Promise<T> {
    const { invocation } = call;
    if (invocation.stall || invocation.crashedAtMs !== undefined) await this.waitOutStall(invocation);
    const fault = this.guard(() => this.faultFor(call));
    if (fault?.when === "before") {
      if (fault.kind === "crash" || fault.kind === "error") this.record(call, false, fault);
      await this.applyFault(invocation, fault);
      if (fault.kind === "error") return fail(fault);
    }

    const reach = () =>
      this.guard(() => {
        const record = this.record(call, true, fault);
        for (const observer of this.observers) observer(record);
        this.performing = record;
        try {
          return perform();
        } finally {
          this.performing = undefined;
        }
      });
    if (fault?.when !== "after") return reach();
    const answer = new Promise<T>((resolve) => resolve(reach()));
    answer.catch(() => undefined);
    await this.applyFault(invocation, fault);
    return fault.kind === "error" ? fail(fault) : answer;
  }

  private guard<T>(run: () => T): T {
    try {
      return run();
    } catch (error) {
      if (!(error instanceof KubeError || error instanceof StorageError)) this.halted ??= { error };
      throw error;
    }
  }

  private faultFor(call: Call): Fault | undefined {
    for (const interceptor of this.interceptors) {
      const fault = interceptor(call);
      if (fault) return fault;
    }
    return undefined;
  }

  private record(call: Call, happened: boolean, fault?: Fault): CallRecord {
    const { name, target, sideEffect, invocation, cluster, sent } = call;
    const record = { name, target, sideEffect, invocation, cluster, sent, atMs: this.clock.nowMs, happened, fault };
    this.log.push(record);
    return record;
  }

  private async applyFault(invocation: Invocation, fault: Fault): Promise<void> {
    const { nowMs } = this.clock;
    if (fault.kind === "crash") this.onCrash(invocation);
    if (fault.kind === "stall") invocation.stall = { fromMs: nowMs, untilMs: nowMs + fault.forMs };
    const takesMs = fault.kind === "delay" ? fault.forMs : fault.kind === "error" ? fault.takesMs : 0;
    if (takesMs) await this.sleep(takesMs);
    await this.waitOutStall(invocation);
  }

  /** A crashed invocation's calls never settle: it could catch an error and go on. */
  private async waitOutStall(invocation: Invocation): Promise<void> {
    while (invocation.stall && invocation.stall.untilMs > this.clock.nowMs) {
      await this.sleep(invocation.stall.untilMs - this.clock.nowMs);
    }
    if (invocation.crashedAtMs !== undefined) await never();
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) =>
      this.clock.after(ms, () => {
        this.awake = true;
        resolve();
      }),
    );
  }
}
