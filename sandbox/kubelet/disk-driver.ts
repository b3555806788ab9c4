// What Azure's disk driver has the kubelet publish for a node.
import type { Labels, Node } from "../../shared/api/core/kubernetes.ts";
import type { AzureMachine } from "../azure/types.ts";
import { ignoring, type Client } from "../http.ts";

export const DISK_ZONE = "topology.disk.csi.azure.com/zone";

/** Outside a zone, the driver gives an empty value. */
export const diskLabels = ({ location, zone }: AzureMachine): Labels => ({
  [DISK_ZONE]: zone ? `${location}-${zone}` : "",
});

/** A CSINode that someone else has made first stays as it is. */
export async function createCsiNode(api: Client, { metadata }: Node, { size }: AzureMachine): Promise<void> {
  const { name, uid } = metadata;
  const allocatable = size.maxDataDisks === undefined ? undefined : { count: size.maxDataDisks };
  const body = {
    metadata: { name, ownerReferences: [{ apiVersion: "v1", kind: "Node", name, uid }] },
    spec: { drivers: [{ name: "disk.csi.azure.com", nodeID: name, topologyKeys: [DISK_ZONE], allocatable }] },
  };
  await api.call("POST", "/apis/storage.k8s.io/v1/csinodes", { body }).catch(ignoring(409));
}
