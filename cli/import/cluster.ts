// Lists a cluster's workloads, of every kind that is known to make pods. One that runs none now counts too.
import { join } from "node:path";
import { hasStatus } from "../../shared/reconcile/ports.ts";
import { messageOf } from "../../shared/util/text.ts";
import { openKubeconfig, type DiscoveryFlags } from "../cluster/discovery.ts";
import type { Fields } from "../manifests/documents.ts";
import { POD_MAKERS } from "../manifests/pod-makers.ts";
import { printError } from "../terminal.ts";

/** As `KIND.GROUP`. Nodes tell the region. */
const WANTED = new Set([
  ...["Node.", "Namespace.", "Pod.", "PodTemplate.", "Job.batch", "RuntimeClass.node.k8s.io"],
  ...["Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "ReplicaSet.apps"],
  ...POD_MAKERS.keys(),
]);

interface Group {
  name: string;
  preferredVersion: { groupVersion: string };
}

export async function objectsOfCluster(flags: DiscoveryFlags & { sandbox?: string }): Promise<Fields[]> {
  const { client, server } = await openKubeconfig(
    { kubeconfig: flags.sandbox && join(flags.sandbox, "kubeconfig") },
    flags,
  );
  const objects: Fields[] = [];

  async function listGroup(group: string, root: string): Promise<void> {
    const { resources } = await client.request<{ resources: { name: string; kind: string }[] }>("GET", root);
    for (const { name, kind } of resources) {
      if (name.includes("/") || !WANTED.has(`${kind}.${group}`)) continue;
      await client
        .list<Fields>(`${root}/${name}`, {}, ({ metadata, status, ...rest }) =>
          objects.push({ ...rest, kind, metadata: { ...(metadata as Fields), managedFields: undefined } }),
        )
        .catch((error: unknown) => {
          if (!hasStatus(error, 403)) throw error;
          printError(`You may not list ${name}, so they were not looked through.`);
        });
    }
  }

  try {
    const { groups } = await client.request<{ groups: Group[] }>("GET", "/apis");
    const wanted = groups.filter(({ name }) => [...WANTED].some((id) => id.slice(id.indexOf(".") + 1) === name));
    await Promise.all([
      listGroup("", "/api/v1"),
      ...wanted.map(({ name, preferredVersion }) => listGroup(name, `/apis/${preferredVersion.groupVersion}`)),
    ]);
    return objects;
  } catch (error) {
    const cure = "Choose another with --context, or give a dump with -f";
    throw new Error(`Could not read the cluster at ${server}. ${cure}. ${messageOf(error)}`, { cause: error });
  } finally {
    client.close();
  }
}
