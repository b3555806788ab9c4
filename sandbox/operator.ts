// What a person does with kubectl, and waits for. The demo and the end-to-end tests are written in these words.
import { isTrue } from "../shared/api/core/conditions.ts";
import { OUR_KINDS, type Kind } from "../shared/api/kinds.ts";
import type { Azure } from "./azure/model.ts";
import type { SandboxCluster } from "./cluster.ts";
import { deployment, type PodOptions } from "./simulate/builders.ts";
import { waitFor } from "./wait.ts";

export function operatorOf(cluster: SandboxCluster, azure: Azure) {
  const { kube } = cluster;
  const list = async <K extends Kind>(kind: K) => (await kube.list(kind)).items;
  const pods = async (app: string) => (await kube.list("Pod", { labelSelector: `app=${app}` })).items;
  const apply = (...items: object[]) =>
    cluster.kubectl(["apply", "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  const apps = "/apis/apps/v1/namespaces/default";
  const deployments = `${apps}/deployments`;

  return {
    list,
    pods,
    apply,

    async deploy(name: string, replicas: number, options?: PodOptions): Promise<void> {
      const { metadata, spec } = deployment(name, replicas, options);
      const body = { metadata, spec: { ...spec, selector: { matchLabels: { app: name } } } };
      await cluster.plane.admin.call("POST", deployments, { body });
    },

    async scale(name: string, replicas: number): Promise<void> {
      await cluster.plane.admin.call("PATCH", `${deployments}/${name}`, { body: { spec: { replicas } } });
    },

    /** Waits until exactly this many of a workload's pods exist, and all run on a machine that is up. */
    running: (app: string, count: number) =>
      waitFor(`${count} pods of ${app} are running`, async () => {
        const up = new Set(azure.machines().flatMap(({ name, state }) => (state === "running" ? [name] : [])));
        const found = await pods(app);
        const run = found.every(
          ({ metadata, spec, status }) =>
            status?.phase === "Running" && !metadata.deletionTimestamp && up.has(spec.nodeName ?? ""),
        );
        return run && found.length === count && found;
      }),

    readyClaims: () =>
      waitFor("every claim is Ready", async () => {
        const claims = await list("NodeClaim");
        return (
          claims.length > 0 &&
          claims.every((claim) => isTrue(claim, "Ready") && !claim.metadata.deletionTimestamp) &&
          claims
        );
      }),

    /** Deletes every workload, pool, claim and class, and waits until they and the Nodes have gone. */
    async removeAll(): Promise<void> {
      // The pods go first, or those of a deleted pool would be given nodes by the next.
      for (const path of [deployments, `${apps}/replicasets`, "/api/v1/namespaces/default/pods"]) {
        await cluster.plane.admin.call("DELETE", path);
      }
      for (const kind of OUR_KINDS) {
        for (const { metadata } of await list(kind)) await kube.delete({ kind, name: metadata.name });
      }
      await waitFor("the cluster is empty", async () => {
        const lists = await Promise.all([...OUR_KINDS, "Node" as const].map(list));
        return lists.flat().length === 0;
      });
    },
  };
}

export type Operator = ReturnType<typeof operatorOf>;
