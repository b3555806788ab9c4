import { timestampOf, type Condition } from "../../api/core/conditions.ts";
import { refOf } from "../../api/kinds.ts";
import type { Event } from "../../api/core/kubernetes.ts";
import type { Effect, KubeObject } from "../../model/effects.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { digest } from "../../util/digest.ts";
import { messageOf } from "../../util/text.ts";
import { MINUTE } from "../../util/time.ts";
import { warnAndContinue, type Pass } from "../pass-state.ts";
import { hasStatus } from "../ports.ts";

const MUTED_MS = 5 * MINUTE;
/** So that a rollout of thousands of pods does not hold up the next pass. Warnings go first. */
const MOST_IN_A_PASS = 100;
const LONGEST_MESSAGE = 1024;

/** Karpenter's Events for a write that has been made: one for each condition that turned, and each finalizer dropped. */
export function transitions(
  write: Extract<Effect, { kind: "patch" | "patchStatus" }>,
  after: KubeObject,
): Pass["events"] {
  const { object } = write;
  const event = (reason: string, message: string) =>
    ({ kind: "event", object, type: "Normal", reason, message }) as const;
  if (write.kind === "patch") {
    const { finalizers } = (write.patch.metadata ?? {}) as { finalizers?: string[] };
    const dropped = object.metadata.finalizers?.filter((name) => finalizers && !finalizers.includes(name)) ?? [];
    return dropped.map((name) => event("Finalized", `Finalized ${name}`));
  }
  const conditionsOf = (each: object) => (each as { status?: { conditions?: Condition[] } }).status?.conditions;
  const before = conditionsOf(object);
  return (conditionsOf(after) ?? []).flatMap(({ type, status, reason }) => {
    const was = before ? before.find((old) => old.type === type)?.status : "Unknown";
    const message = `Status condition transitioned, Type: ${type}, Status: ${was} -> ${status}, Reason: ${reason}`;
    return was && was !== status ? { ...event(type, message), isRoutine: true } : [];
  });
}

export async function sendEvents(pass: Pass): Promise<void> {
  const { ports, cluster, kube } = pass;
  if (cluster.mode === "observe" || pass.events.length === 0) return;
  const nowMs = ports.nowMs();
  const cacheKey = `events:${cluster.name}`;
  const before = (ports.cache.get(cacheKey) ?? []) as Iterable<[string, number]>;
  const sent = new Map([...before].filter(([, atMs]) => atMs > nowMs - MUTED_MS));
  ports.cache.set(cacheKey, sent);

  const rank = ({ type, object, isRoutine = false }: Pass["events"][number]) =>
    Number(isRoutine) * 4 + Number(object.kind === "Pod") * 2 + Number(type === "Normal");
  const distinct = new Map(
    pass.events.map((event) => [`${event.object.metadata.uid} ${event.reason} ${event.message}`, event]),
  );
  const due = [...distinct].filter(([key]) => !sent.has(key)).sort(([, a], [, b]) => rank(a) - rank(b));

  let hasFailed = false;
  await mapConcurrent(due.slice(0, MOST_IN_A_PASS), async ([key, event]) => {
    if (hasFailed) return;
    try {
      await kube.create(eventFor(event, key, nowMs));
    } catch (error) {
      // Another instance has sent it, or its namespace is on its way out.
      const isHarmless = hasStatus(error, 409) || /being terminated|not found/.test(messageOf(error));
      if (!isHarmless && !hasFailed) warnAndContinue(pass, "Could not send an event", error);
      if (!isHarmless) return void (hasFailed = true);
    }
    sent.set(key, nowMs);
  });
}

function eventFor({ object, type, reason, message }: Pass["events"][number], key: string, nowMs: number): Event {
  const { name, namespace = "default" } = object.metadata;
  const at = timestampOf(nowMs);
  return {
    apiVersion: "v1",
    kind: "Event",
    // The same on every instance for a few minutes, so the API server refuses repeats.
    metadata: {
      namespace,
      name: `${name.slice(0, 200).replace(/[.-]+$/, "")}.${digest(12, key, Math.floor(nowMs / MUTED_MS))}`,
    },
    involvedObject: { apiVersion: object.apiVersion, ...refOf(object) },
    type,
    reason,
    message: message.slice(0, LONGEST_MESSAGE),
    source: { component: "karpenter" },
    firstTimestamp: at,
    lastTimestamp: at,
    count: 1,
  };
}
