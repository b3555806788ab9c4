// A trigger only names a cluster. The pass reads the truth for itself.
import * as z from "zod";
import { clusterName, type Cluster } from "../api/cluster.ts";
import { providerIdOf } from "../api/resource-id.ts";
import { kindOf, machineWithProviderID } from "../model/kinds/kinds.ts";
import { mapConcurrent } from "../util/concurrent.ts";
import { cached } from "../util/memo.ts";
import { DAY, MINUTE, SECOND } from "../util/time.ts";
import { clustersOf } from "./machine-owners.ts";
import { isVeryLarge } from "./pass-state.ts";
import { isResting, type Ports, type WorkMessage } from "./ports.ts";
import { readAhead } from "./read/ahead.ts";
import { hasPodIndex } from "./read/pod-index.ts";
import { queuePass, serve } from "./serve.ts";
import { readHeartbeat, type Heartbeat } from "./store/heartbeat.ts";
import { leaveHint, movedHint } from "./store/hints.ts";
import { noteCall } from "./store/last-heard.ts";
import { clusterNames, readCluster } from "./store/registry.ts";
import { noteEnd } from "./store/spend.ts";
import { sweepState } from "./store/sweep.ts";

const BUSY_RELAY_MS = 150;
const BUSY_QUEUE_MS = 2 * SECOND;
/** An API server keeps changes for at least 75 s. An instance that is further behind must list a large cluster again. */
const KEEP_UP_MS = MINUTE;
/** In a cluster that is never quiet, the relay's passes could stand in for the timer's for ever. */
const UPKEEP_WITHIN_MS = 2 * MINUTE;
const HANGING = { slowerThanMs: 5 * SECOND, triedEveryMs: 110 * SECOND, atOnce: 3 };
/** Instances' clocks differ, so one pass stands in for another only when it is clearly later, and recent. */
const SKEW = { marginMs: SECOND, recentMs: 20 * SECOND };

export async function onClusterEvent(
  ports: Ports,
  cluster: Cluster,
  hint: { podsVersion?: string; kinds?: string[] },
): Promise<{ callAgainInMs?: number; callOnBind?: boolean }> {
  const served = await serve(ports, cluster, { ...hint, inline: true, callsAgain: true });
  if (served === "busy") {
    if (!hasPodIndex(ports, cluster)) await readAhead(ports, cluster, { inline: true });
    return { callAgainInMs: BUSY_RELAY_MS };
  }
  const inMs = Math.min(served.wakeAtMs - ports.nowMs(), isVeryLarge(served.nodes) ? KEEP_UP_MS : Infinity);
  return {
    ...(Number.isFinite(inMs) && { callAgainInMs: Math.max(0, Math.ceil(inMs)) }),
    ...(served.keepsRoom && { callOnBind: true }),
  };
}

export async function onTick(ports: Ports): Promise<void> {
  const nowMs = ports.nowMs();
  const clusters = await clusterNames(ports.blobs);
  await mapConcurrent(clusters, (cluster) => queuePass(ports, { cluster, dueAtMs: nowMs }));
  if (nowMs % DAY < MINUTE) await sweepState(ports, clusters, nowMs);
}

const messageSchema = z.object({
  version: z.literal(1),
  cluster: clusterName,
  dueAtMs: z.number(),
  fromPass: z.boolean().optional(),
});

