// What is true of the world, taken from the cluster and from Azure. No check reads the ledger or asks the product.
import type { AzureMachine } from "../../../sandbox/azure/types.ts";
import { HOUR, MINUTE, SECOND } from "../../../sandbox/simulate/clock.ts";
import { INSTALLATION } from "../../../sandbox/simulate/host.ts";
import { isReady } from "../../../sandbox/simulate/kube/conditions.ts";
import { conditionOf, isTrue } from "../../../shared/api/core/conditions.ts";
import type { Node, PersistentVolume, Pod } from "../../../shared/api/core/kubernetes.ts";
import { ANNOTATION, LABEL } from "../../../shared/api/names.ts";
import type { NodeClaim } from "../../../shared/api/resources/node-claim.ts";
import type { NodePool } from "../../../shared/api/resources/node-pool.ts";
import { sameId } from "../../../shared/api/resource-id.ts";
import { TAG } from "../../../shared/model/machines/machines.ts";
import { parseDuration } from "../../../shared/util/duration.ts";
import { cached } from "../../../shared/util/memo.ts";
import { isOperators } from "../../scenario/as-operator.ts";
import type { Stage } from "../stage.ts";

const AUDIT_MS = 10 * SECOND;
const REPAIR_AFTER_MS = 10 * MINUTE;
/** A node that has fallen silent with many others may be cut off and not dead. */
export const DEAD_AFTER_MS = HOUR;
/** A silent node's local volume may yet be saved. */
export const DATA_KEPT_MS = 24 * HOUR;
export const INITIALIZATION_TTL_MS = 30 * MINUTE;
export const SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict";

export interface ClaimHistory {
  /** As it was last seen. */
  claim: NodeClaim;
  bornAtMs: number;
  /** When its deletion first began. A restore does not take that back. */
  deletedAtMs?: number;
  goneAtMs?: number;
  /** When it first went, if the app has had no sight of it since. A restore can bring it back for only a moment. */
  unseenSinceMs?: number;
  wasReleased?: boolean;
}

export const isOurs = ({ tags }: { tags: Record<string, string> }) =>
  tags[TAG.installation] === INSTALLATION && tags[TAG.cluster] === "main";
export const isGoing = ({ metadata }: Pod | Node | NodeClaim) => metadata.deletionTimestamp !== undefined;
export const poolNameOf = (object: Node | NodeClaim) => object.metadata.labels?.[LABEL.nodePool] ?? "";
export const isDaemon = ({ metadata }: Pod) => metadata.ownerReferences?.[0]?.kind === "DaemonSet";
export const isProtected = ({ metadata: { annotations } }: Pod) =>
  annotations?.[ANNOTATION.doNotDisrupt] === "true" || annotations?.[SAFE_TO_EVICT] === "false";
export const registrationTtlMs = (pool: NodePool | undefined) =>
  parseDuration(pool?.metadata.annotations?.[ANNOTATION.registrationTtl] ?? "15m")!;

export function notReadySinceMs(node: Node): number {
  const ready = node.status?.conditions?.find(({ type }) => type === "Ready");
  return !ready || ready.status === "True" ? Infinity : Date.parse(ready.lastTransitionTime!);
}

/** The attempt that a claim names. */
export const stampOf = (claim: NodeClaim) => parseStamp(claim.metadata.annotations?.[ANNOTATION.attempt] ?? "null");

const stamps = new Map<string, { machineId: string; number: number } | null>();

function parseStamp(text: string) {
  if (stamps.size > 1000) stamps.clear();
  return cached(stamps, text, () => JSON.parse(text));
}

export class Witness {
  /** By UID. */
  readonly claims = new Map<string, ClaimHistory>();
  /** By Node name: a documented reason to take its pods by force. */
  readonly forceful = new Map<string, string>();
  /** The names of Nodes that somebody else has deleted, or that a restore lost. */
  readonly lostNodes = new Set<string>();
  /** The provider IDs of Nodes that AKS has drained for an upgrade. */
  readonly drainedByAks = new Set<string>();
  /** By Node name, the ID of the machine that started it. A pool has a second during an upgrade. */
  private readonly startedBy = new Map<string, string>();
  /** By Node UID. */
  readonly joinedAtMs = new Map<string, number>();
  readonly stage: Stage;
  private readonly audits: (() => void)[] = [];

  constructor(stage: Stage) {
    this.stage = stage;
    const { world, cluster } = stage;
    cluster.api.watch("NodeClaim", (after, before) => {
      const claim = (after ?? before)!;
      const history = this.claims.get(claim.metadata.uid!) ?? { claim, bornAtMs: world.nowMs };
      this.claims.set(claim.metadata.uid!, history);
      history.claim = claim;
      if (isGoing(claim)) history.deletedAtMs ??= world.nowMs;
      history.goneAtMs = after ? undefined : world.nowMs;
      history.unseenSinceMs ??= history.goneAtMs;
      history.wasReleased = !after && this.isApp();
    });
    world.calls.observe(({ name }) => {
      if (!/^kube\.(list|watch)\.NodeClaim/.test(name)) return;
      for (const history of this.claims.values()) if (history.goneAtMs === undefined) history.unseenSinceMs = undefined;
    });
    cluster.api.watch("Node", (after, before) => {
      if ((!after || isGoing(after)) && !this.isApp()) this.lostNodes.add((after ?? before)!.metadata.name);
      if (!before) this.joinedAtMs.set(after!.metadata.uid!, world.nowMs);
      if (before && !isReady(before)) this.noticeIllness(before);
    });
    world.azure.onMachine(({ change, machine }) => {
      if (change === "started") this.startedBy.set(machine.name, machine.id);
      if (change === "drain") this.drainedByAks.add(machine.providerID);
      world.remark(`(machine ${machine.name}: ${change})`);
      if (change === "evictionNotice") this.forceful.set(machine.name, "spot notice");
    });
    this.regularly(() => cluster.nodes().forEach((node) => this.noticeIllness(node)));
    const audit = () => {
      for (const check of this.audits) check();
      world.clock.after(AUDIT_MS, audit);
    };
    world.clock.after(AUDIT_MS, audit);
  }

