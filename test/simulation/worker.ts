// One process that plays what it is sent, a job at a time.
import type { Outcome } from "./checks/all.ts";
import { CRASH_STORIES, playCrash, type CrashPoint } from "./crashes.ts";
import { playMonth } from "./month.ts";
import { playSeed } from "./seed.ts";

export type Job = (
  | { seed: number; days?: number; every?: number; focus?: string[] }
  | { story: string; point?: CrashPoint }
  | { list: true }
) & {
  tell?: boolean;
};
export type Result = Outcome & { points?: CrashPoint[]; stories?: string[]; cpuMs: number };

function run(job: Job) {
  if ("list" in job) return { counts: {}, stories: CRASH_STORIES };
  if ("days" in job) return playMonth(job);
  return "seed" in job
    ? playSeed(job.seed, Boolean(job.tell), job.focus)
    : playCrash(job.story, job.point, Boolean(job.tell));
}

let spentMs = 0;

process.on("message", async (job: Job) => {
  const outcome = await run(job);
  const { user, system } = process.cpuUsage();
  const cpuMs = (user + system) / 1000 - spentMs;
  spentMs += cpuMs;
  process.send!({ ...outcome, cpuMs });
});
