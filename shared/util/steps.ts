// Long work as a generator that yields between its steps, so that an instance can answer other calls meanwhile.

export type Steps<T> = Generator<void, T, void>;

const GIVES_WAY_EVERY_MS = 20;

export function finish<T>(steps: Steps<T>): T {
  for (;;) {
    const { done, value } = steps.next();
    if (done) return value;
  }
}

/** Undefined if the work has not ended by `untilMs`. It can then be taken further. */
export async function advance<T>(
  host: { nowMs(): number; giveWay(): Promise<void> },
  steps: Steps<T>,
  untilMs: number,
): Promise<T | undefined> {
  for (let sinceMs = host.nowMs(); ;) {
    const { done, value } = steps.next();
    if (done) return value;
    if (host.nowMs() >= untilMs) return undefined;
    if (host.nowMs() < sinceMs + GIVES_WAY_EVERY_MS) continue;
    await host.giveWay();
    sinceMs = host.nowMs();
  }
}