export async function onWork(ports: Ports, message: unknown): Promise<void> {
  const parsed = messageSchema.safeParse(message);
  if (!parsed.success)
    return ports.telemetry.log("warn", "Message dropped", { problem: z.prettifyError(parsed.error) });
  const { cluster: name, dueAtMs } = parsed.data;
  const [cluster, last] = await Promise.all([
    readCluster(ports.blobs, name, ports.cache),
    readHeartbeat(ports.blobs, name, ports.cache),
  ]);
  if (!cluster) return;
  if (isVeryLarge(last?.nodes)) await readAhead(ports, cluster, { inline: false });
  if (last && isAnswered(last, parsed.data, ports.nowMs())) return;
  const run = async () => {
    const served = await serve(ports, cluster, { inline: false, dueAtMs });
    if (served === "busy") await ports.queue.send(parsed.data, BUSY_QUEUE_MS);
  };
  if (!last || last.failures === 0 || last.durationMs < HANGING.slowerThanMs) return run();

  // A cluster that hangs holds one of the instance's few places for as long as its calls take to time out.
  const nowMs = ports.nowMs();
  if (last.failures > 1 && Math.abs(nowMs - last.startedAtMs) < HANGING.triedEveryMs) return;
  const hanging = cached(ports.cache, "hanging", () => new Set()) as Set<object>;
  if (hanging.size < HANGING.atOnce) {
    hanging.add(run);
    await run().finally(() => hanging.delete(run));
  } else if (nowMs < dueAtMs + MINUTE) await ports.queue.send(parsed.data, 10 * SECOND);
}

function isAnswered(last: Heartbeat, { dueAtMs, fromPass }: WorkMessage, nowMs: number): boolean {
  const { startedAtMs, durationMs, failures } = last;
  if (Math.abs(nowMs - startedAtMs - durationMs) > SKEW.recentMs) return false;
  // The relay is told of the same deadline, and is usually first. Its pass has met it, whatever other clocks say.
  if (fromPass && failures === 0 && startedAtMs >= dueAtMs && last.wakeAtMs !== dueAtMs) return true;
  if (failures === 0 && nowMs > (last.upkeepAtMs ?? 0) + UPKEEP_WITHIN_MS) return false;
  // A cluster that keeps failing gets one try for each message, so that its retries crowd out no other.
  return failures === 0 ? startedAtMs > dueAtMs + SKEW.marginMs : failures > 1 && startedAtMs >= dueAtMs;
}

/** `written` means that a create or an update went well. Any other change may mean that pods need a new node. */
export async function onMachineEvents(
  ports: Ports,
  events: { machineId: string; change: string; endedAtMs?: number }[],
): Promise<void> {
  const concerned = new Map<string, { cluster: Cluster; changes: string[] }>();
  for (const { machineId, change, endedAtMs } of events) {
    for (const cluster of await clustersOf(ports, machineId)) {
      const { changes } = cached(concerned, cluster.name, () => ({ cluster, changes: [] }));
      // An event about the VM of an AKS machine or an agent pool is about that machine.
      const id = machineWithProviderID(providerIdOf(machineId), cluster)?.id ?? machineId;
      if (change === "written" && kindOf(id)?.isProvedByNode) continue;
      if (change === "moved") await leaveHint(ports.blobs, cluster.name, movedHint(id));
      // Only spend needs it, so it holds nothing up.
      if (endedAtMs) await noteEnd(ports.blobs, cluster.name, id, endedAtMs).catch(() => undefined);
      await leaveHint(ports.blobs, cluster.name, id);
      changes.push(change);
    }
  }
  await mapConcurrent(concerned.values(), async ({ cluster, changes }) => {
    // This instance seldom runs a pass, so it would hold the lease while it lists a large cluster afresh.
    const isUrgent =
      changes.some((change) => change !== "written") &&
      !isVeryLarge((await readHeartbeat(ports.blobs, cluster.name, ports.cache).catch(() => undefined))?.nodes);
    const mustWake = isUrgent ? (await serve(ports, cluster, { inline: true })) === "busy" : changes.length > 0;
    if (mustWake) await wakeSoon(ports, cluster.name);
    await noteCall(ports, cluster.name, "vm-events");
  });
}

/** A burst of events shares one message. */
async function wakeSoon(ports: Ports, cluster: string): Promise<void> {
  const key = `wake:${cluster}`;
  const nowMs = ports.nowMs();
  if (isResting(ports, key)) return;
  await queuePass(ports, { cluster, dueAtMs: nowMs + SECOND });
  ports.cache.set(key, nowMs + SECOND);
}
