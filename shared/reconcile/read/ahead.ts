// In a large cluster, slow reads are made before the lease is taken, so that no new pod waits for them.
import type { Cluster } from "../../api/cluster.ts";
import { messageOf } from "../../util/text.ts";
import { SECOND } from "../../util/time.ts";
import type { Wake } from "../pass-state.ts";
import { isResting, type Ports } from "../ports.ts";
import { listAhead } from "../steps/collect.ts";
import { inspect } from "./inspect.ts";
import { storePods } from "./pod-index.ts";

const GOOD_FOR_MS = 30 * SECOND;

/** Brings this instance's copies up to date. The pass reads for itself all the same, so a failure is only logged. */
export async function readAhead(ports: Ports, cluster: Cluster, wake: Wake): Promise<void> {
  const key = `read-ahead:${cluster.name}`;
  if (isResting(ports, key)) return;
  ports.cache.set(key, ports.nowMs() + GOOD_FOR_MS);
  try {
    const pass = await inspect(ports, cluster, wake);
    if (!wake.inline) await Promise.all([listAhead(pass), storePods(ports, cluster, wake)]);
  } catch (error) {
    ports.telemetry.log("warn", "Could not read ahead", { cluster: cluster.name, error: messageOf(error) });
  }
}
