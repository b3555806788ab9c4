import * as z from "zod";
import { duration, location, resourceGroup } from "./schema.ts";

const guid = z.guid("must be a GUID");
const armId = z.string().regex(/^\/subscriptions\/[^/]+(\/[^/]+)*$/i, "must be an ARM ID, starting /subscriptions/");
const https = z.url({ protocol: /^https$/, error: "must be an https address" });
const spreadRule = z.object({
  topologyKey: z.string().min(1),
  maxSkew: z.int().min(1),
  whenUnsatisfiable: z.enum(["DoNotSchedule", "ScheduleAnyway"]),
});

export const AKS_NODES = ["machines", "agent-pools"] as const;

export const clusterName = z
  .string()
  .regex(/^[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?$/, "must be 1 to 40 lower-case letters, digits and hyphens");

/** One entry of the operator's registry. Nothing inside the cluster can change it. */
export const clusterSchema = z.object({
  name: clusterName,
  mode: z.enum(["manage", "observe"]).default("manage"),
  /** The UID of `kube-system`, which tells this cluster from one rebuilt under the same name. */
  uid: z.string().min(1),
  server: https,
  /** PEM. */
  ca: z.string().min(1),
  /** `host:port` by which new nodes reach the API server, when that is not `server`. */
  joinAddress: z.string().optional(),
  access: z.discriminatedUnion("kind", [
    z.object({ kind: z.literal("entra") }),
    z.object({ kind: z.literal("kubeconfig"), secretUrl: https }),
  ]),
  /** Set for an AKS cluster, which may have agent pools. */
  aksID: armId.optional(),
  /** What an AKSNodeClass makes. Unset, agent pools. */
  aksNodes: z.enum(AKS_NODES, "must be machines or agent-pools").optional(),
  /** Whether AKS machines are ordered several to a call. Unset, off. */
  aksBatches: z.enum(["on", "off"], "must be on or off").optional(),
  /** Where the pods of an AKS cluster with Azure CNI Pod Subnet get their addresses. */
  podSubnet: z
    .object({ id: armId.optional(), allocation: z.enum(["DynamicIndividual", "StaticBlock"]).optional() })
    .optional(),
  relay: z
    .object({ namespace: z.string().default("joinery"), serviceAccount: z.string().default("joinery-relay") })
    .prefault({}),
  defaults: z.object({
    subscriptionID: guid,
    resourceGroup,
    location,
    vnetSubnetID: armId.optional(),
  }),
  /** Where machines may be made. A retired scope is only read and deleted from. */
  scopes: z.array(z.object({ subscriptionID: guid, resourceGroup, retired: z.boolean().optional() })).min(1),
  /** Subnets, NSGs, backend pools, images and identities that a class may name: each an ID, or a parent of one. */
  allowedIDs: z.array(armId).default([]),
  nodeIdentities: z.array(armId).default([]),
  sshPublicKey: z.string().optional(),
  caps: z.object({ nodes: z.int().min(0).optional(), pricePerHour: z.number().min(0).optional() }).default({}),
  /** Set while the fleet has commitments, which this cluster's passes then read. */
  commitments: z.literal(true).optional(),
  /** As Karpenter's PREFERENCE_POLICY, MIN_VALUES_POLICY and SCHEDULER_CONFIG. */
  scheduling: z
    .object({
      preferencePolicy: z.enum(["Respect", "Ignore"]).optional(),
      minValuesPolicy: z.enum(["Strict", "BestEffort"]).optional(),
      defaultSpread: z.array(spreadRule).optional(),
    })
    .optional(),
  ttlAfterNotRegistered: duration.default("15m"),
  /** Counted from registration. */
  ttlAfterNotInitialized: duration.default("30m"),
  /** The longest that a new node is kept for the pods that were planned onto it. */
  joinTogetherWait: duration.default("1m"),
  /** How soon a machine that is being made or deleted is read, when no event has come. */
  pollInterval: duration.default("1m"),
  /** How long a consolidation must stay valid before it starts. */
  validationPeriod: duration.default("15s"),
  collectInterval: duration.default("2m"),
  orphanGracePeriod: duration.default("5m"),
  maxCollectionsPerHour: z.int().min(1).default(20),
  /** The operator has confirmed that machines found orphaned before this time may be collected. */
  orphansConfirmedAt: z.iso.datetime().optional(),
  /** Set while disruption is paused. */
  pausedAt: z.iso.datetime().optional(),
  /** When the last pause ended. */
  resumedAt: z.iso.datetime().optional(),
});

export type Cluster = z.infer<typeof clusterSchema>;
export type Scope = Pick<Cluster["defaults"], "subscriptionID" | "resourceGroup">;

/** Sizes, prices, quota and unavailability all belong to one of these. */
export type Region = Pick<Cluster["defaults"], "subscriptionID" | "location">;
