import * as z from "zod";

const ms = z.number().min(0);
const share = z.number().min(0).max(1);
export const text = z.string().min(1);

/** Picks the creates that a fault hits: the next `count` (default 1) that match. A count of 0 lifts such faults. */
const creates = {
  count: z.int().min(0).optional(),
  size: text.optional(),
  subscriptionID: text.optional(),
  nameContains: text.optional(),
};
/** A machine's name, ARM ID or provider ID. */
const machine = text;
const version = z.string().regex(/^\d+\.\d+\.\d+$/, "must be three numbers with dots between them");
/** With no `subscriptionID` it is shared. `utilization` is the percentage that Azure reports as used. */
const commitment = {
  name: text,
  subscriptionID: text.optional(),
  resourceGroup: text.optional(),
  expiresAtMs: ms.optional(),
  utilization: z.number().min(0).max(100).optional(),
};
export const control = <Kind extends string, Shape extends z.ZodRawShape>(kind: Kind, shape: Shape) =>
  z.strictObject({ kind: z.literal(kind), ...shape });

/** Every way to make the stand-in misbehave. Leaving out `subscriptionID` means every subscription. */
export const controlSchema = z.discriminatedUnion("kind", [
  /** Each machine takes `ms`, give or take `spread` of it (default 0.3). At the start: 30 s, and 10 s to delete. */
  control("bootTime", { ms, spread: share.optional(), deleteMs: ms.optional() }),
  control("neverJoin", creates),
  control("refuseCreate", {
    ...creates,
    code: text.optional(),
    message: text.optional(),
    status: z.int().min(400).max(599).optional(),
  }),
  /** The create is accepted and fails later. With `leavesNic`, deleting the VM leaves its NIC behind. */
  control("failCreate", {
    ...creates,
    code: text.optional(),
    message: text.optional(),
    stillBoots: z.boolean().optional(),
    leavesNic: z.boolean().optional(),
  }),
  /** Creates that match fail late, for want of capacity. `zone` is logical, such as `1`. */
  control("capacity", {
    available: z.boolean(),
    size: text.optional(),
    zone: text.optional(),
    spot: z.boolean().optional(),
    subscriptionID: text.optional(),
    location: text.optional(),
  }),
  /** `bucket` is a family, `cores` or `lowPriorityCores`. */
  control("quota", { bucket: text, limit: z.int().min(0), subscriptionID: text.optional() }),
  /** Sets one reservation of the capacity reservation group named `group`, in the subscription's first scope. */
  control("capacityReservation", {
    group: text,
    size: text,
    zone: text.optional(),
    quantity: z.int().min(0),
    usedByOthers: z.int().min(0).max(10_000).optional(),
    subscriptionID: text.optional(),
  }),
  /** Adds a restriction to the SKU list, of these zones or else of the whole region. */
  control("restrictSize", { size: text, zones: z.array(text).optional(), subscriptionID: text.optional() }),
  /** `name` is a gallery image's, or a marketplace SKU. Changes what is given of its definition, and publishes `version`. */
  control("image", {
    name: text,
    version: z
      .string()
      .regex(/^\d+\.\d+\.\d+$/, "must be like 1.2.0")
      .optional(),
    excludeFromLatest: z.boolean().optional(),
    architecture: z.enum(["x64", "Arm64"]).optional(),
    generation: z.enum(["V1", "V2"]).optional(),
    controllers: z.array(z.enum(["SCSI", "NVMe"])).optional(),
    securityType: z.enum(["Standard", "TrustedLaunchSupported", "TrustedLaunch", "ConfidentialVM"]).optional(),
    plan: z.strictObject({ name: text, publisher: text, product: text }).optional(),
  }),
  /** The app's calls get 429 for this long. 0 lifts it. */
  control("throttle", {
    forMs: ms,
    calls: z.enum(["all", "reads", "writes", "deletes", "graph"]).optional(),
    subscriptionID: text.optional(),
  }),
  /** The app's calls get this status (default 503), and Resource Graph leaves the subscription out. 0 lifts it. */
  control("outage", {
    forMs: ms,
    status: z.int().min(400).max(599).optional(),
    subscriptionID: text.optional(),
    pathContains: text.optional(),
  }),
  /** Replaces the actions that the app may perform, in one resource group or else everywhere. */
  control("role", { actions: z.array(text), subscriptionID: text.optional(), resourceGroup: text.optional() }),
  /** Changes only what is given. Each event waits up to `maxDelayMs`, which is what reorders them. */
  control("events", {
    schema: z.enum(["EventGrid", "CloudEvents"]).optional(),
    dropNext: z.int().min(0).optional(),
    dropShare: share.optional(),
    duplicateShare: share.optional(),
    maxDelayMs: ms.optional(),
  }),
  /** Changes only what is given. `omitShare` of the rows go missing from each reply. */
  control("graph", {
    lagMs: ms.optional(),
    omitShare: share.optional(),
    pageSize: z.int().min(1).max(1000).optional(),
  }),
  /** Changes only what is given. At the start the price list answers 10 requests a minute, with 1,000 rows each. */
  control("prices", { requestsPerMinute: z.int().min(0).optional(), pageSize: z.int().min(1).optional() }),
  /** Whether the subscription has registered Microsoft.Compute. Without it, no VM can be made. */
  control("computeProvider", { subscriptionID: text, registered: z.boolean() }),
  /** These sizes are left out of the SKU list, though they can still be made. An empty list lifts it. */
  control("partialSkus", { omit: z.array(text) }),
  control("hideCreationTime", { hidden: z.boolean() }),
  /** Evicts the spot machine named, or else `count` of those running (default: all). */
  control("evictSpot", { machine: machine.optional(), count: z.int().min(1).optional(), noticeMs: ms.optional() }),
  control("deleteMachine", { machine }),
  control("deallocateMachine", { machine }),
  /** A shutdown inside the guest: no ARM call, only a health event. */
  control("stopMachine", { machine }),
  /** Azure moves a VM off a failed host, and says so. Its kubelet is not heard from again. */
  control("healMachine", { machine }),
  /** A running VM that no claim asked for. `like` copies another machine's scope, size and tags; `tags` go on top. */
  control("leakVm", {
    name: text,
    like: machine.optional(),
    tags: z.record(z.string(), z.string()).optional(),
    subscriptionID: text.optional(),
    resourceGroup: text.optional(),
    size: text.optional(),
    customData: z.string().optional(),
    ageMs: ms.optional(),
  }),
  /** Gives each AKS cluster this many pools of other people's, beside `system`. They count towards its 100. */
  control("otherAgentPools", { count: z.int().min(0).max(99) }),
  /** An ordinary pool whose nodes join. Sent again, it changes only the counts. `maxCount` shows it as autoscaled. */
  control("userPool", {
    name: z.string().regex(/^[a-z][a-z0-9]{0,11}$/, "must be 1 to 12 lower-case letters and digits"),
    count: z.int().min(0).max(100),
    minCount: z.int().min(0).optional(),
    maxCount: z.int().min(1).optional(),
    size: text.optional(),
    zones: z.array(z.enum(["1", "2", "3"])).optional(),
    spot: z.boolean().optional(),
    labels: z.record(z.string(), z.string()).optional(),
    taints: z.array(text).optional(),
  }),
  /** An operation on the AKS cluster itself is in progress, so its pools cannot be changed. */
  control("aksBusy", { forMs: ms }),
  /** Changes only what is given. At the start the feature is registered, spot has no taint and batches are whole. */
  control("aksMachines", {
    registered: z.boolean().optional(),
    spotTaint: z.boolean().optional(),
    dropsFromBatches: z.boolean().optional(),
  }),
  /** AKS upgrades every ordinary pool in place. With `keepsSurge`, the surge node stays and the old one goes. */
  control("aksUpgradePools", { keepsSurge: z.boolean().optional() }),
  /** Publishes this version of every node image. With `listedOnly`, new nodes still get the one before. */
  control("aksNodeImage", { version, listedOnly: z.boolean().optional() }),
  /** Upgrades the control plane alone. */
  control("aksKubernetesVersion", { version }),
  /** AKS marks every machine that exists for recreation. With `newOnesToo`, also all that are made later. */
  control("aksMachineDrift", { newOnesToo: z.boolean().optional() }),
  /** The window for node images, in UTC: daily, or on `dayOfWeek`. With no `startTime`, there is none. */
  control("aksMaintenanceWindow", {
    startTime: z
      .string()
      .regex(/^\d\d:\d\d$/, "must be a time such as 02:00")
      .optional(),
    durationHours: z.int().min(4).max(24).optional(),
    dayOfWeek: z.enum(["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]).optional(),
  }),
  /** Changes only what is given. At the start the tenant has none, and the app may not read them. */
  control("commitments", {
    mayRead: z.boolean().optional(),
    reservations: z
      .array(
        z.strictObject({
          ...commitment,
          size: text,
          location: text.optional(),
          quantity: z.int().min(1),
          flexible: z.boolean().optional(),
        }),
      )
      .optional(),
    savingsPlans: z
      .array(
        z.strictObject({ ...commitment, dollarsPerHour: z.number().min(0), term: z.enum(["P1Y", "P3Y"]).optional() }),
      )
      .optional(),
  }),
  /** Stores a Key Vault secret, or with no value removes it. */
  control("secret", { name: text, value: z.string().optional() }),
  /** Adds an Event Grid system topic, with an event subscription for each endpoint. */
  control("systemTopic", {
    subscriptionID: text,
    name: text,
    topicType: text,
    functionIDs: z.array(text).optional(),
  }),
]);

export type Control = z.infer<typeof controlSchema>;
