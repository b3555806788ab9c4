import { useContext, useEffect, useState } from "preact/hooks";
import type { ClusterStatus } from "../../shared/report/answers.ts";
import { span } from "../../shared/report/words.ts";
import type { Answer } from "./api.ts";
import { Now } from "./time.tsx";

export const REFRESH_MS = 30_000;
/** A refresh has then gone unanswered for longer than a cold start takes. */
const LATE_AFTER_MS = REFRESH_MS + 15_000;
const OLD_AFTER_MS = 5 * 60_000;

/** Whether what an answer says of health can no longer be trusted. */
export function useIsLate({ error, askedAtMs }: Answer<unknown>): boolean {
  const [lateOne, setLateOne] = useState<number>();
  useEffect(() => {
    if (askedAtMs === undefined) return;
    const timer = setTimeout(() => setLateOne(askedAtMs), askedAtMs + LATE_AFTER_MS - Date.now());
    return () => clearTimeout(timer);
  }, [askedAtMs]);
  return askedAtMs !== undefined && (error !== undefined || lateOne === askedAtMs);
}

interface FreshnessProps {
  clusters: ClusterStatus[];
  isLate: boolean;
}

/** The age of the oldest of these clusters' figures. */
export function Freshness({ clusters, isLate }: FreshnessProps) {
  const nowMs = useContext(Now);
  const times = clusters.flatMap(({ reportedAtMs }) => reportedAtMs ?? []);
  if (times.length === 0) return null;
  const ageMs = nowMs - Math.min(...times);
  return (
    <span role="timer" class={isLate || ageMs > OLD_AFTER_MS ? "bad" : "quiet"}>
      Data {span(ageMs)} old
    </span>
  );
}
