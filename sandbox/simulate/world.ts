import { setImmediate as promisesSettled } from "node:timers/promises";
import { rootCertificates } from "node:tls";
import type { Cluster } from "../../shared/api/cluster.ts";
import type { NodeClass } from "../../shared/api/resources/node-class.ts";
import type { NodePool } from "../../shared/api/resources/node-pool.ts";
import type { Commitment } from "../../shared/commitments/commitment.ts";
import { applyCommitments, followAzure } from "../../shared/reconcile/operator/commitments.ts";
import { addCluster, setPaused, updateCluster } from "../../shared/reconcile/store/registry.ts";
import type { AzureOptions } from "../azure/types.ts";
import { simulatedAzure, type SimulatedAzure } from "./azure.ts";
import { azureClass } from "./builders.ts";
import { Calls } from "./calls.ts";
import { Clock, HOUR, MINUTE, SECOND } from "./clock.ts";
import { SimulatedCluster, type ClusterSettings, type Manifest } from "./cluster.ts";
import { Host } from "./host.ts";
import { bootMachines } from "./machines.ts";
import { Random } from "./random.ts";
import { runRelay } from "./relay.ts";
import { BlobStore, MessageQueue } from "./storage.ts";
import { storyOf, type Remark } from "./story.ts";

export const START_MS = Date.parse("2026-03-02T09:00:00Z");

/** More timers than this in one instant means that something is feeding itself. */
const MOST_STEPS_AT_ONCE = 1_000_000;

export interface ClusterOptions {
  name?: string;
  nodePools?: NodePool[];
  /** Default: one AzureNodeClass named `default`, which joins by kubeadm. */
  nodeClasses?: NodeClass[];
  objects?: Manifest[];
  /** By default every scope of Azure is allowed, and the first cluster is Azure's AKS cluster too. */
  settings?: ClusterSettings;
}

export interface WorldOptions extends ClusterOptions {
  seed?: number;
  azure?: Partial<AzureOptions>;
  startMs?: number;
}

/** The real triggers in a world of their own, in which time passes only during a `run`. */
export class World {
  readonly startMs: number;
  readonly clock: Clock;
  readonly calls: Calls;
  readonly blobs: BlobStore;
  readonly queue: MessageQueue;
  readonly clusters: SimulatedCluster[] = [];
  /** The first one. */
  readonly cluster: SimulatedCluster;
  readonly azure: SimulatedAzure;
  readonly host: Host;
  /** For a scenario's own draws. */
  readonly random: Random;
  /** When anything last changed in a cluster or in Azure, Events aside. */
  changedAtMs: number;
  private readonly seeds: Random;
  private readonly remarks: Remark[] = [];

  constructor({ seed = 1, azure = {}, startMs = START_MS, ...first }: WorldOptions) {
    this.changedAtMs = this.startMs = startMs;
    const clock = (this.clock = new Clock(startMs));
    const calls = (this.calls = new Calls(clock));
    const blobs = (this.blobs = new BlobStore(clock));
    const queue = (this.queue = new MessageQueue(clock));
    const { clusters } = this;
    this.seeds = new Random(seed);
    this.random = this.seeds.fork();
    this.azure = simulatedAzure({ clock, clusters, random: this.seeds.fork() }, azure);
    const clusterAt = (server: string) => clusters.find((cluster) => cluster.server === server)!;
    this.host = new Host({ clock, calls, blobs, queue, clusterAt, azure: this.azure, random: this.seeds.fork() });
    bootMachines(this.azure, clusters);
    calls.observe(({ name, sideEffect }) => sideEffect && name.startsWith("azure.") && this.noteChange());
    this.cluster = this.addCluster({ ...first, settings: { aksID: this.azure.aks[0]?.id, ...first.settings } });
  }

  get nowMs(): number {
    return this.clock.nowMs;
  }

