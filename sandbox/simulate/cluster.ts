import type { Cluster } from "../../shared/api/cluster.ts";
import { refOf, type Kind, type Kinds } from "../../shared/api/kinds.ts";
import type { Deployment, Event, Node, Pod } from "../../shared/api/core/kubernetes.ts";
import type { NodeClaim } from "../../shared/api/resources/node-claim.ts";
import { manifest } from "./builders.ts";
import { SECOND, type Clock } from "./clock.ts";
import type { AnyObject } from "./kube/admission.ts";
import { Budgets } from "./kube/budgets.ts";
import { runCleaners } from "./kube/cleaners.ts";
import { isReady } from "./kube/conditions.ts";
import { GpuDriver, runClaimController } from "./kube/devices.ts";
import { Jobs, type Job } from "./kube/jobs.ts";
import { Kubelets } from "./kube/kubelets.ts";
import { Scheduler } from "./kube/scheduler/scheduler.ts";
import { ApiServer, type Stored } from "./kube/server.ts";
import { runAttacher } from "./kube/volumes.ts";
import { Deployments, runDaemonSets } from "./kube/workloads.ts";
import type { Random } from "./random.ts";

export type Manifest = Stored | Job;

export interface Backup {
  objects: AnyObject[];
  deployments: Deployment[];
}

/** What an operator may set in a cluster's registry entry. */
export type ClusterSettings = Partial<Omit<Cluster, "name" | "server">>;

const withPhase = (pod: Pod) => ({ ...pod, phase: pod.status?.phase, nodeName: pod.spec.nodeName });

/** A Kubernetes cluster in memory, with the verbs that its users have. */
export class SimulatedCluster {
  readonly name: string;
  readonly server: string;
  readonly api: ApiServer;
  readonly deployments: Deployments;
  readonly jobs: Jobs;
  readonly budgets: Budgets;
  readonly kubelets: Kubelets;
  readonly gpuDriver: GpuDriver;
  readonly timing = { joinMs: 5 * SECOND, readyMs: 5 * SECOND, podStartMs: SECOND, detachMs: 10 * SECOND };
  /** The managed cluster whose agent pools join this one. */
  aksID?: string;
  /** Changes what a kubelet registers, to play an image that is not as the catalog predicts. */
  alterNode: (node: Node) => Node = (node) => node;
  private readonly everRaised: Event[] = [];
  private readonly everClaimed = new Map<string, NodeClaim>();

  constructor(name: string, clock: Clock, random: Random) {
    this.name = name;
    this.server = `https://${name}.cluster.invalid:6443`;
    const api = (this.api = new ApiServer(clock, random));
    this.deployments = new Deployments(api, clock);
    this.jobs = new Jobs(api, clock);
    this.budgets = new Budgets(api, clock, this.deployments);
    this.kubelets = new Kubelets(api, clock, this.timing);
    new Scheduler(api, clock, random.fork());
    runDaemonSets(api, clock);
    runAttacher(api, clock, this.timing);
    runCleaners(api, clock);
    runClaimController(api, clock);
    this.gpuDriver = new GpuDriver(api, clock);
    api.watch("Event", (event) => event && this.everRaised.push(event));
    api.watch("NodeClaim", (claim) => claim && this.everClaimed.set(claim.metadata.uid!, claim));
    this.addNamespaces();
  }

  get uid(): string {
    return this.get("Namespace", "kube-system").metadata.uid!;
  }

  add(...manifests: Manifest[]): void {
    for (const each of manifests) {
      if (each.kind === "Deployment") this.deployments.apply(each);
      else if (each.kind === "Job") this.jobs.add(each);
      else this.api.create(each);
    }
  }

  /** A merge patch, as `kubectl patch --type merge` sends. */
  patch(object: Stored, patch: object): void {
    this.api.patch(refOf(object), patch);
  }

  delete(...objects: Stored[]): void {
    for (const object of objects) this.api.delete(refOf(object));
  }

  /** Deletes without waiting for anyone, as a user does who strips the finalizers. */
  forceDelete(object: Stored): void {
    this.api.amend(object, { metadata: { finalizers: null } });
    this.api.delete(refOf(object), 0);
  }

  scale(name: string, replicas: number): void {
    const deployment = this.deployments.all().find(({ metadata }) => metadata.name === name);
    if (!deployment) throw new Error(`Cluster ${this.name} has no Deployment ${name}.`);
    this.deployments.apply({ ...deployment, spec: { ...deployment.spec, replicas } });
  }

  get<K extends Kind>(kind: K, name: string, namespace?: string): Kinds[K] {
    const object = this.api.get(kind, name, namespace);
    if (!object) throw new Error(`Cluster ${this.name} has no ${kind} ${name}.`);
    return object;
  }

  list<K extends Kind>(kind: K): Kinds[K][] {
    return this.api.list(kind);
  }

  pod(name: string, namespace?: string) {
    return withPhase(this.get("Pod", name, namespace));
  }

  /** All pods, or those of one workload. */
  pods(app?: string) {
    return this.api.list("Pod", { labelSelector: app && `app=${app}` }).map(withPhase);
  }

  /** How many pods run and are not being stopped. */
  running(app?: string): number {
    const pods = this.api.list("Pod", { labelSelector: app && `app=${app}` });
    return pods.filter((pod) => pod.status?.phase === "Running" && !pod.metadata.deletionTimestamp).length;
  }

  /** How many pods are Ready and not being stopped. */
  ready(app?: string): number {
    const pods = this.api.list("Pod", { labelSelector: app && `app=${app}` });
    return pods.filter((pod) => isReady(pod) && !pod.metadata.deletionTimestamp).length;
  }

  nodes(): Node[] {
    return this.list("Node");
  }

  claims(): NodeClaim[] {
    return this.list("NodeClaim");
  }

  /** Oldest first, each as it was last seen. */
  claimsEverMade(): NodeClaim[] {
    return [...this.everClaimed.values()];
  }

  /** Every Event ever raised, expired ones too, or those with one reason. */
  events(reason?: string): Event[] {
    return this.everRaised.filter((event) => !reason || event.reason === reason);
  }

  forgetHistory(): void {
    this.everRaised.length = 0;
    this.everClaimed.clear();
  }

  backup(): Backup {
    return { objects: this.api.backup(), deployments: this.deployments.all() };
  }

  /** Machines newer than the backup go on running. With `nodesReturn`, their kubelets register again. */
  restore(backup: Backup, { nodesReturn = true } = {}): void {
    for (const { metadata } of this.deployments.all()) this.scale(metadata.name, 0);
    this.api.restore(backup.objects);
    this.add(...backup.deployments);
    this.kubelets.reconnect(nodesReturn);
  }

  /** An empty cluster with a new identity, at the same address. */
  rebuild(): void {
    this.restore({ objects: [], deployments: [] }, { nodesReturn: false });
    this.addNamespaces();
  }

  private addNamespaces(): void {
    for (const name of ["default", "kube-system"]) {
      this.add(manifest("Namespace", name, {}, { labels: { "kubernetes.io/metadata.name": name } }));
    }
  }
}
