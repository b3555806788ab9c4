// What the `status` function answers, and `-o json` prints. Fields may be added, and none taken away.
import type { Note } from "../model/effects.ts";
import type { RunnerUp } from "../model/machines/quotes.ts";
import type { Amounts, NodeRow, PendingState, Report, Sample } from "./status/stored.ts";

export type Decision = Note & { atMs: number };

export interface RegionQuota {
  region: string;
  /** In vCPUs: the regional and spot totals, and each family in use. */
  buckets: { name: string; used: number; limit: number }[];
  problem?: string;
}

export interface ClusterStatus extends Partial<Omit<Report, "regions">> {
  name: string;
  mode?: "manage" | "observe";
  /** Set while disruption is paused. */
  pausedAt?: string;
  /** `waiting` has had no pass yet, and `stale` none of late. */
  health: "ok" | "waiting" | "stale" | "failing";
  problem?: string;
  lastPassAtMs?: number;
  /** When a pass last found the cluster as it is shown here. */
  reportedAtMs?: number;
  /** The stalls that have lasted too long. */
  alerts?: { alert: string; detail: string }[];
  quota: RegionQuota[];
  /** These two come only when one cluster is asked for. So does `nodes`, unless it is asked for too. */
  history?: Sample[];
  journal?: Decision[];
}

export interface Fleet {
  installation: string;
  atMs: number;
  clusters: ClusterStatus[];
}

export interface Journal {
  cluster: string;
  /** Newest first. */
  entries: Decision[];
  /** Send it as `before` to read on. Left out at the journal's start. */
  older?: string;
}

export interface PendingPods {
  cluster: string;
  count: number;
  /** The first hundred, as `NAMESPACE/NAME`. */
  pods: string[];
}

export const SUBJECTS = ["pod", "node", "nodeclaim"] as const;
export type Subject = (typeof SUBJECTS)[number];

export interface PoolOutcome {
  pool: string;
  canLaunch: boolean;
  reason: string;
}

/** Why a node was made, and why in this size. */
export interface Origin {
  purpose: string;
  choice?: string;
  runnersUp: RunnerUp[];
}

/** What the cluster itself shows of one object. */
export interface Finding {
  state: PendingState | NodeRow["state"] | "bound" | "finished" | "gone";
  summary: string;
  requests?: Amounts;
  /** kube-scheduler's own words. */
  scheduler?: string;
  pools?: PoolOutcome[];
  node?: NodeRow;
  origin?: Origin;
  /** Why the node is, or is not, being removed. */
  removal?: string[];
  /** The same in one word, which docs/disruption.md lists. */
  removalReason?: string;
}

export interface Explanation extends Finding {
  cluster: string;
  kind: Subject;
  name: string;
  atMs: number;
  journal: Decision[];
}

export interface Check {
  /** Left out for a check of the app itself. */
  cluster?: string;
  check: string;
  /** `skipped` could not be tried, or has nothing to go on yet. */
  result: "ok" | "warning" | "failed" | "skipped";
  message: string;
  cure?: string;
}

export interface Diagnosis {
  healthy: boolean;
  checks: Check[];
}

/** Amounts are dollars at list prices, and `net` is after commitments and overlays. */
export interface SpendRow {
  name: string;
  /** What its pods asked for. */
  dollars: number;
  net: number;
  /** Of a pool or a cluster: its part of the whole `idle`. */
  idle?: number;
}

/** The rows and `idle` add up to `total`. */
export interface Spend {
  by: string;
  fromMs: number;
  toMs: number;
  clusters: string[];
  total: number;
  idle: number;
  net: { total: number; idle: number };
  /** Dearest first. */
  rows: SpendRow[];
  /** The part of `idle` that each buffer kept free. */
  buffers: SpendRow[];
  /** Over time. `dollars` holds the first few rows' amounts, in their order. */
  series: { fromMs: number; toMs: number; total: number; idle: number; dollars: number[] }[];
  notes: string[];
}

/** What lifting one obstacle would save. Two may concern the same nodes, so they do not add up. */
export interface Saving {
  cluster?: string;
  kind: "budget" | "doNotDisrupt" | "poolSettings" | "poolRequirements" | "spotTolerations" | "unusedCommitment";
  dollarsPerMonth: number;
  nodes: number;
  /** It completes "$212 a month: ...". */
  obstacle: string;
}

export interface Savings {
  /** Dearest first. */
  savings: Saving[];
  notes: string[];
}
