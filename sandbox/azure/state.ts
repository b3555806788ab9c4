// All that the stand-in for Azure remembers.
import { sameId } from "../../shared/api/resource-id.ts";
import { memoized } from "../../shared/util/memo.ts";
import { pricesIn, skusIn } from "../catalog/catalog.ts";
import { Agenda } from "./agenda.ts";
import type { PoolProperties } from "./aks/pool-body.ts";
import type { Tags } from "./arm/tags.ts";
import type { VmBody } from "./compute/vm-body.ts";
import type { Control } from "./control.ts";
import { aksClusterIn, DEFAULT_SCOPES } from "./layout.ts";
import type { Failure } from "./refusal.ts";
import type {
  AzureCall,
  AzureMachine,
  AzureOptions,
  CapacityReservation,
  MachineChange,
  Principal,
  SizeShape,
} from "./types.ts";

export type ControlOf<Kind extends Control["kind"]> = Extract<Control, { kind: Kind }>;
export type CreateFault = ControlOf<"neverJoin" | "refuseCreate" | "failCreate">;
export type Actor = Principal | "outside";

/** A resource as ARM shows it. */
export interface Document {
  id: string;
  name: string;
  type: string;
  location?: string;
  tags?: Tags;
  properties: Record<string, unknown>;
  [field: string]: unknown;
}

export interface Operation {
  name: string;
  startedAtMs: number;
  endedAtMs?: number;
  status: "InProgress" | "Succeeded" | "Failed" | "Canceled";
  error?: Failure;
}

/** What VMs and agent pools have in common. */
export interface Instance {
  machine: AzureMachine;
  provisioning:
    "Creating" | "Updating" | "Upgrading" | "UpgradingNodeImageVersion" | "Succeeded" | "Failed" | "Deleting";
  power: "starting" | "running" | "stopped" | "deallocated";
  failure?: Failure;
  /** The latest create or delete. */
  operation: Operation;
  version: number;
  /** Tells Resource Graph. */
  changed(): void;
  /** Takes the resource, and all that goes with it, out of Azure. */
  remove(): void;
}

export interface Part {
  kind: "nic" | "disk";
  document: Document;
  attachedTo?: string;
  deleteWithVm: boolean;
  reservedUntilMs?: number;
}

export interface Vm extends Instance {
  body: VmBody;
  vmId: string;
  parts: Part[];
}

export interface Pool extends Instance {
  properties: PoolProperties;
  /** The second VM that it has during an upgrade. */
  surge?: AzureMachine;
}

/** A pool of the cluster's own, with any number of nodes. */
export interface UserPool {
  properties: PoolProperties;
  size: SizeShape;
  scaleSet: string;
  /** How many nodes it has ever had. */
  made: number;
  machines: AzureMachine[];
}

export interface AksMachine extends Pool {
  /** As it was sent. `properties` holds the same in an agent pool's layout. */
  body: { zones?: string[]; properties: Record<string, unknown> };
}

const BUILT_IN_CATALOG = { skusIn: memoized(skusIn), pricesIn: memoized(pricesIn) };

/** Every map is keyed in lower case, since Azure ignores case. */
export function createState(options: AzureOptions) {
  const scopes = options.scopes ?? DEFAULT_SCOPES;
  const aks = options.aks ?? scopes.slice(0, 1).map((scope) => aksClusterIn(scope));
  return {
    options,
    scopes,
    aks,
    subscriptions: [...new Set(scopes.map((scope) => scope.subscriptionID.toLowerCase()))],
    catalog: options.catalog ?? BUILT_IN_CATALOG,
    agenda: new Agenda(options.nowMs()),
    serial: 0,

    vms: new Map<string, Vm>(),
    pools: new Map<string, Pool>(),
    /** The first cluster's, by name. */
    userPools: new Map<string, UserPool>(),
    aksMachines: new Map<string, AksMachine>(),
    /** The agent pools of mode Machines, by ID. */
    machinePools: new Map<string, { name: string; readyAtMs: number }>(),
    parts: new Map<string, Part>(),
    operations: new Map<string, Operation>(),
    systemTopics: new Map<string, ControlOf<"systemTopic">>(),
    capacityReservations: new Map<string, CapacityReservation>(),
    secrets: new Map<string, { value: string; version: string }>(),
    tokens: new Map<string, { principal: Principal; audience: string; expiresAtMs: number }>(),
    /** vCPUs by `subscription/location/bucket`. */
    usage: new Map<string, number>(),
    buckets: new Map<string, { left: number; atMs: number }>(),
    graph: {
      rows: new Map<string, Document>(),
      pending: [] as { atMs: number; key: string; row: Document | undefined }[],
      windows: new Map<Principal, { used: number; endsAtMs: number }>(),
      lagMs: 5000,
      omitShare: 0,
      pageSize: 1000,
    },

    prices: { requestsPerMinute: 10, pageSize: 1000, used: 0, windowEndsAtMs: 0 },

    commitments: {
      mayRead: false,
      setAtMs: 0,
      reservations: [] as NonNullable<ControlOf<"commitments">["reservations"]>,
      savingsPlans: [] as NonNullable<ControlOf<"commitments">["savingsPlans"]>,
    },

    everMade: [] as AzureMachine[],
    calls: [] as AzureCall[],
    machineListeners: [] as ((change: MachineChange) => void)[],
    eventListeners: [] as ((event: Record<string, unknown>) => void)[],

    timing: { bootMs: 30_000, spread: 0.3, deleteMs: 10_000 },
    events: { schema: "EventGrid", dropNext: 0, dropShare: 0, duplicateShare: 0.1, maxDelayMs: 1000 },
    createFaults: [] as (CreateFault & { count: number })[],
    // In each of these lists the latest entry that matches wins.
    capacity: [] as ControlOf<"capacity">[],
    quotas: [] as ControlOf<"quota">[],
    roles: [] as ControlOf<"role">[],
    throttles: [] as (ControlOf<"throttle"> & { untilMs: number })[],
    outages: [] as (ControlOf<"outage"> & { untilMs: number })[],
    images: [] as ControlOf<"image">[],
    /** The subscriptions in which Microsoft.Compute is not registered. */
    unregistered: new Set<string>(),
    restrictions: [] as ControlOf<"restrictSize">[],
    omittedSkus: new Set<string>(),
    creationTimeHidden: false,
    foreignPools: 0,
    aksBusyUntilMs: 0,
    machinesApi: { registered: true, spotTaint: false, dropsFromBatches: false },
    /** The newest version of every node image, and the one that new nodes get. */
    nodeImages: { listed: "202601.05.0", given: "202601.05.0" },
    machinesDriftedUntilMs: 0,
    upgradedTo: undefined as string | undefined,
    maintenanceWindow: undefined as object | undefined,
  };
}

export type State = ReturnType<typeof createState>;

export const instances = (state: State) => [
  ...state.vms.values(),
  ...state.pools.values(),
  ...state.aksMachines.values(),
];

export const vmIdOf = ({ providerID }: AzureMachine) => providerID.slice("azure://".length);

/** Unique within one model, and the same on every replay. */
export const nextGuid = (state: State) => `5a4d0000-0000-4000-8000-${(++state.serial).toString(16).padStart(12, "0")}`;

export function nextAddress(state: State): string {
  const host = ++state.serial;
  return `10.224.${Math.floor(host / 250) % 256}.${(host % 250) + 4}`;
}

/** A control's field that was left out matches everything. */
export const matches = (wanted: string | undefined, actual: string | undefined) => !wanted || sameId(wanted, actual);

export const iso = (ms: number) => new Date(ms).toISOString();
