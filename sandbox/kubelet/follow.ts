import { Follower } from "../../relay/follow.ts";
import type { ObjectMeta } from "../../shared/api/core/kubernetes.ts";
import type { KubeClient, Query } from "../../shared/kube/client.ts";

/** Tells of every object that is there, and of each change to one, until the signal ends it. */
export function follow<T extends { metadata: ObjectMeta }>(
  api: KubeClient,
  path: string,
  query: Query,
  onChange: (object: T, deleted: boolean) => void,
  signal: AbortSignal,
): Promise<void> {
  const follower = new Follower<T>({
    changed: (item) => onChange(item, false),
    deleted: (item) => onChange(item, true),
  });
  return follower.run(api, path, query, signal);
}
