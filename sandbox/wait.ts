import { setTimeout as sleep } from "node:timers/promises";

type Falsy = false | 0 | "" | null | undefined;

/** Looks again and again until it finds something. `what` completes "Timed out waiting until". */
export async function waitFor<T>(
  what: string,
  look: () => T | Falsy | Promise<T | Falsy>,
  timeoutMs = 90_000,
): Promise<T> {
  for (const deadlineMs = Date.now() + timeoutMs; Date.now() < deadlineMs; await sleep(200)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`Timed out waiting until ${what}.`);
}

/** Runs `work` after a wait, and again each second for as long as it throws. It stops when the signal does. */
export async function keepTrying(waitMs: number, signal: AbortSignal, work: () => Promise<unknown>): Promise<void> {
  for (let delayMs = waitMs; ; delayMs = 1000) {
    await sleep(delayMs, undefined, { ref: false });
    if (signal.aborted) return;
    try {
      return void (await work());
    } catch {
      continue;
    }
  }
}
