import type { Cluster } from "../api/cluster.ts";
import type { Lease, Node } from "../api/core/kubernetes.ts";
import type { NodeClaim } from "../api/resources/node-claim.ts";
import type { CommitmentList, FleetUsage } from "../commitments/stored.ts";
import type { Rivals } from "../lifecycle/rivals.ts";
import type { Effect } from "../model/effects.ts";
import type { Facts, Workloads } from "../model/facts.ts";
import { machineBehind } from "../model/kinds/kinds.ts";
import { keyOf } from "../model/ledger/ledger.ts";
import type { Seen } from "../report/spend/evidence.ts";
import type { Plan } from "../scheduling/types.ts";
import { perObject } from "../util/memo.ts";
import { messageOf } from "../util/text.ts";
import type { Kube, Ports } from "./ports.ts";
import type { Dropped } from "./store/documents.ts";
import type { JournalEntry } from "./store/journal.ts";

/** What woke a pass. */
export interface Wake {
  /** Someone is waiting for it, so slow upkeep is left to the timer's pass. */
  inline: boolean;
  /** The newest change to a pod that the relay had seen. */
  podsVersion?: string;
  /** The optional kinds of which the relay sees an object. */
  kinds?: string[];
}

/** One run over one cluster: what it has read, and what it has yet to report. */
export interface Pass {
  ports: Ports;
  cluster: Cluster;
  kube: Kube;
  wake: Wake;
  facts: Facts;
  /** Read on first use. */
  workloads(): Promise<Workloads>;
  /** The plan for this pass's pending pods, if it had any. */
  plan?: Plan;
  /** What the clusters last said that they run. Undefined without commitments, or if it could not be read. */
  fleetUsage?: { fleet: FleetUsage; etag: string };
  /** The list of commitments, if it is time to read Azure's. */
  dueCommitments?: { list: CommitmentList; etag: string };
  /** The ledger's blob. Undefined once a write of it has failed. */
  stored: { etag: string; checkedAtMs: number } | undefined;
  /** The entries that the ledger's blob holds and that could not be read. */
  dropped: Dropped[];
  startedAtMs: number;
  /** The list that took longest, to name when the pass overruns. */
  slowest: { kind: string; tookMs: number };
  /** Karpenter's Leases, and whether any other place is left to look in. */
  leases: { found: Lease[]; areAll: boolean };
  rivals: Rivals;
  /** Claims that are left out of the facts, since a rival may be launching them. */
  contested: NodeClaim[];
  /** Keys of the machines that events have named, and that have yet to be read. */
  hints: Set<string>;
  /** By `KIND/TARGET`: actions and reads that are not to be repeated in this pass, and whether each worked. */
  tried: Map<string, boolean>;
  /** Routine ones are the first to be left out when there are too many. */
  events: (Extract<Effect, { kind: "event" }> & { isRoutine?: boolean })[];
  notes: JournalEntry[];
  warnings: string[];
  /** Failures that make the pass a failure, though it goes on. */
  errors: unknown[];
  /** When it found the stored report still true. */
  confirmedReportAtMs?: number;
  /** The look-out for pods that have become unschedulable since the facts were read. */
  lookOut: "idle" | "looking" | "seen" | "ended";
  /** How many pods it has evicted. */
  evictions: number;
  /** What Azure has said of machines, for the meter. */
  seen: Seen;
  /** When the next pass is wanted. */
  wakeAtMs: number;
}

/** Another pass has taken over, or may have. This one ends, and a new one starts from fresh facts. */
export class Superseded extends Error {}

/** From this many Nodes, the pass leaves its slow reads and writes to `readAhead`. */
export const isVeryLarge = (nodes = 0): boolean => nodes >= 500;

export function update(pass: Pass, changes: Partial<Facts> = {}): Facts {
  const nowMs = pass.ports.nowMs();
  // What has been worked out from the facts is remembered for as long as they stay the same object.
  if (nowMs === pass.facts.nowMs && Object.keys(changes).length === 0) return pass.facts;
  const nodesByMachine = changes.nodes ? byMachine(changes.nodes, pass.cluster) : pass.facts.nodesByMachine;
  return (pass.facts = { ...pass.facts, ...changes, nodesByMachine, nowMs });
}

const machineKeys = perObject((cluster: Cluster) =>
  perObject((node: Node) => keyOf(machineBehind(node, cluster) ?? node.spec.providerID ?? "")),
);

export const byMachine = (nodes: Map<string, Node>, cluster: Cluster): Map<string, Node[]> =>
  Map.groupBy(
    [...nodes.values()].filter((node) => node.spec.providerID),
    machineKeys(cluster),
  );

export function wakeBy(pass: Pass, atMs: number): void {
  if (atMs < pass.wakeAtMs) pass.wakeAtMs = atMs;
}

/** For a failure that the pass can work around. */
export function warnAndContinue(pass: Pass, what: string, error: unknown): void {
  pass.warnings.push(`${what}: ${messageOf(error)}`);
  pass.ports.telemetry.log("warn", what, { cluster: pass.cluster.name, error: messageOf(error) });
}

/** The same, for a promise's `catch`. */
export const warning =
  (pass: Pass, what: string) =>
  (error: unknown): void =>
    warnAndContinue(pass, what, error);
