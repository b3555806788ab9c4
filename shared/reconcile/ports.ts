import type { Cluster, Region, Scope } from "../api/cluster.ts";
import type { Kind, Kinds, ObjectRef } from "../api/kinds.ts";
import type { Read } from "../api/read.ts";
import type { Image } from "../catalog/image.ts";
import type { NodeImage } from "../catalog/node-images.ts";
import type { Catalog } from "../catalog/types.ts";
import type { Commitment } from "../commitments/commitment.ts";
import type { ListedCommitment } from "../commitments/from-azure.ts";
import type { AksSettings } from "../lifecycle/versions/aks-releases.ts";
import type { MaintenanceWindow } from "../model/ledger/versions.ts";
import type {
  ListedPart,
  ListedResource,
  Machine,
  MachineSpec,
  NicOrDisk,
  PartToList,
  Quota,
  Tags,
  WriteResult,
} from "../model/machines/machines.ts";
import type { CapacityReservation } from "../model/machines/reservation-groups.ts";
import type { Point } from "../report/status/metric-names.ts";
import type { CompileSelector } from "../scheduling/devices/types.ts";

/** All that a pass may touch. */
export interface Ports {
  /** Tells this deployment's machines from those of another. */
  installation: string;
  kube(cluster: Cluster): Promise<Kube>;
  cloud: Cloud;
  blobs: Blobs;
  queue: Queue;
  telemetry: Telemetry;
  nowMs(): number;
  /** Only to bound a wait for something else. */
  sleep(ms: number): Promise<void>;
  /** Lets the instance attend to whatever else is ready, and waits for nothing. */
  giveWay(): Promise<void>;
  /** Unguessable lower-case letters and digits. */
  randomText(length: number): string;
  /** Loads the CEL library. */
  selectorCompiler(): Promise<CompileSelector>;
  /** The instance's own. It drops what is not used, and may be empty at any time. */
  cache: Map<string, unknown>;
}

/** `status` is the HTTP status, or 0 when no answer came. */
export class KubeError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export const hasStatus = (error: unknown, ...statuses: number[]): boolean =>
  error instanceof KubeError && statuses.includes(error.status);

export interface ListFilter {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
}

export interface Change<K extends Kind> {
  type: "changed" | "deleted";
  object: Kinds[K];
}

/** In order. `behind` gives only the first of them. `head` is the version that a list would have had. */
export type Changes<K extends Kind> =
  { state: "caughtUp" | "behind"; changes: Change<K>[]; resourceVersion: string; head?: string } | { state: "expired" };

/** What the caller has of a kind. `atLeast` is the version of a change that it is known to need. */
export interface Copy {
  resourceVersion: string;
  count: number;
  atLeast?: string;
}

/** Objects are raw JSON and carry their `kind`. Every failure is a KubeError. */
export interface Kube {
  /** Consistent and complete. `each` may shrink an item as its page arrives, so that a large list stays small. */
  list<K extends Kind>(
    kind: K,
    filter?: ListFilter,
    each?: (item: Kinds[K]) => Kinds[K],
    betweenPages?: (listVersion: string) => Promise<void>,
  ): Promise<{ items: Kinds[K][]; resourceVersion: string }>;
  /** Undefined only when the server says that this object does not exist. */
  get<K extends Kind>(kind: K, name: string, namespace?: string): Promise<Kinds[K] | undefined>;
  create<T extends Kinds[Kind]>(object: T): Promise<T>;
  /** A JSON merge patch. A `metadata.resourceVersion` in it is a precondition. */
  patch<T extends Kinds[Kind]>(ref: ObjectRef, patch: object, subresource?: "status"): Promise<T>;
  /** The ref's `uid` and `resourceVersion` are preconditions. An object that is already gone is no failure. */
  delete(ref: ObjectRef, gracePeriodSeconds?: number): Promise<void>;
  /** `blocked` is a disruption budget's refusal. */
  evict(pod: ObjectRef): Promise<"evicted" | "gone" | "blocked">;
  /** What happened to pods after a version, in order. It ends at `until`, or else once the backlog has been read. */
  podChanges(since: string, until?: string): Promise<Changes<"Pod">>;
  /** What a copy of any kind lacks. It has expired unless the changes bring it to `atLeast`, and to the server's count. */
  changes<K extends Kind>(kind: K, copy: Copy): Promise<Changes<K>>;
  /** Up to this many objects, a list costs less than `changes`. */
  cheapListSize: number;
}

