import { createContext } from "preact";
import { useContext, useEffect, useMemo, useState } from "preact/hooks";

const TIMEOUT_MS = 60_000;
/** Relative, so that the page works under any prefix or proxy. */
const STATUS = location.pathname.replace(/dashboard\/?$/i, "status");

export class WrongKey extends Error {}

/** `path` follows `status`. */
async function ask<T>(key: string, path: string): Promise<T> {
  const response = await fetch(STATUS + path, {
    headers: { "x-functions-key": key },
    // A redirect would take the key along.
    redirect: "error",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new Error("The app did not answer.");
  });
  if (response.status === 401) throw new WrongKey("The app refused that key.");
  const body = (await response.json().catch(() => undefined)) as (T & { error?: string }) | undefined;
  if (!response.ok || !body) throw new Error(body?.error ?? `The app answered ${response.status}.`);
  return body;
}

export interface Answer<T> {
  /** The last good one, which stays through an error. */
  value?: T;
  /** When it was asked for, by this browser's clock. It is no older than that. */
  askedAtMs?: number;
  error?: Error;
}

/** Asks again whenever `round` changes, and asks nothing without a path. */
export function useAnswer<T>(key: string, path: string | undefined, round = 0): Answer<T> {
  const [answer, setAnswer] = useState<Answer<T> & { path?: string }>({});
  // A slow call still counts after the next has begun, unless a later one has ended first.
  const calls = useMemo(() => ({ begun: 0, ended: 0 }), [key, path]);
  useEffect(() => () => void (calls.ended = Infinity), [calls]);
  useEffect(() => {
    if (path === undefined) return;
    const [number, askedAtMs] = [++calls.begun, Date.now()];
    const settle = (outcome: Answer<T>) => {
      if (number < calls.ended) return;
      calls.ended = number;
      setAnswer((last) => ({ ...(last.path === path && last), path, ...outcome }));
    };
    ask<T>(key, path).then(
      (value) => settle({ value, askedAtMs, error: undefined }),
      (error: Error) => settle({ error }),
    );
  }, [calls, round]);
  return answer.path === path ? answer : {};
}

/** The cluster in view, and how many refreshes there have been. */
export const Source = createContext({ apiKey: "", cluster: "", round: 0 });

/** Asks about the cluster in view, at each refresh unless given a `round` of its own. */
export function useClusterAnswer<T>(view: string, query: Record<string, string | undefined>, round?: number) {
  const source = useContext(Source);
  const given = Object.entries({ ...query, cluster: source.cluster }).filter(([, value]) => value);
  return useAnswer<T>(source.apiKey, `/${view}?${new URLSearchParams(given)}`, round ?? source.round);
}
