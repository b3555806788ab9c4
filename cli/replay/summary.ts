// A result in words, the same in the terminal and on the chart's page.
import { counted, dollars, figure, someOf } from "../../shared/report/words.ts";
import { sumOf } from "../../shared/util/figures.ts";
import { LONG_WAIT_S, type ReplayResult } from "./result.ts";

const MOST_REASONS = 10;

const money = (amount: number) => dollars(amount, 2);
const seconds = (amount: number) => `${figure(amount)} s`;

/** Each is rounded as it is shown, so that a difference is that of the figures beside it. */
const FIGURES: [name: string, valueOf: (result: ReplayResult) => number, format: (value: number) => string][] = [
  ["Bill", ({ bill }) => Number(bill.toFixed(2)), money],
  ["Lower bound", ({ lowerBound }) => Number(lowerBound.toFixed(2)), money],
  [
    "Bill over the bound",
    ({ bill, lowerBound }) => Math.round(1000 * (bill / lowerBound - 1)) / 10,
    (share) => `${share.toFixed(1)}%`,
  ],
  ["Evictions", ({ evictions }) => evictions, figure],
  ["Machines launched", ({ machines }) => machines.length, figure],
  ["Most nodes at once", ({ timeline }) => Math.round(Math.max(...timeline.map(({ nodes }) => nodes))), figure],
  ["Pods made after 00:01", ({ waits }) => waits.pods, figure],
  [`Of those, waited over ${LONG_WAIT_S} s`, ({ waits }) => waits.over20s, figure],
  ["Median wait", ({ waits }) => Math.round(waits.medianS), seconds],
  ["90th percentile", ({ waits }) => Math.round(waits.p90S), seconds],
  ["99th percentile", ({ waits }) => Math.round(waits.p99S), seconds],
  ["Longest wait", ({ waits }) => Math.round(waits.longestS), seconds],
  ["Pods that never ran", ({ neverRan }) => sumOf(neverRan, ({ pods }) => pods), figure],
];

const UNCOVERED: (typeof FIGURES)[number] = [
  "Not covered by commitments",
  ({ uncoveredBill = NaN }) => Number(uncoveredBill.toFixed(2)),
  money,
];

export const sidesOf = (result: ReplayResult): ReplayResult[] =>
  result.compared ? [result, result.compared] : [result];

export const sideName = (index: number): string => "AB"[index]!;

export function summaryOf(result: ReplayResult) {
  const { demand, region, seed, lengthS, compared } = result;
  const sides = sidesOf(result);
  const span =
    lengthS < 3600 ? counted(Math.round(lengthS / 60), "minute") : counted(Math.round(lengthS / 3600), "hour");
  const figures = result.uncoveredBill === undefined ? FIGURES : FIGURES.toSpliced(1, 0, UNCOVERED);
  const rows = figures.map(([name, valueOf, format]) => {
    const values = sides.map(valueOf);
    const shown = (value: number) => (Number.isFinite(value) ? format(value) : "none");
    if (!compared) return [name, ...values.map(shown)];
    const change = values[1]! - values[0]!;
    const size = format(Math.abs(change));
    return [
      name,
      ...values.map(shown),
      /[1-9]/.test(size) ? `${change > 0 ? "+" : "-"}${size.replace("%", " points")}` : "",
    ];
  });
  /** What holds for both sides is said once. */
  const said = (linesOf: (side: ReplayResult) => string[]) => {
    const lines = sides.map(linesOf);
    const label = (line: string, index: number) =>
      lines.every((each) => each.includes(line)) ? line : `${sideName(index)}: ${line}`;
    return [...new Set(lines.flatMap((each, index) => each.map((line) => label(line, index))))];
  };
  return {
    title: `${span} of ${demand}, in ${region}, with seed ${seed}`,
    legend: compared ? sides.map(({ manifests }, index) => `${sideName(index)}: ${manifests}`) : [],
    head: compared ? ["", "A", "B", "B less A"] : ["", ""],
    rows,
    neverRan: said(reasonsOf),
    notes: said(({ notes, commitments = [] }) => [
      ...commitments.map(({ name, usedShare }) => `Commitment ${name} was ${figure(100 * usedShare, 1)}% used.`),
      ...notes,
    ]),
  };
}

function reasonsOf({ neverRan }: ReplayResult): string[] {
  const lines = [...Map.groupBy(neverRan, ({ reason }) => reason)].map(
    ([reason, groups]) =>
      `${counted(
        sumOf(groups, ({ pods }) => pods),
        "pod",
      )} of ${someOf(groups.map(({ workload }) => workload))}: ${reason}`,
  );
  return lines.length <= MOST_REASONS ? lines : [...lines.slice(0, MOST_REASONS), "-o json has the other reasons."];
}