/** No method throws, sleeps or waits for an operation. An ID says which kind of resource is meant. */
export interface Cloud {
  /** Create-only. */
  create(spec: MachineSpec): Promise<WriteResult | { state: "exists" }>;
  machine(id: string): Promise<Read<Machine>>;
  part(id: string): Promise<Read<NicOrDisk>>;
  /** A machine or a part. One that is already gone counts as accepted. */
  delete(id: string): Promise<WriteResult>;
  /** Replaces a machine's or a part's tags. */
  setTags(id: string, tags: Tags): Promise<WriteResult>;
  /**
   * VMs, NICs and disks that carry these tags, from Resource Graph. What is missing here may still exist. A brief search
   * leaves out attached parts, except in retired scopes: with them, 5,000 VMs take more pages than it allows at once.
   */
  search(scopes: Scope[], tags: Tags, isBrief?: boolean): Promise<Read<ListedResource[]>>;
  /** Every machine in one of the `aksCollections`, whoever made it. */
  list(collectionId: string): Promise<Read<ListedResource[]>>;
  /** A few pages of the same. All of a large cluster's would take more calls than AKS allows at once. */
  listPart(collectionId: string, part: PartToList): Promise<Read<ListedPart>>;
  /** An agent pool that holds AKS machines, and only while it has none. */
  deleteMachinesPool(id: string): Promise<WriteResult | { state: "absent" | "inUse" }>;
  aksSettings(aksID: string): Promise<Read<AksSettings>>;
  nodeImages(region: Region): Promise<Read<NodeImage[]>>;
  /** The one for node images. Absent when the cluster has none. */
  maintenanceWindow(aksID: string): Promise<Read<MaintenanceWindow>>;
  catalog(region: Region): Promise<Read<Catalog>>;
  /** The tenant's. The subscription is any that the app may read. */
  commitments(kind: Commitment["kind"], subscriptionID: string): Promise<Read<ListedCommitment[]>>;
  quota(region: Region): Promise<Read<Quota>>;
  /** Logical zone number to physical zone. */
  zoneMapping(region: Region): Promise<Read<Record<string, string>>>;
  /** By ID, or as `publisher:offer:sku:version`. */
  image(region: Region, id: string): Promise<Read<Image>>;
  reservationGroup(id: string): Promise<Read<{ location: string; reservations: CapacityReservation[] }>>;
  subnet(id: string): Promise<Read<{ location: string }>>;
}

export interface StoredText {
  text: string;
  etag: string;
}

export const HOLDER_BEATS_EVERY_MS = 1000;

/** One container. Every method throws when the outcome is unknown. */
export interface Blobs {
  /** Undefined when absent. Given the copy in hand, it returns that very object if the blob has not changed. */
  read(path: string, known?: StoredText): Promise<StoredText | undefined>;
  /** `expected` is an ETag, `absent` or `any`. Undefined means that the condition failed. */
  write(path: string, text: string, expected: string): Promise<StoredText | undefined>;
  remove(path: string): Promise<void>;
  list(prefix: string): Promise<string[]>;
  /**
   * Renewed until released or until the process dies, and the blob gets a new ETag at each of the holder's beats.
   * Undefined while another holds it. `takeover` breaks the lease of a blob that still has this ETag, and writes this text.
   */
  lease(path: string, takeover?: StoredText): Promise<{ release(): Promise<void> } | undefined>;
  /** Is told when a blob, or an entry in one, is not valid and has been left out. */
  onDamage?(message: string): void;
}

export interface WorkMessage {
  version: 1;
  cluster: string;
  /** A pass that started after this time has done the message's work. */
  dueAtMs: number;
  /** A pass asked for it, to meet a deadline. It brings no news of its own. */
  fromPass?: boolean;
}

export interface Queue {
  /** A message expires a few minutes after it is due, since the timer covers for it. */
  send(message: WorkMessage, delayMs: number): Promise<void>;
}

export type Fields = Record<string, string | number | boolean | undefined>;

export interface Telemetry {
  log(level: "info" | "warn" | "error", message: string, fields?: Fields): void;
  metric(...point: Point): void;
}

/** Whether the time that this instance has stored under the key is still to come. */
export const isResting = (ports: Pick<Ports, "cache" | "nowMs">, key: string): boolean =>
  ports.nowMs() < ((ports.cache.get(key) as number | undefined) ?? 0);
