import type { Played } from "../../sandbox/replay/play.ts";
import type { Pod } from "../../shared/api/core/kubernetes.ts";
import { listPrice, type MachineRecord, type PodRecord } from "../../sandbox/replay/records.ts";
import { DAY_S } from "../../shared/report/demand/rows.ts";
import { sentence } from "../../shared/report/words.ts";
import { sumOf } from "../../shared/util/figures.ts";
import { pricedCatalog } from "../plan/pools.ts";
import { invoiceByHour } from "./commitments.ts";
import type { PreparedDay } from "./day.ts";
import { lowerBounds } from "./lower-bound.ts";

export const PERIOD_S = 120;
/** Only a pod that has to wait for a machine takes longer. */
export const LONG_WAIT_S = 20;
/** The first pods fill an empty cluster, so their waits say nothing about a running one. */
export const COLD_START_S = 60;
/** Any machine has booted by then. */
const STUCK_S = 300;
const SPOT_NOTE = "Azure takes back no spot machine in a replay, so real ones would be interrupted more.";

/** Two minutes of the day. Prices, nodes and pods are means, and a wait counts when it begins. */
export interface Period {
  atS: number;
  pricePerHour: number;
  lowerBoundPerHour: number;
  nodes: number;
  pods: number;
  evictions: number;
  waitsOver20s: number;
}

/** What `joinery replay -o json` prints. Fields may be added, but never renamed or removed. */
export interface ReplayResult {
  manifests: string;
  demand: string;
  region: string;
  seed: number;
  lengthS: number;
  bill: number;
  /** With commitments: the part of the bill that they do not pay for, and the share of each that was used. */
  uncoveredBill?: number;
  commitments?: { name: string; usedShare: number }[];
  lowerBound: number;
  evictions: number;
  waits: { pods: number; over20s: number; medianS: number; p90S: number; p99S: number; longestS: number };
  neverRan: { workload: string; pods: number; reason: string }[];
  notes: string[];
  timeline: Period[];
  machines: MachineRecord[];
  pods: PodRecord[];
  /** The same day on the second set of manifests. */
  compared?: ReplayResult;
}

const rounded = (value: number) => Number(value.toFixed(4));

export async function resultOf(
  day: PreparedDay,
  played: Played,
  names: Pick<ReplayResult, "manifests" | "demand">,
): Promise<ReplayResult> {
  const { seed, lengthS = DAY_S } = day;
  const { machines, pods, refusals } = played;
  const waitOf = ({ createdS, boundS, endedS }: PodRecord) => (boundS ?? endedS ?? lengthS) - createdS;
  const later = pods.filter(({ createdS }) => createdS > COLD_START_S);
  const waits = later.map(waitOf).sort((a, b) => a - b);
  const percentile = (share: number) => rounded(waits[Math.ceil(share * waits.length) - 1] ?? 0);
  const late = later.filter((pod) => waitOf(pod) > LONG_WAIT_S);
  const timeline = await timelineOf(day, played, late, lengthS);
  const hasSpot = machines.some(({ capacityType }) => capacityType === "spot");
  const unbound = pods.filter((pod) => !pod.machine && (refusals.has(pod.workload) || waitOf(pod) > STUCK_S));

  return {
    ...names,
    region: day.catalog.location,
    seed,
    lengthS,
    bill: rounded(played.bill),
    ...invoiceOf(day, machines, lengthS),
    lowerBound: rounded(
      sumOf(timeline, ({ atS, lowerBoundPerHour }) => (lowerBoundPerHour * Math.min(PERIOD_S, lengthS - atS)) / 3600),
    ),
    evictions: pods.filter(({ evicted }) => evicted).length,
    waits: {
      pods: later.length,
      over20s: late.length,
      medianS: percentile(0.5),
      p90S: percentile(0.9),
      p99S: percentile(0.99),
      longestS: percentile(1),
    },
    neverRan: [...Map.groupBy(unbound, ({ workload }) => workload)].map(([workload, { length }]) => ({
      workload,
      pods: length,
      reason: sentence(refusals.get(workload) ?? "kube-scheduler found no node for it, and Joinery gave no reason"),
    })),
    notes: [...new Set([...day.notes, ...played.problems, ...(hasSpot ? [SPOT_NOTE] : [])])],
    timeline,
    machines,
    pods,
  };
}

function invoiceOf({ commitments, catalog }: PreparedDay, machines: MachineRecord[], lengthS: number) {
  if (!commitments) return {};
  const hours = invoiceByHour(machines, commitments, pricedCatalog(catalog, []), lengthS);
  return {
    uncoveredBill: rounded(sumOf(hours, ({ uncovered }) => uncovered)),
    commitments: commitments.map(({ name }) => ({
      name,
      usedShare: rounded(sumOf(hours, ({ used, lengthS }) => used.get(name)! * lengthS) / lengthS),
    })),
  };
}

async function timelineOf(
  day: PreparedDay,
  { machines, pods }: Played,
  late: PodRecord[],
  lengthS: number,
): Promise<Period[]> {
  const periods = Array.from({ length: Math.ceil(lengthS / PERIOD_S) }, (_, index) => ({
    atS: index * PERIOD_S,
    pricePerHour: 0,
    nodes: 0,
    running: new Map<string, number>(),
    evictions: 0,
    waitsOver20s: 0,
  }));
  const periodAt = (atS = lengthS) => periods[Math.floor(atS / PERIOD_S)] ?? periods.at(-1)!;
  /** Visits each period that a span touches, with the share of the period that it covers. */
  const spread = (fromS: number, toS: number, visit: (period: (typeof periods)[number], share: number) => void) => {
    for (const period of periods.slice(Math.floor(fromS / PERIOD_S), Math.ceil(toS / PERIOD_S))) {
      const endS = Math.min(period.atS + PERIOD_S, lengthS);
      visit(period, (Math.min(toS, endS) - Math.max(fromS, period.atS)) / (endS - period.atS));
    }
  };

  for (const { createdS, deletedS = lengthS, pricePerHour } of machines) {
    spread(createdS, deletedS, (period, share) => {
      period.nodes += share;
      period.pricePerHour += share * pricePerHour;
    });
  }
  for (const { workload, boundS, endedS, evicted } of pods) {
    if (evicted) periodAt(endedS).evictions++;
    if (boundS !== undefined)
      spread(boundS, endedS ?? lengthS, ({ running }, share) =>
        running.set(workload, (running.get(workload) ?? 0) + share),
      );
  }
  for (const { createdS } of late) periodAt(createdS).waitsOver20s++;

  const bounds = await boundsOn(
    day,
    periods.map(({ running }) => running),
  );
  return periods.map(({ atS, pricePerHour, nodes, running, ...counts }, index) => ({
    atS,
    pricePerHour: rounded(pricePerHour),
    lowerBoundPerHour: rounded(bounds[index]!),
    nodes: rounded(nodes),
    pods: rounded(sumOf([...running.values()], Number)),
    ...counts,
  }));
}

/** At list prices, as the bill is. Each period gives the mean number of each workload's running pods. */
function boundsOn({ templates, pools, daemonSets }: PreparedDay, periods: Map<string, number>[]): Promise<number[]> {
  const pods = [...templates].map(([name, { metadata, spec }]): Pod => ({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { ...metadata, name },
    spec,
  }));
  const storage = { claims: [], volumes: [], classes: [], csiNodes: [] };
  return lowerBounds(
    { pods, pools, daemonSets, storage },
    ({ type, offering }) => listPrice(type.size, offering.capacityType),
    periods.map(
      (running) =>
        ({ metadata }) =>
          running.get(metadata.name) ?? 0,
    ),
  );
}
