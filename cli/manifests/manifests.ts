import { capacityBufferSchema } from "../../shared/api/resources/capacity-buffer.ts";
import { isClassKind, KINDS, type Kinds } from "../../shared/api/kinds.ts";
import type { LimitRange, ObjectMeta, RuntimeClass } from "../../shared/api/core/kubernetes.ts";
import { aksNodeClassSchema, azureNodeClassSchema, type NodeClass } from "../../shared/api/resources/node-class.ts";
import { nodeOverlaySchema } from "../../shared/api/resources/node-overlay.ts";
import { nodePoolSchema } from "../../shared/api/resources/node-pool.ts";
import { provisioningRequestSchema } from "../../shared/api/resources/provisioning-request.ts";
import type { Image } from "../../shared/catalog/image.ts";
import { idOf } from "../../shared/scheduling/pods/pod-terms.ts";
import { UsageError } from "../errors.ts";
import { checkedBy } from "./checked.ts";
import { documentsIn, isFields, listItems, withoutNulls, type Fields } from "./documents.ts";
import type { SourceFile } from "./files.ts";
import { applyOthers, type Other } from "./other-kinds.ts";
import { groupOf } from "./pod-makers.ts";
import { BUILT_IN_SCHEMAS } from "./schemas.ts";
import { upgraded } from "./upgrade.ts";
import type { Workload } from "./workload.ts";

const SCHEMAS = {
  ...BUILT_IN_SCHEMAS,
  NodePool: nodePoolSchema,
  NodeOverlay: nodeOverlaySchema,
  AzureNodeClass: azureNodeClassSchema,
  AKSNodeClass: aksNodeClassSchema,
  CapacityBuffer: capacityBufferSchema,
  ProvisioningRequest: provisioningRequestSchema,
};
type ReadKind = keyof typeof SCHEMAS;

const API_VERSIONS: Record<ReadKind, { apiVersion: string; namespaced: boolean }> = {
  ...KINDS,
  Job: { apiVersion: "batch/v1", namespaced: true },
  LimitRange: { apiVersion: "v1", namespaced: true },
  RuntimeClass: { apiVersion: "node.k8s.io/v1", namespaced: false },
};

const OLDER_VERSIONS: Record<string, string> = {
  NodePool: "karpenter.sh/v1beta1",
  AKSNodeClass: "karpenter.azure.com/v1alpha2",
};

type Typed = Omit<Kinds, Workload["kind"]> & { LimitRange: LimitRange; RuntimeClass: RuntimeClass };

export type Objects = { [K in ReadKind]: (K extends keyof Typed ? Typed[K] : Workload)[] } & { made: Workload[] };

export interface Manifests {
  objects: Objects;
  /** How many objects of each other kind there were. */
  skipped: Record<string, number>;
  notes: string[];
  /** Files may lack whole kinds, which a cluster that is read does not. */
  fromFiles?: boolean;
  /** What Azure says of each AzureNodeClass's image, by the class's name. */
  images?: Map<string, Image>;
}

/**
 * Checks every object and gives it its defaults. Throws a UsageError that names the file, document and field.
 * A plan evicts nothing, so by default budgets are skipped.
 */
