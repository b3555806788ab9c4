// npm run sim. It exits with 1 on a violation, or if a guard can be taken out unnoticed.
import { Command, InvalidArgumentError } from "commander";
import { GUARDS, type Guard } from "./guards.ts";
import { MONTH_GUARDS } from "./month/guards.ts";
import type { Job, Result } from "./worker.ts";
import { withWorkers, type Run } from "./workers.ts";

const PROGRESS_EVERY = 500;

const atLeast = (least: number) => (text: string) => {
  if (/^\d{1,9}$/.test(text) && Number(text) >= least) return Number(text);
  throw new InvalidArgumentError(`Give a whole number, ${least} or more.`);
};

const program = new Command("npm run sim --")
  .description("Runs Joinery in simulated worlds full of faults, and checks its guarantees at every step.")
  .option("--seeds <n>", "how many random stories to play; a single one is printed (default: 200)", atLeast(1))
  .option("--from <seed>", "the first seed", atLeast(0), 1)
  .option("--focus <names...>", "parts that each seed is to have, as guards.ts names them")
  .option("--stories", "print every seed's story")
  .option("--crashes [story]", "crash at every side effect of each short story, or of those that start so")
  .option("--skip-bookkeeping", "with --crashes: not between leases, wake-ups, reports and the journal")
  .option(
    "--every <n>",
    "with --crashes: only at every nth side effect; with --month: only every nth tick",
    atLeast(1),
    1,
  )
  .option("--guards [name]", "take out each safety guard in turn, or those with this in their name")
  .option("--month", "play a month of churn on a fleet, and look for leaks and for state that grows")
  .option("--days <n>", "with --month: how many days", atLeast(1), 30)
  .option("--hours <n>", "with --month: how many hours, in place of days", atLeast(2))
  .option("--jobs <n>", "how many processes to use", atLeast(1), 1)
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2));
const options = program.parse().opts();
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(130));

function* seeds(count: number, focus: string[] | undefined = options.focus): Generator<Job> {
  if (options.month)
    return yield { seed: options.from, days: options.hours ? options.hours / 24 : options.days, every: options.every };
  for (let index = 0; index < count; index++)
    yield { seed: options.from + index, focus, tell: count === 1 || options.stories };
}

const nameOf = (job) =>
  "seed" in job
    ? `Seed ${job.seed}`
    : `${job.story}, ${job.point ? `crash ${job.point.when} side effect ${job.point.index}` : "with no crash"}`;

const totals = { runs: 0, cpuMs: 0, counts: new Map<string, number>(), failed: [] as Job[] };

const score = () =>
  `${totals.runs} runs, ${totals.failed.length} violations, ${Math.round(totals.cpuMs / 1000)} s of CPU`;

function tally({ violation, counts, story, cpuMs }: Result, job: Job): void {
  totals.cpuMs += cpuMs;
  for (const [name, count] of Object.entries(counts)) totals.counts.set(name, (totals.counts.get(name) ?? 0) + count);
  if (story) console.log(`${nameOf(job)}\n${story}\n`);
  if (violation) {
    console.log(`${nameOf(job)} breaks "${violation.rule}": ${violation.message}`);
    totals.failed.push(job);
  }
  if (++totals.runs % PROGRESS_EVERY === 0) console.error(score());
}

async function sweepCrashes(run: Run, prefix: string): Promise<void> {
  let stories: string[] = [];
  await run([{ list: true }], (result) => void (stories = result.stories!.filter((name) => name.startsWith(prefix))));
  if (stories.length === 0) program.error(`No story starts with ${prefix}. Leave the name out to play them all.`);
  for (const story of stories) {
    const jobs: Job[] = [];
    await run([{ story }], (result, job) => {
      tally(result, job);
      const points = result.points!.filter(({ isRoutine }) => !(options.skipBookkeeping && isRoutine));
      jobs.push(...points.filter((_, at) => at % options.every === 0).map((point) => ({ story, point })));
    });
    await run(jobs, tally);
    console.log(`${story}: crashed at ${jobs.length} points`);
  }
  const first = totals.failed.find((job) => "story" in job);
  if (first) await run([{ ...first, tell: true }], ({ story }) => console.log(`\n${nameOf(first)}:\n${story}`));
}

function printSummary(): void {
  const headings = {
    fault: "Faults that struck",
    lasting: "Faults that were never lifted",
    user: "What users did",
    path: "Paths taken",
    limit: "Documented limits that were met",
    spend: "Machines whose metered time had to be",
    total: "In all",
  };
  const counts = [...totals.counts].sort(([a], [b]) => (a < b ? -1 : 1));
  for (const [kind, heading] of Object.entries(headings)) {
    const rows = counts.filter(([name]) => name.startsWith(`${kind}: `));
    if (rows.length > 0) console.log(`\n${heading}`);
    for (const [name, count] of rows) console.log(`${String(count).padStart(9)}  ${name.slice(kind.length + 2)}`);
  }
  console.log(`\n${score()}`);
  const [seed] = totals.failed.flatMap((job) => ("seed" in job && !job.tell ? job.seed : []));
  if (seed !== undefined && !options.month) console.log(`To read a story: npm run sim -- --seeds 1 --from ${seed}`);
}

/** Only the rule that the guard is there for counts, and only in a run that breaks none while the guard is in. */
function isCaught(guard: Guard, runWhole: Run): Promise<boolean> {
  return withWorkers(options.jobs, guard, async (run) => {
    let caught: { job: Job; message: string } | undefined;
    const others = new Set<string>();
    const jobs = guard.story ? [{ story: guard.story }] : seeds(options.seeds ?? 100, guard.focus);
    await run(jobs, ({ violation, cpuMs }, job) => {
      totals.cpuMs += cpuMs;
      if (violation?.rule === guard.rule) caught ??= { job, message: violation.message };
      else if (violation) others.add(` One breaks "${violation.rule}".`);
      return caught !== undefined;
    });
    let doubt = caught ? undefined : `No run breaks "${guard.rule}".${[...others].join("")}`;
    await runWhole(caught && !options.month ? [caught.job] : [], ({ violation, cpuMs }, job) => {
      totals.cpuMs += cpuMs;
      if (violation) doubt = `${nameOf(job)} breaks "${violation.rule}" with the guard in: ${violation.message}`;
    });
    const verdict = doubt ?? `${nameOf(caught!.job)} breaks "${guard.rule}": ${caught!.message}`;
    console.log(`${doubt ? "MISSED" : "Caught"}: ${guard.name}\n  ${verdict}`);
    return !doubt;
  });
}

const textOf = (option: string | true) => (option === true ? "" : option);

if (options.guards) {
  const guards = (options.month ? MONTH_GUARDS : GUARDS).filter(({ name }) => name.includes(textOf(options.guards)));
  if (guards.length === 0) program.error(`No guard has ${options.guards} in its name. Leave it out to try them all.`);
  let caught = 0;
  await withWorkers(1, undefined, async (runWhole) => {
    for (const guard of guards) caught += Number(await isCaught(guard, runWhole));
  });
  console.log(
    `\n${caught} of ${guards.length} missing guards were caught, in ${Math.round(totals.cpuMs / 1000)} s of CPU`,
  );
  process.exitCode = caught === guards.length ? 0 : 1;
} else {
  await withWorkers(options.jobs, undefined, async (run) => {
    if (options.seeds || !options.crashes) await run(seeds(options.seeds ?? 200), tally);
    if (options.crashes) await sweepCrashes(run, textOf(options.crashes));
  });
  printSummary();
  process.exitCode = totals.failed.length === 0 ? 0 : 1;
}
