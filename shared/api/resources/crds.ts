import * as z from "zod";
import { capacityBufferSchema } from "./capacity-buffer.ts";
import { isJson, type Json } from "../conversion/json.ts";
import { nodeClaimV1beta1Schema, nodePoolV1beta1Schema } from "../conversion/v1beta1.ts";
import { KINDS, type Kind } from "../kinds.ts";
import { LABEL } from "../names.ts";
import { nodeClaimSchema } from "./node-claim.ts";
import { aksNodeClassSchema, azureNodeClassSchema } from "./node-class.ts";
import { nodeOverlaySchema } from "./node-overlay.ts";
import { nodePoolSchema } from "./node-pool.ts";
import { provisioningRequestSchema } from "./provisioning-request.ts";

const column = (name: string, jsonPath: string, type = "string") => ({ name, type, jsonPath });
const wide = (...columns: object[]) => columns.map((each) => ({ ...each, priority: 1 }));
const label = (name: string, key: string) => column(name, `.metadata.labels.${key.replaceAll(".", "\\.")}`);
const condition = (type: string) => column(type, `.status.conditions[?(@.type=="${type}")].status`);
const AGE = column("Age", ".metadata.creationTimestamp", "date");
const READY_AND_AGE = [condition("Ready"), AGE];

interface Definition {
  kind: Kind;
  description: string;
  schema: z.ZodType;
  v1beta1?: z.ZodType;
  /** A version that is served with the very same schema. */
  alias?: string;
  shortNames?: string[];
  scale?: object;
  columns: object[];
}

const DEFINITIONS: Definition[] = [
  {
    kind: "NodePool",
    description: "Which nodes may be made for pending pods, and when they may be taken away.",
    schema: nodePoolSchema,
    v1beta1: nodePoolV1beta1Schema,
    scale: { specReplicasPath: ".spec.replicas", statusReplicasPath: ".status.nodes" },
    columns: [
      column("NodeClass", ".spec.template.spec.nodeClassRef.name"),
      column("Nodes", ".status.nodes"),
      ...READY_AND_AGE,
      ...wide(
        column("Weight", ".spec.weight", "integer"),
        column("CPU", ".status.resources.cpu"),
        column("Memory", ".status.resources.memory"),
      ),
    ],
  },
  {
    kind: "NodeClaim",
    description: "The decision to run one node. Deleting it drains the node and deletes its machine.",
    schema: nodeClaimSchema,
    v1beta1: nodeClaimV1beta1Schema,
    columns: [
      label("Type", LABEL.instanceType),
      label("Capacity", LABEL.capacityType),
      label("Zone", LABEL.zone),
      column("Node", ".status.nodeName"),
      ...READY_AND_AGE,
      ...wide(
        column("ImageID", ".status.imageID"),
        column("ID", ".status.providerID"),
        label("NodePool", LABEL.nodePool),
        column("NodeClass", ".spec.nodeClassRef.name"),
        condition("Drifted"),
      ),
    ],
  },
  {
    kind: "NodeOverlay",
    description: "Changes the price or the extended resources that the planner sees for some sizes.",
    schema: nodeOverlaySchema,
    shortNames: ["overlays"],
    columns: [...READY_AND_AGE, ...wide(column("Weight", ".spec.weight", "integer"))],
  },
  {
    kind: "AzureNodeClass",
    description: "How to make a node from a plain Azure VM.",
    schema: azureNodeClassSchema,
    shortNames: ["aznc", "azncs"],
    columns: READY_AND_AGE,
  },
  {
    kind: "AKSNodeClass",
    description: "How to make a node on AKS.",
    schema: aksNodeClassSchema,
    alias: "v1alpha2",
    shortNames: ["aksnc", "aksncs"],
    columns: [...READY_AND_AGE, ...wide(column("ImageFamily", ".spec.imageFamily"))],
  },
  {
    kind: "CapacityBuffer",
    description: "Room to keep ready for pods that do not exist yet.",
    schema: capacityBufferSchema,
    shortNames: ["cb"],
    columns: [
      column("Replicas", ".status.replicas", "integer"),
      condition("Provisioning"),
      column("Reason", '.status.conditions[?(@.type=="Provisioning")].reason'),
      AGE,
    ],
  },
  {
    kind: "ProvisioningRequest",
    description: "Room for a group of pods that can only run together.",
    schema: provisioningRequestSchema,
    shortNames: ["provreq", "provreqs"],
    columns: [
      ...["Accepted", "Provisioned", "BookingExpired", "Failed"].map(condition),
      AGE,
      ...wide(column("Message", '.status.conditions[?(@.type=="Provisioned")].message')),
    ],
  },
];

