// A list is as of its first page, and a busy API server keeps changes for only 75 s. So a slow list of every pod reads the
// changes as it goes. Otherwise it would be too old to follow by the time it ended, and so would the next.
import type { Pod } from "../../api/core/kubernetes.ts";
import { uidOf } from "../../model/objects.ts";
import { isFinished } from "../../model/workloads/pods.ts";
import { SECOND } from "../../util/time.ts";
import type { Kube, Ports } from "../ports.ts";
import { caughtUp } from "./followed-lists.ts";
import { podSlimmer } from "./slim-pods.ts";

export const UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed";

const CATCH_UP_EVERY_MS = 20 * SECOND;

export async function listUnfinished(ports: Ports, kube: Kube): Promise<{ items: Pod[]; resourceVersion: string }> {
  const slim = podSlimmer();
  /** By UID. Undefined for a pod that has ended. */
  const changed = new Map<string, Pod | undefined>();
  let reached: string | undefined;
  let dueAtMs = ports.nowMs() + CATCH_UP_EVERY_MS;

  async function catchUp(listVersion: string): Promise<void> {
    if (ports.nowMs() < dueAtMs) return;
    await caughtUp<string, "Pod">(
      reached ?? listVersion,
      (version) => kube.podChanges(version),
      (_, { changes, resourceVersion }) => {
        for (const { type, object: pod } of changes)
          changed.set(uidOf(pod), type === "deleted" || isFinished(pod) ? undefined : slim(pod));
        return (reached = resourceVersion);
      },
      // The list is still whole, as of the last change that was read.
    ).catch(() => undefined);
    dueAtMs = ports.nowMs() + CATCH_UP_EVERY_MS;
  }

  const { items, resourceVersion } = await kube.list("Pod", { fieldSelector: UNFINISHED }, slim, catchUp);
  const living = [...changed.values()].filter((pod) => pod !== undefined);
  return {
    items: items.filter((pod) => !changed.has(uidOf(pod))).concat(living),
    resourceVersion: reached ?? resourceVersion,
  };
}