export function parseManifests(files: SourceFile[], unread = ["PodDisruptionBudget"]): Manifests {
  const read = new Map<string, { kind: ReadKind; object: unknown; where: string }>();
  const skipped = new Map<string, number>();
  const notes: string[] = [];
  const others: Other[] = [];

  const skip = (kind: string) => void skipped.set(kind, (skipped.get(kind) ?? 0) + 1);
  const add = (value: unknown, where: string, file: SourceFile): void => {
    const items = listItems(value);
    if (items) return items.forEach((item, index) => add(item, `${where}, item ${index + 1}`, file));
    if (value === null) return;
    if (!isFields(value) || typeof value.kind !== "string") {
      const problem = `${where}: not a Kubernetes object, since it has no kind`;
      if (!file.found || (isFields(value) && "apiVersion" in value && "metadata" in value))
        throw new UsageError(problem);
      return skip("without a kind");
    }
    const kind = unread.includes(value.kind) ? undefined : kindOf(value.kind, value.apiVersion, where);
    if (!kind) return void others.push({ object: value, where });

    const object = checked(kind, withoutNulls(value) as Fields, where, read.size);
    const id = `${kind} ${API_VERSIONS[kind].namespaced ? idOf(object) : object.metadata.name}`;
    const earlier = read.get(id);
    if (earlier) notes.push(`${where}: ${id} replaces the one in ${earlier.where}, as it would with kubectl apply.`);
    read.set(id, { kind, object, where });
  };
  for (const file of inParts(files)) {
    const documents = documentsIn(file).filter(({ value }) => value !== null);
    if (documents.length === 0) notes.push(`${file.name} is empty.`);
    for (const { value, where } of documents) add(value, where, file);
  }

  const lists = Object.fromEntries([...Object.keys(SCHEMAS), "made"].map((kind): [string, unknown[]] => [kind, []]));
  for (const { kind, object } of read.values()) lists[kind]?.push(object);
  const objects = lists as Objects;
  for (const { kind } of applyOthers(others, objects, notes)) skip(String(kind));
  return { objects, skipped: Object.fromEntries(skipped), notes, fromFiles: true };
}

function* inParts(files: SourceFile[]): Generator<SourceFile> {
  for (const file of files) yield* file.parts?.() ?? [file];
}

/** The class that a pool names, if the input has it. */
export const classNamed = (objects: Objects, { kind, name }: { kind: string; name: string }): NodeClass | undefined =>
  isClassKind(kind) ? objects[kind].find(({ metadata }) => metadata.name === name) : undefined;

/** An object that the input left out. */
export const withDefaults = <K extends ReadKind>(kind: K, name: string, spec: Fields) =>
  checked(kind, { kind, metadata: { name }, spec }, "By default", 0) as Objects[K][number];

/** Nothing for a kind that planning does not read, such as another project's `Job`. */
function kindOf(name: string, apiVersion: unknown, where: string): ReadKind | undefined {
  if (!Object.hasOwn(SCHEMAS, name)) {
    // Skipping a misspelt kind would make the plan look cheaper than it is.
    const letters = name.normalize("NFKC").replace(/\W/g, "").toLowerCase();
    const meant = Object.keys(SCHEMAS).find((kind) => kind.toLowerCase() === letters);
    if (meant) throw new UsageError(`${where}: kind: ${JSON.stringify(name)} is not a kind; use ${meant}`);
    return undefined;
  }
  const expected = API_VERSIONS[name as ReadKind].apiVersion;
  if (typeof apiVersion !== "string") throw new UsageError(`${where}: apiVersion is required; use ${expected}`);
  const [group, expectedGroup] = [apiVersion, expected].map(groupOf);
  if (apiVersion === expected || OLDER_VERSIONS[name] === apiVersion) return name as ReadKind;
  if (group !== expectedGroup && group?.includes(".")) return undefined;
  throw new UsageError(`${where}: apiVersion: ${name} is not served as ${apiVersion}; use ${expected}`);
}

function checked(kind: ReadKind, object: Fields, where: string, serial: number): { metadata: ObjectMeta } {
  const metadata = isFields(object.metadata) ? object.metadata : {};
  if (typeof metadata.generateName === "string") metadata.name ??= `${metadata.generateName}${serial}`;
  const subject = `${where} (${kind}${typeof metadata.name === "string" ? ` ${metadata.name}` : ""})`;
  if (typeof metadata.name === "string" && !/^[\w.-]+$/.test(metadata.name))
    throw new UsageError(`${subject}: metadata.name: must be letters, digits, dashes and dots`);
  const current = { ...upgraded(object, subject), apiVersion: API_VERSIONS[kind].apiVersion };
  return checkedBy(SCHEMAS[kind], current, subject);
}
