// Demand as it is stored: pages that each start with a whole census, and go on with its changes.
import * as z from "zod";
import { cached } from "../../util/memo.ts";
import { SECOND } from "../../util/time.ts";
import { parseKey, type Census, type WorkloadKey } from "./census.ts";
import { DAY_S, type DemandRow, type RecordedDemand } from "./rows.ts";

const whole = z.int().min(0);

export const pageSchema = z
  .object({
    fromMs: z.number(),
    workloads: z.array(z.string().regex(/^\S+( \d\S*){3}( job)?$/)),
    /** The seconds since `fromMs`, the workload's index, and its number of pods from then on. */
    changes: z.array(z.tuple([whole, whole, whole])),
  })
  .refine(({ workloads, changes }) => changes.every(([, index]) => index in workloads), "a change has no workload");

export type Page = z.infer<typeof pageSchema>;

export const lastChangeMs = ({ fromMs, changes }: Page): number => fromMs + (changes.at(-1)?.[0] ?? 0) * SECOND;

export const changesSinceCensus = ({ changes }: Page): number => changes.filter(([atS]) => atS > 0).length;

const lastCensusOf = ({ workloads, changes }: Page): Census =>
  new Map(changes.map(([, index, pods]) => [workloads[index]!, pods]));

const differences = (before: Census, after: Census): [WorkloadKey, number][] => [
  ...[...after].filter(([key, pods]) => pods !== (before.get(key) ?? 0)),
  ...[...before].flatMap(([key, pods]): [WorkloadKey, number][] => (pods > 0 && !after.has(key) ? [[key, 0]] : [])),
];

/** The same page, unless the census differs from the page's last. */
export function withCensus(page: Page, census: Census, nowMs: number): Page {
  const changed = differences(lastCensusOf(page), census);
  if (changed.length === 0) return page;
  // Another instance's clock may be ahead.
  const atS = Math.round((Math.max(nowMs, lastChangeMs(page)) - page.fromMs) / SECOND);
  const indexes = new Map(page.workloads.map((key, index) => [key, index]));
  const added = changed.map(([key, pods]): Page["changes"][number] => [
    atS,
    cached(indexes, key, () => indexes.size),
    pods,
  ]);
  return { fromMs: page.fromMs, workloads: [...indexes.keys()], changes: page.changes.concat(added) };
}

export const newPage = (census: Census, nowMs: number): Page =>
  withCensus({ fromMs: nowMs, workloads: [], changes: [] }, census, nowMs);

/** The day that ends now, or as much of it as the pages cover. */
export function lastDay(pages: Page[], nowMs: number): Omit<RecordedDemand, "cluster"> {
  // After a crash, a page may have been kept twice. The longer one is the later.
  const sorted = pages.toSorted((a, b) => a.fromMs - b.fromMs || a.changes.length - b.changes.length);
  const startMs = Math.max(nowMs - DAY_S * SECOND, Math.min(sorted[0]?.fromMs ?? nowMs, nowMs));
  const lengthS = Math.max(1, Math.round((nowMs - startMs) / SECOND));

  /** For each workload, its pods by the second. All that came before the day falls on its first. */
  const steps = new Map<WorkloadKey, Map<number, number>>();
  let latestS = 0;
  const set = (key: WorkloadKey, atMs: number, pods: number) => {
    latestS = Math.min(lengthS, Math.max(latestS, Math.round((atMs - startMs) / SECOND)));
    cached(steps, key, () => new Map<number, number>()).set(latestS, pods);
  };
  let before: Census = new Map();
  for (const page of new Map(sorted.map((each) => [each.fromMs, each])).values()) {
    for (const key of before.keys()) set(key, page.fromMs, 0);
    for (const [atS, index, pods] of page.changes) set(page.workloads[index]!, page.fromMs + atS * SECOND, pods);
    before = lastCensusOf(page);
  }

  const namesakes = new Map<string, number>();
  const rows = [...steps].flatMap(([key, counts]) => {
    const { name, isJob, requests } = parseKey(key);
    const own = isJob ? jobRuns(counts, lengthS) : scalings(counts);
    if (own.length === 0) return [];
    // Pods that were resized share a name with those that were not.
    const serial = namesakes.set(name, (namesakes.get(name) ?? 0) + 1).get(name)!;
    return own.map(({ atS, ...rest }) => ({
      atS,
      workload: serial > 1 ? `${name}@${serial}` : name,
      ...requests,
      ...rest,
    }));
  });
  return { startMs, lengthS, rows: rows.sort((a, b) => a.atS - b.atS) };
}

type Step = Pick<DemandRow, "atS" | "replicas" | "runS">;

const scalings = (counts: Map<number, number>): Step[] =>
  [...counts]
    .map(([atS, replicas]) => ({ atS, replicas }))
    .filter(({ replicas }, index, all) => replicas !== (all[index - 1]?.replicas ?? 0));

/** The oldest pods are taken to end first. Those that still run get the whole day. */
function jobRuns(counts: Map<number, number>, lengthS: number): Step[] {
  const ended: Step[] = [];
  const running: Step[] = [];
  let before = 0;
  for (const [atS, pods] of counts) {
    if (pods > before && atS < lengthS) running.push({ atS, replicas: pods - before, runS: DAY_S });
    for (let ending = before - pods; ending > 0 && running[0];) {
      const oldest = running[0];
      const replicas = Math.min(ending, oldest.replicas);
      ended.push({ atS: oldest.atS, replicas, runS: atS - oldest.atS });
      ending -= replicas;
      if ((oldest.replicas -= replicas) === 0) running.shift();
    }
    before = pods;
  }
  return [...ended, ...running];
}
