// In a large cluster, slow reads are made before the lease is taken, so that no new pod waits for them.
import type { Cluster } from "../../api/cluster.ts";
import { messageOf } from "../../util/text.ts";
import { MINUTE, SECOND } from "../../util/time.ts";
import type { Wake } from "../pass-state.ts";
import { isResting, type Ports } from "../ports.ts";
import { inspect } from "./inspect.ts";
import { listAhead } from "./listings.ts";
import { openPass } from "./open-pass.ts";
import { storePods } from "./pod-index.ts";

/** A caller that finds the lease taken comes back later. In a mass drain, each second adds a megabyte of changes. */
const CURRENT_FOR_MS = SECOND;
/** For the reads of Azure and the stored pod index, and after a failure. */
const REST_MS = 30 * SECOND;
/** The host ends an invocation then. Sooner, a second list would slow the first. */
const LONGEST_MS = 5 * MINUTE;
/** A read that took longer leaves a backlog of its own. */
const SLOW_MS = 5 * SECOND;

/** Brings this instance's copies up to date. A second caller waits for the first, or it would list all again under the lease. */
export function readAhead(ports: Ports, cluster: Cluster, wake: Wake): Promise<void> {
  const key = `read-ahead:${cluster.name}`;
  const last = ports.cache.get(key) as { done: Promise<void>; untilMs: number } | undefined;
  if (last && ports.nowMs() < last.untilMs) return last.done;
  const keepFor = (ms: number) => void ports.cache.set(key, { done, untilMs: ports.nowMs() + ms });
  const done: Promise<void> = read(ports, cluster, wake).then(
    () => keepFor(CURRENT_FOR_MS),
    (error: unknown) => {
      // The pass reads for itself all the same.
      ports.telemetry.log("warn", "Could not read ahead", { cluster: cluster.name, error: messageOf(error) });
      keepFor(REST_MS);
    },
  );
  keepFor(LONGEST_MS);
  return done;
}

async function read(ports: Ports, cluster: Cluster, wake: Wake): Promise<void> {
  const key = `inspected:${cluster.name}`;
  if (!isResting(ports, key)) {
    const startedAtMs = ports.nowMs();
    const pass = await inspect(ports, cluster, wake);
    if (!wake.inline) await Promise.all([listAhead(pass), storePods(ports, cluster, wake)]);
    ports.cache.set(key, ports.nowMs() + REST_MS);
    if (ports.nowMs() < startedAtMs + SLOW_MS) return;
  }
  await openPass(ports, cluster, wake);
}
