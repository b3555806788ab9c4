// What AKS does to a Node that it upgrades.
import type { Node, Pod } from "../../shared/api/core/kubernetes.ts";
import type { ControlPlane } from "../control-plane.ts";
import { ignoring } from "../http.ts";

export const isDrainedByAks = ({ metadata, status }: Pod): boolean =>
  !metadata.ownerReferences?.some(({ kind }) => kind === "DaemonSet") &&
  !["Succeeded", "Failed"].includes(status?.phase ?? "");

/** Cordons it, and evicts its pods or else deletes it. */
export async function drainStep(admin: ControlPlane["admin"], { metadata, spec }: Node): Promise<void> {
  const path = `/api/v1/nodes/${metadata.name}`;
  if (!spec.unschedulable) await admin.call("PATCH", path, { body: { spec: { unschedulable: true } } });
  const listed = await admin.call<{ items: Pod[] }>(
    "GET",
    `/api/v1/pods?fieldSelector=spec.nodeName%3D${metadata.name}`,
  );
  const pods = listed.items.filter(isDrainedByAks);
  for (const { name, namespace } of pods.map((pod) => pod.metadata)) {
    const body = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name, namespace } };
    await admin
      .call("POST", `/api/v1/namespaces/${namespace}/pods/${name}/eviction`, { body })
      .catch(ignoring(404, 429));
  }
  if (pods.length === 0) await admin.call("DELETE", path).catch(ignoring(404));
}
