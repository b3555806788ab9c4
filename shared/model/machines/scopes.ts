// What a cluster's registry entry lets it use in Azure.
import type { Cluster, Scope } from "../../api/cluster.ts";
import { isWithin, parseResourceId, sameId } from "../../api/resource-id.ts";

/** The registry's entry for a scope, live or retired. */
export const findScope = (cluster: Cluster, scope: Partial<Scope> = {}): Cluster["scopes"][number] | undefined =>
  cluster.scopes.find(
    (each) => sameId(each.subscriptionID, scope.subscriptionID) && sameId(each.resourceGroup, scope.resourceGroup),
  );

export function mayLaunchIn(cluster: Cluster, scope: Partial<Scope>): boolean {
  const found = findScope(cluster, scope);
  return !!found && !found.retired;
}

/** Whether a class may name this subnet, NSG, backend pool, image or identity. */
export function mayName(cluster: Cluster, id: string): boolean {
  const granted = [...cluster.allowedIDs, ...cluster.nodeIdentities, cluster.defaults.vnetSubnetID];
  return granted.some((parent) => parent !== undefined && isWithin(id, parent));
}

export function outOfScope(cluster: Cluster, id: string): string {
  const { subscriptionID, resourceGroup, name } = parseResourceId(id) ?? {};
  return `${name ?? id} lies outside the cluster's scopes. Run: joinery cluster update ${cluster.name} --scope ${subscriptionID}/${resourceGroup}`;
}