  /** For what time alone can break. */
  regularly(check: () => void): void {
    this.audits.push(check);
  }

  /** Whether the change that a watcher is being told of is the app's doing. */
  isApp(): boolean {
    const { performing } = this.stage.world.calls;
    return performing !== undefined && !isOperators(performing);
  }

  /** By its ID, its provider ID or its Node's name. Deleted machines are not found. */
  machine(name: string | undefined): AzureMachine | undefined {
    const isIt = (machine: AzureMachine) =>
      machine.name === name || sameId(machine.id, name) || sameId(machine.providerID, name);
    return this.stage.world.azure.machines().find(isIt);
  }

  /** Deleted machines too. */
  machineBehind(nodeName: string): AzureMachine | undefined {
    const isIt = ({ id, name }: AzureMachine) => name === nodeName || id === this.startedBy.get(nodeName);
    return this.stage.world.azure.machinesEverMade().findLast(isIt);
  }

  nodeOf(machine: AzureMachine): Node | undefined {
    return this.stage.cluster.api.get("Node", machine.name);
  }

  /** The claim that names this machine as its own, or else the one that it was made for. */
  historyOf(machine: AzureMachine): ClaimHistory | undefined {
    const claim = this.stage.cluster.api.get("NodeClaim", machine.tags[TAG.claim] ?? "");
    const isNamed = claim && sameId(stampOf(claim)?.machineId, machine.id);
    return this.claims.get(isNamed ? claim.metadata.uid! : machine.tags[TAG.claimUid]!);
  }

  /** Whether a claim that nobody has ever deleted is registered with this machine. */
  isWanted(machine: AzureMachine): boolean {
    const history = this.historyOf(machine);
    if (!history || history.goneAtMs !== undefined || history.deletedAtMs !== undefined) return false;
    return isTrue(history.claim, "Registered") && sameId(history.claim.status?.providerID, machine.providerID);
  }

  /** Running pods that would be missed. */
  workOn(nodeName: string): Pod[] {
    const isWork = (pod: Pod) => pod.status?.phase === "Running" && !isGoing(pod) && !isDaemon(pod);
    return this.stage.cluster.api.podsOn(nodeName).filter(isWork);
  }

  localVolumesOn(nodeName: string): PersistentVolume[] {
    const hostOf = ({ spec }: PersistentVolume) =>
      spec.nodeAffinity?.required?.nodeSelectorTerms[0].matchExpressions?.[0].values?.[0];
    return this.stage.cluster.list("PersistentVolume").filter((each) => each.spec.local && hostOf(each) === nodeName);
  }

  /** Whether a working claim's end is no choice of the app's. */
  hasToGo(claim: NodeClaim): boolean {
    const { world, cluster, skewMs } = this.stage;
    const nodeName = claim.status?.nodeName ?? "";
    const node = cluster.api.get("Node", nodeName);
    if (node) this.noticeIllness(node);
    const expiresAtMs =
      Date.parse(claim.metadata.creationTimestamp!) + parseDuration(claim.spec.expireAfter ?? "Never")!;
    const isStatic = cluster.api.get("NodePool", poolNameOf(claim))?.spec.replicas !== undefined;
    return (
      this.machine(claim.status?.providerID)?.state !== "running" ||
      this.lostNodes.has(nodeName) ||
      this.forceful.has(nodeName) ||
      world.nowMs + skewMs >= expiresAtMs ||
      (isStatic && !conditionOf(claim, "DisruptionReason"))
    );
  }

  /** A node may be repaired once it has been silent for ten minutes, or for an hour if over a fifth of the nodes are. */
  noticeIllness(node: Node): void {
    const { world, cluster, skewMs } = this.stage;
    const silentMs = world.nowMs + skewMs + AUDIT_MS - notReadySinceMs(node);
    const holdsData = this.localVolumesOn(node.metadata.name).length > 0;
    if (!holdsData && !isReady(node) && this.machine(node.metadata.name)?.wasHealed)
      return void this.forceful.set(node.metadata.name, "repair");
    if (silentMs < (holdsData ? DATA_KEPT_MS : REPAIR_AFTER_MS)) return;
    const nodes = cluster.nodes();
    const ill = nodes.filter((each) => {
      if (each.metadata.name === node.metadata.name) return true;
      const machine = this.machine(each.metadata.name);
      const isSettled = machine?.state === "running" && this.isWanted(machine);
      return !isReady(each) && isSettled && isTrue(this.historyOf(machine)!.claim, "Initialized");
    });
    if (ill.length <= Math.max(1, nodes.length / 5) || silentMs >= DEAD_AFTER_MS)
      this.forceful.set(node.metadata.name, "repair");
  }
}
