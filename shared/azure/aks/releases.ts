// What an AKS cluster runs, what AKS has released, and when nodes may take it.
import type { ManagedClusterProperties } from "@azure/arm-containerservice/models";
import { parseNodeImage } from "../../catalog/node-images.ts";
import { maintenanceWindowSchema } from "../../model/ledger/versions.ts";
import type { Cloud } from "../../reconcile/ports.ts";
import { mapRead, readList, readResource, required, unreadable, type Ask } from "../answers.ts";

const WINDOW = "aksManagedNodeOSUpgradeSchedule";

export async function readAksSettings(ask: Ask, aksID: string): ReturnType<Cloud["aksSettings"]> {
  const call = { operation: "getAksCluster", path: aksID } as const;
  return mapRead(await readResource<{ properties: ManagedClusterProperties }>(ask, call), ({ properties }) => {
    const { provisioningState, currentKubernetesVersion, nodeResourceGroup, networkProfile } = properties;
    return {
      // In mid-upgrade, or after one that failed, the control plane may not have the version that is stated.
      ...(provisioningState === "Succeeded" && { kubernetesVersion: currentKubernetesVersion }),
      nodeResourceGroup,
      networkPlugin: networkProfile?.networkPlugin?.toLowerCase(),
      networkPolicy: networkProfile?.networkPolicy?.toLowerCase(),
    };
  });
}

export const readNodeImages = async (
  ask: Ask,
  { subscriptionID, location }: Parameters<Cloud["nodeImages"]>[0],
): ReturnType<Cloud["nodeImages"]> => {
  const path = `/subscriptions/${subscriptionID}/providers/Microsoft.ContainerService/locations/${location}/nodeImageVersions`;
  const read = await readList<{ fullName?: string }>(ask, { operation: "listNodeImages", path });
  return mapRead(required(read, path), (rows) =>
    rows
      .flatMap(({ fullName }) => parseNodeImage(fullName) ?? [])
      .filter(({ series }) => /^AKS(Ubuntu|AzureLinux)-/.test(series)),
  );
};

/** From the list, since a 404 for the one configuration could as well mean that the cluster cannot be seen. */
export async function readMaintenanceWindow(ask: Ask, aksID: string): ReturnType<Cloud["maintenanceWindow"]> {
  const path = `${aksID}/maintenanceConfigurations`;
  type Row = { name?: string; properties?: { maintenanceWindow?: unknown } };
  const read = required(await readList<Row>(ask, { operation: "listMaintenanceWindows", path }), path);
  if (read.state !== "found") return read;
  const row = read.value.find(({ name }) => name?.toLowerCase() === WINDOW.toLowerCase());
  if (!row) return { state: "absent" };
  const { data } = maintenanceWindowSchema.safeParse(row.properties?.maintenanceWindow);
  return data ? { state: "found", value: data } : unreadable(`${path}/${WINDOW}`);
}
