// In a large cluster, slow reads are made before the lease is taken, so that no new pod waits for them.
import type { Cluster } from "../../api/cluster.ts";
import { messageOf } from "../../util/text.ts";
import { MINUTE, SECOND } from "../../util/time.ts";
import type { Wake } from "../pass-state.ts";
import type { Ports } from "../ports.ts";
import { inspect } from "./inspect.ts";
import { listAhead } from "./listings.ts";
import { storePods } from "./pod-index.ts";

const GOOD_FOR_MS = 30 * SECOND;
const LONGEST_MS = 2 * MINUTE;

/** Brings this instance's copies up to date. A second caller waits for the first, or it would list all again under the lease. */
export function readAhead(ports: Ports, cluster: Cluster, wake: Wake): Promise<void> {
  const key = `read-ahead:${cluster.name}`;
  const last = ports.cache.get(key) as { done: Promise<void>; untilMs: number } | undefined;
  if (last && ports.nowMs() < last.untilMs) return last.done;
  const done = read(ports, cluster, wake).then(() => {
    ports.cache.set(key, { done, untilMs: ports.nowMs() + GOOD_FOR_MS });
  });
  ports.cache.set(key, { done, untilMs: ports.nowMs() + LONGEST_MS });
  return done;
}

/** The pass reads for itself all the same, so a failure is only logged. */
async function read(ports: Ports, cluster: Cluster, wake: Wake): Promise<void> {
  try {
    const pass = await inspect(ports, cluster, wake);
    if (!wake.inline) await Promise.all([listAhead(pass), storePods(ports, cluster, wake)]);
  } catch (error) {
    ports.telemetry.log("warn", "Could not read ahead", { cluster: cluster.name, error: messageOf(error) });
  }
}
