// The hashes of pools and classes, by which drift is told.
import { createHash } from "node:crypto";
import { parseDuration } from "../../util/duration.ts";
import { perObject } from "../../util/memo.ts";
import type { Taint } from "../core/kubernetes.ts";
import { nodeClassLabel, GROUP } from "../names.ts";
import type { AKSNodeClass, NodeClass } from "./node-class.ts";
import type { NodePool } from "./node-pool.ts";

export const POOL_HASH_VERSION = "v3";

/** Differs from Karpenter's versions, whose class hashes are made another way. */
const CLASS_HASH_VERSION = "joinery-v1";

/** Undefined stands for a field that is not set, and so not hashed. */
type Hash = bigint | undefined;

function fnv1(bytes: Uint8Array): bigint {
  let hash = 0xcbf29ce484222325n;
  for (const byte of bytes) hash = BigInt.asUintN(64, hash * 0x100000001b3n) ^ BigInt(byte);
  return hash;
}

function ofNumbers(...numbers: bigint[]): bigint {
  const bytes = Buffer.alloc(8 * numbers.length);
  numbers.forEach((number, index) => bytes.writeBigUInt64LE(BigInt.asUintN(64, number), 8 * index));
  return fnv1(bytes);
}

const ofText = (text: string): bigint => fnv1(Buffer.from(text));
const ofField = (text: string | undefined): Hash => (text ? ofText(text) : undefined);
const xor = (hashes: Hash[]): bigint => hashes.reduce<bigint>((all, hash) => all ^ (hash ?? 0n), 0n);

const ofMap = (map: Record<string, string> | undefined): Hash =>
  map && ofNumbers(xor(Object.entries(map).map(([key, value]) => ofNumbers(ofText(key), ofText(value)))));

function ofRecord(type: string, fields: Record<string, Hash>): Hash {
  let hash: Hash;
  for (const [name, value] of Object.entries(fields)) {
    if (value !== undefined) hash = ofNumbers((hash ?? ofText(type)) ^ ofNumbers(ofText(name), value));
  }
  return hash;
}

const ofTaint = ({ key, value, effect }: Taint): Hash =>
  ofRecord("Taint", { Key: ofField(key), Value: ofField(value), Effect: ofField(effect) });

function ofDuration(text: string | undefined): Hash {
  const ms = parseDuration(text ?? "Never") ?? Infinity;
  return ms === Infinity ? undefined : ofNumbers(BigInt(Math.round(ms)) * 1_000_000n);
}

function ofGracePeriod(text: string | undefined): Hash {
  if (text === undefined) return undefined;
  // At zero the record stays and only its field goes.
  return parseDuration(text) === 0 ? ofText("Duration") : ofRecord("Duration", { Duration: ofDuration(text) });
}

/** Equal to Karpenter's `karpenter.sh/nodepool-hash`, so that nodes taken over from it do not drift. */
export const poolHash = (pool: NodePool): string => templateHash(pool.spec.template);

const templateHash = perObject(({ metadata, spec }: NodePool["spec"]["template"]): string => {
  const { kind, name, group } = spec.nodeClassRef;
  const hash = ofRecord("NodeClaimTemplate", {
    ObjectMeta: ofRecord("ObjectMeta", { Labels: ofMap(metadata?.labels), Annotations: ofMap(metadata?.annotations) }),
    Spec: ofRecord("NodeClaimTemplateSpec", {
      Taints: spec.taints && xor(spec.taints.map(ofTaint)),
      StartupTaints: spec.startupTaints && xor(spec.startupTaints.map(ofTaint)),
      NodeClassRef: ofRecord("NodeClassReference", { Kind: ofField(kind), Name: ofField(name), Group: ofField(group) }),
      TerminationGracePeriod: ofGracePeriod(spec.terminationGracePeriod),
      ExpireAfter: ofRecord("NillableDuration", { Duration: ofDuration(spec.expireAfter) }),
    }),
  });
  return String(hash);
});

/** Key order, list order and empty fields make no difference. Undefined when nothing is set. */
function canonicalJson(value: unknown): string | undefined {
  if (value === undefined || value === null || value === "") return undefined;
  if (typeof value !== "object") return JSON.stringify(value);
  const parts = Object.entries(value).flatMap(([key, field]) => {
    const json = canonicalJson(field);
    return json === undefined ? [] : [Array.isArray(value) ? json : `${JSON.stringify(key)}:${json}`];
  });
  return parts.length > 0 ? `{${parts.sort().join()}}` : undefined;
}

/** Tags are updated in place, and what `kubeletSettingsFor` reads is compared by value, so neither is hashed. */
export const nodeClassHash = perObject((nodeClass: NodeClass): string => {
  const { tags, kubelet, maxPods, ...machine } = nodeClass.spec;
  const json = canonicalJson({ ...machine, ...(nodeClass.kind === "AKSNodeClass" && aksFields(nodeClass)) }) ?? "";
  return String(createHash("sha256").update(json).digest().readBigUInt64BE());
});

/** Pinned versions are compared with what each node runs. The default runtime is the same as none. */
function aksFields({ spec }: AKSNodeClass): object {
  const { cpuCFSQuota, imageGCHighThresholdPercent, imageGCLowThresholdPercent, ...kubelet } = spec.kubelet ?? {};
  return {
    kubelet,
    versions: undefined,
    ...(spec.workloadRuntime === "OCIContainer" && { workloadRuntime: undefined }),
  };
}

export function nodeClassHashAnnotations(nodeClass: NodeClass) {
  const hashKey = `${nodeClassLabel({ group: GROUP.azure, kind: nodeClass.kind })}-hash`;
  return { hashKey, versionKey: `${hashKey}-version`, hash: nodeClassHash(nodeClass), version: CLASS_HASH_VERSION };
}
