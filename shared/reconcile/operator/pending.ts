import { podName } from "../../model/workloads/pods.ts";
import type { PendingPods } from "../../report/answers.ts";
import { hasWords } from "../../report/words.ts";
import type { Ports } from "../ports.ts";
import { openPass } from "../read/open-pass.ts";
import { oneCluster } from "./status.ts";

const MOST_NAMES = 100;

/** From the cluster as it is now, since a report names only the first few. */
export async function findPending(ports: Ports, name: string | undefined, search = ""): Promise<PendingPods> {
  const cluster = await oneCluster(ports, name);
  const { pass } = await openPass(ports, cluster, { inline: true });
  const names = pass.facts.pendingPods.map(podName).filter(hasWords(search));
  return { cluster: cluster.name, count: names.length, pods: names.sort().slice(0, MOST_NAMES) };
}
