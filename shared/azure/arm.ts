/** Calls that share one of Azure's request limits. */
export type Lane = "reads" | "writes" | "deletes" | "graph" | "prices" | "credentials";

const operation = (method: string, lane: Lane, apiVersion: string, query: Record<string, string> = {}) => ({
  method,
  lane,
  query: { "api-version": apiVersion, ...query },
});

const [VM, DISK, NETWORK, AKS] = ["2026-04-01", "2026-03-02", "2026-05-01", "2026-06-01"];

/** Only a preview can make machines. */
const AKS_PREVIEW = "2026-08-02-preview";

/** Every call that the app makes to Azure's control plane, as it goes over the wire. */
export const OPERATIONS = {
  createVm: operation("PUT", "writes", VM),
  getVm: operation("GET", "reads", VM, { $expand: "instanceView" }),
  tagVm: operation("PATCH", "writes", VM),
  // The node has been drained, so a clean shutdown would only add billed time.
  deleteVm: operation("DELETE", "deletes", VM, { forceDeletion: "true" }),
  getDisk: operation("GET", "reads", DISK),
  tagDisk: operation("PATCH", "writes", DISK),
  deleteDisk: operation("DELETE", "deletes", DISK),
  getImage: operation("GET", "reads", VM),
  getGalleryImage: operation("GET", "reads", "2026-03-03"),
  getReservationGroup: operation("GET", "reads", VM, { $expand: "instanceView" }),
  listCapacityReservations: operation("GET", "reads", VM),
  listSkus: operation("GET", "reads", "2021-07-01"),
  listUsages: operation("GET", "reads", VM),
  listCommitments: operation("GET", "reads", "2022-11-01"),
  listReservableSizes: operation("GET", "reads", "2022-11-01", { reservedResourceType: "VirtualMachines" }),
  listLocations: operation("GET", "reads", "2022-12-01"),
  getProvider: operation("GET", "reads", "2021-04-01"),
  listPermissions: operation("GET", "reads", "2022-04-01"),
  listEventGrid: operation("GET", "reads", "2022-06-15"),
  getNic: operation("GET", "reads", NETWORK),
  tagNic: operation("PATCH", "writes", NETWORK),
  deleteNic: operation("DELETE", "deletes", NETWORK),
  getSubnet: operation("GET", "reads", NETWORK),
  getVirtualNetwork: operation("GET", "reads", NETWORK),
  getAksCluster: operation("GET", "reads", AKS),
  // Counted apart, so that a pause in launches or reads does not lock the app out of a cluster.
  listAksCredentials: operation("POST", "credentials", AKS),
  putAgentPool: operation("PUT", "writes", AKS),
  getAgentPool: operation("GET", "reads", AKS),
  deleteAgentPool: operation("DELETE", "deletes", AKS),
  listAgentPools: operation("GET", "reads", AKS),
  listAgentPoolMachines: operation("GET", "reads", AKS),
  putMachinesPool: operation("PUT", "writes", AKS_PREVIEW),
  createAksMachine: operation("PUT", "writes", AKS_PREVIEW),
  getAksMachine: operation("GET", "reads", AKS_PREVIEW, { $expand: "instanceView" }),
  tagAksMachine: operation("PUT", "writes", AKS_PREVIEW),
  // To ARM, a POST is a write.
  deleteAksMachines: operation("POST", "writes", AKS_PREVIEW),
  listAksMachines: operation("GET", "reads", AKS_PREVIEW),
  getFeature: operation("GET", "reads", "2021-07-01"),
  listMaintenanceWindows: operation("GET", "reads", AKS),
  // It needs no registered feature, though only previews have it.
  listNodeImages: operation("GET", "reads", AKS_PREVIEW),
  search: operation("POST", "graph", "2024-04-01"),
  listPrices: operation("GET", "prices", "2023-01-01-preview"),
};

export type Operation = keyof typeof OPERATIONS;

export interface ArmCall {
  operation: Operation;
  path: string;
  filter?: string;
  /** Beside the operation's own. */
  query?: Record<string, string>;
  /** For a later page: the link that the one before gave. */
  link?: string;
  /** Upkeep, which gives way to all other calls. */
  isRoutine?: boolean;
  ifMatch?: string;
  ifNoneMatch?: string;
  /** In lower case. */
  headers?: Record<string, string>;
  /** The SDK's model, where it has one. */
  body?: object;
}

export interface ArmAnswer {
  /** 0 when no answer came. */
  status: number;
  /** Lower-case names. */
  headers: Record<string, string | undefined>;
  body?: unknown;
}

/** One request: no retry, no polling. */
export type Send = (call: ArmCall) => Promise<ArmAnswer>;

/** Path and query. A link's host is dropped, so that a token goes only where the settings say. */
export function targetOf({ operation, path, filter, query: more, link }: ArmCall): string {
  const next = link === undefined ? null : URL.parse(link);
  if (next) return next.pathname.replace(/^\/+/, "/") + next.search;
  const query = Object.entries({ ...OPERATIONS[operation].query, ...more, ...(filter && { $filter: filter }) });
  return `${path}?${query.map(([name, value]) => `${name}=${encodeURIComponent(value)}`).join("&")}`;
}

export const subscriptionOf = (path: string) => /^\/subscriptions\/([^/]+)/i.exec(path)?.[1]?.toLowerCase();

/** The ID of the resource that a subnet or an agent pool belongs to. */
export const parentOf = (id: string) => id.split("/").slice(0, -2).join("/");