  addCluster(options: ClusterOptions): SimulatedCluster {
    const { name = "main", nodePools = [], nodeClasses = [azureClass()], objects = [], settings } = options;
    const cluster = new SimulatedCluster(name, this.clock, this.seeds.fork());
    cluster.aksID = settings?.aksID;
    this.clusters.push(cluster);
    runRelay(cluster, this.host, this.calls);
    cluster.api.watch("*", (after, before) => (after ?? before)!.kind !== "Event" && this.noteChange());
    cluster.add(...nodeClasses, ...nodePools, ...objects);

    const { scopes } = this.azure;
    const { subscriptionID, resourceGroup, location, vnetSubnetID } = scopes[0]!;
    const entry = {
      name,
      uid: cluster.uid,
      server: cluster.server,
      ca: rootCertificates[0]!,
      access: { kind: "entra" as const },
      defaults: { subscriptionID, resourceGroup, location, vnetSubnetID },
      scopes: scopes.map((scope) => ({ subscriptionID: scope.subscriptionID, resourceGroup: scope.resourceGroup })),
      allowedIDs: scopes.map((scope) => `/subscriptions/${scope.subscriptionID}/resourceGroups/${scope.resourceGroup}`),
      ...settings,
    };
    this.operate(() => addCluster(this.blobs.asOperator(), entry));
    return cluster;
  }

  /** Edits a cluster's registry entry, as its operator would. */
  configure(settings: ClusterSettings, { name } = this.cluster): void {
    this.operate(() => updateCluster(this.blobs.asOperator(), name, (entry: Cluster) => ({ ...entry, ...settings })));
  }

  /** As `joinery cluster pause` and `resume` would. */
  setPaused(paused: boolean, { name } = this.cluster): void {
    this.operate(() => setPaused(this.blobs.asOperator(), name, paused, this.nowMs));
  }

  /** As `joinery commitments apply` would, with a file or with `--azure`. */
  applyCommitments(source: Commitment[] | "azure"): void {
    const blobs = this.blobs.asOperator();
    this.operate(() => (source === "azure" ? followAzure(blobs, this.nowMs) : applyCommitments(blobs, source)));
  }

  async runFor(ms: number): Promise<void> {
    await this.run(this.nowMs + ms, () => false);
  }

  /** Stops at the first moment when `done` holds, and gives the time that took. Throws if it never does. */
  async runUntil(done: () => unknown, withinMs = HOUR): Promise<number> {
    const startMs = this.nowMs;
    if (await this.run(startMs + withinMs, done)) return this.nowMs - startMs;
    throw new Error(`After ${withinMs / SECOND} s, still not ${done.toString()}\n${this.story(60)}`);
  }

  /** Runs until nothing has changed in any cluster or in Azure, Events aside, for `quietMs`. */
  async runUntilQuiet(quietMs = 10 * MINUTE, withinMs = 6 * HOUR): Promise<void> {
    const limitMs = this.nowMs + withinMs;
    this.noteChange();
    while (this.nowMs < this.changedAtMs + quietMs) {
      if (this.nowMs > limitMs) throw new Error(`Still not quiet after ${withinMs / SECOND} s.\n${this.story(60)}`);
      await this.runFor(this.changedAtMs + quietMs - this.nowMs);
    }
  }

  /** Adds a line to the story. */
  remark(text: string): void {
    this.remarks.push({ atMs: this.nowMs, afterCalls: this.calls.log.length, text });
  }

  /** What the app did and what went wrong, a line each, oldest first. */
  story(lastLines = Infinity): string {
    return storyOf(this.calls.log, this.host, this.remarks, this.startMs).slice(-lastLines).join("\n");
  }

  /** Drops the record of calls, invocations, logs and Events so far, which a long run would pile up. */
  forgetHistory(): void {
    const { calls, host, remarks, azure } = this;
    for (const list of [calls.log, host.invocations, host.logs, remarks, azure.calls()]) list.length = 0;
    for (const cluster of this.clusters) cluster.forgetHistory();
  }

  private noteChange(): void {
    this.changedAtMs = this.nowMs;
  }

  private operate(command: () => Promise<unknown>): void {
    this.clock.after(0, () => {
      this.calls.awake = true;
      command().catch((error: unknown) => (this.calls.halted ??= { error }));
    });
  }

  private async run(limitMs: number, done: () => unknown): Promise<boolean> {
    const { clock, calls } = this;
    for (let steps = 0; steps < MOST_STEPS_AT_ONCE; steps++) {
      // Product code waits only on ports, so one turn of the event loop takes it as far as it can go.
      while (calls.awake) {
        calls.awake = false;
        await promisesSettled();
      }
      if (calls.halted) throw calls.halted.error;
      if (done()) return true;
      const beforeMs = clock.nowMs;
      if (!clock.step(limitMs)) return Boolean(done());
      if (clock.nowMs > beforeMs) steps = 0;
    }
    throw new Error(`Time has stopped advancing.\n${this.story(60)}`);
  }
}

export const simulate = (options: WorldOptions = {}): World => new World(options);
