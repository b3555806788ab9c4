import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, mkdirSync, openSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { CACHE } from "../scripts/paths.js";

export interface Program {
  name: string;
  path: string;
  args: string[];
  env?: Record<string, string>;
  logFile: string;
  /** It kills them at once on SIGTERM. */
  hasChildren?: boolean;
}

export type Running = ReturnType<typeof start>;

// The pipe closes however this process ends, SIGKILL included. The guard then kills the groups last named.
const GUARD = 'while read -r line; do groups=$line; done; [ -z "$groups" ] || kill -s KILL -- $groups';
const groups = new Set<number>();
let guard: ChildProcess | undefined;

function tellGuard(): void {
  if (!guard) {
    guard = spawn("/bin/sh", ["-c", GUARD], { detached: true, stdio: ["pipe", "ignore", "ignore"] });
    guard.stdin!.on("error", () => (guard = undefined));
  }
  guard.stdin!.write(`${[...groups].map((pid) => -pid).join(" ")}\n`);
  if (groups.size > 0) return;
  guard.stdin!.end();
  guard = undefined;
}

function killGroup(pid: number): void {
  try {
    process.kill(-pid, "SIGKILL");
  } catch {
    // It has already gone.
  }
}

/** The child leads a process group, which ends with it or with us. Resolves with how it ended. */
async function guarded(child: ChildProcess): Promise<string> {
  const { pid } = child;
  if (pid) {
    groups.add(pid);
    tellGuard();
  }
  const how = await new Promise<string>((resolve) => {
    child.on("error", (error) => resolve(error.message));
    child.on("exit", (code, signal) => resolve(signal ?? `exit code ${code}`));
  });
  if (pid) {
    killGroup(pid);
    groups.delete(pid);
    tellGuard();
  }
  return how;
}

/**
 * None of the user's settings, so that nothing here can find their proxy, kubeconfig or Azure account.
 * With no HOME at all, kubectl would keep its cache in the current folder.
 */
const environment = (extra: Record<string, string> = {}) => ({
  PATH: process.env.PATH,
  HOME: join(CACHE, "home"),
  ...extra,
});

export function start({ name, path, args, env, logFile, hasChildren }: Program) {
  mkdirSync(dirname(logFile), { recursive: true });
  const log = openSync(logFile, "a");
  const child = spawn(path, args, { detached: true, env: environment(env), stdio: ["ignore", log, log] });
  closeSync(log);

  let ended: string | undefined;
  const exited = guarded(child).then((how) => void (ended = how));
  const failure = (what: string) =>
    new Error(`${name} ${what}. Its log ends:\n${readFileSync(logFile, "utf8").slice(-2000)}`);

  return {
    exited,
    /** Resolves once `isReady` says so. Throws, with the end of the log, if the process ends first. */
    async ready(isReady: () => boolean | Promise<boolean>) {
      const deadlineMs = Date.now() + 120_000;
      while (!(await (async () => isReady())().catch(() => false))) {
        if (ended) throw failure(`stopped (${ended})`);
        if (Date.now() > deadlineMs) throw failure("did not become ready");
        await sleep(100);
      }
    },
    async kill() {
      if (!child.pid || ended) return;
      // Asked first, a parent collects its own children, where a container may have no init process to do it.
      if (hasChildren && child.kill("SIGTERM")) await Promise.race([exited, sleep(2000, undefined, { ref: false })]);
      if (!ended) killGroup(child.pid);
      await exited;
    },
  };
}

export type Service = ReturnType<typeof supervise>;

/** A program that is started again whenever it ends, until it is stopped. */
export function supervise(program: Program, isReady: () => Promise<boolean>) {
  let current: Running | undefined;
  let wanted = false;

  function launch(): Running {
    const running = start(program);
    void running.exited.then(async () => {
      await sleep(1000, undefined, { ref: false });
      if (wanted && current === running) current = launch();
    });
    return running;
  }

  const service = {
    /** Does nothing more than wait for it, if it is already on. */
    start() {
      wanted = true;
      current ??= launch();
      return current.ready(isReady);
    },
    async stop() {
      const running = current;
      wanted = false;
      await running?.kill();
      if (current === running) current = undefined;
    },
    /** Kills it, and resolves when its successor is ready. */
    async crash() {
      await service.stop();
      await service.start();
    },
  };
  return service;
}

/** Runs a program to its end, and gives its standard output. */
export async function run(
  path: string,
  args: string[],
  options: { env?: Record<string, string>; input?: string } = {},
) {
  const child = spawn(path, args, { detached: true, env: environment(options.env) });
  // A program may end without reading its input.
  child.stdin.on("error", () => undefined).end(options.input);
  const [how, stdout, stderr] = await Promise.all([guarded(child), text(child.stdout), text(child.stderr)]);
  if (child.exitCode !== 0) throw new Error(stderr.trim() || `${path}: ${how}\n${stdout}`);
  return stdout;
}