/** Every kind with every version. Whoever installs them must drop `v1beta1` or add the conversion webhook. */
export function crds() {
  return DEFINITIONS.map(({ kind, description, schema, v1beta1, alias, shortNames, scale, columns }) => {
    const { apiVersion, plural, namespaced } = KINDS[kind];
    const [group = "", stored = ""] = apiVersion.split("/");
    const version = (name: string, source: z.ZodType) => ({
      name,
      served: true,
      storage: name === stored,
      // v1beta1 has no replicas to scale.
      subresources: { status: {}, ...(scale && name === stored && { scale }) },
      additionalPrinterColumns: columns,
      schema: { openAPIV3Schema: { description, ...rootSchema(source, kind) } },
    });
    return {
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: `${plural}.${group}` },
      spec: {
        group,
        scope: namespaced ? "Namespaced" : "Cluster",
        names: {
          kind,
          listKind: `${kind}List`,
          plural,
          singular: kind.toLowerCase(),
          shortNames,
          categories: group.startsWith("karpenter.") ? ["karpenter", "nap"] : undefined,
        },
        versions: [
          version(stored, schema),
          ...(v1beta1 ? [version("v1beta1", v1beta1)] : []),
          ...(alias ? [{ ...version(alias, schema), deprecated: true }] : []),
        ],
      },
    };
  });
}

function rootSchema(source: z.ZodType, kind: Kind): Json {
  const { properties } = structural(z.toJSONSchema(source, { io: "input" })) as { properties: Record<string, Json> };
  const { spec, status } = properties;
  // Only an AKSNodeClass can be made with no spec: in a cluster, an AzureNodeClass needs an image.
  const needsSpec = kind !== "AKSNodeClass";
  return {
    type: "object",
    required: needsSpec ? ["spec"] : undefined,
    properties: {
      apiVersion: { type: "string" },
      kind: { type: "string" },
      metadata: { type: "object" },
      spec: { ...spec, default: needsSpec ? undefined : spec?.default },
      status,
    },
  };
}

/** JSON Schema, cut down to what Kubernetes calls structural. */
function structural(schema: Json): Json {
  const { $schema, propertyNames, additionalProperties, properties, items, ...rest } = schema;
  if (rest["x-kubernetes-int-or-string"]) {
    delete rest.type;
    rest.anyOf = [{ type: "integer" }, { type: "string" }];
  }
  if (rest.maximum === Number.MAX_SAFE_INTEGER) delete rest.maximum;
  if (rest.minimum === Number.MIN_SAFE_INTEGER) delete rest.minimum;
  if (isJson(items)) rest.items = structural(items);
  if (isJson(additionalProperties)) rest.additionalProperties = structural(additionalProperties);
  if (isJson(properties)) {
    rest.properties = Object.fromEntries(
      Object.entries(properties).map(([name, field]) => [name, structural(field as Json)]),
    );
    // The API server checks a default against the rules as it stands, without its fields' own defaults.
    if (isJson(rest.default)) rest.default = defaultsOf(properties);
  }
  return rest;
}

const defaultsOf = (properties: Json): Json =>
  Object.fromEntries(
    Object.entries(properties).flatMap(([name, field]) =>
      isJson(field) && "default" in field ? [[name, field.default]] : [],
    ),
  );
