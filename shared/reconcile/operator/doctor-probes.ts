import type { Cluster } from "../../api/cluster.ts";
import type { Read } from "../../api/read.ts";
import type { AutoscaledPool } from "../../report/doctor/autoscaled-pools.ts";
import type { Grant, KubeAccess } from "../../report/doctor/permissions.ts";

/** What doctor asks of Azure, and no pass does. As with `Cloud`, no method throws. */
export interface AzureProbes {
  /** The app's own permissions on a resource group or a resource. */
  grants(id: string): Promise<Read<Grant[]>>;
  /** IPv4 addresses. Undefined where the subnet does not show its range. */
  subnetRoom(id: string): Promise<Read<{ free: number; size: number } | undefined>>;
  /** Whether the subscription may use a resource provider, such as `Microsoft.Compute`. */
  isRegistered(subscriptionID: string, namespace: string): Promise<Read<boolean>>;
  /** Whether the AKS cluster's subscription has the preview feature for machines. */
  hasMachines(aksID: string): Promise<Read<boolean>>;
  /** The agent pools that AKS's own Cluster Autoscaler scales. */
  autoscaledPools(aksID: string): Promise<Read<AutoscaledPool[]>>;
  /** Whether Event Grid sends the subscription's resource events to some app's `vmEvents`. */
  sendsEvents(subscriptionID: string): Promise<Read<boolean>>;
}

export interface Probes extends AzureProbes {
  kubeAllows(cluster: Cluster, access: KubeAccess): Promise<boolean>;
  /** Whether the app has somewhere to send logs and metrics. */
  hasTelemetry: boolean;
}
