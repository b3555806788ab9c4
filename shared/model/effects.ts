import { isDeepStrictEqual } from "node:util";
import type { CapacityBuffer } from "../api/resources/capacity-buffer.ts";
import type { Region } from "../api/cluster.ts";
import { withConditions, type ConditionChange } from "../api/core/conditions.ts";
import type { Kind, Kinds, ObjectRef } from "../api/kinds.ts";
import type { Pod } from "../api/core/kubernetes.ts";
import type { NodeClaim } from "../api/resources/node-claim.ts";
import type { NodeClass } from "../api/resources/node-class.ts";
import type { NodeOverlay } from "../api/resources/node-overlay.ts";
import type { NodePool } from "../api/resources/node-pool.ts";
import type { ProvisioningRequest } from "../api/resources/provisioning-request.ts";
import type { UnavailableOffering } from "../catalog/types.ts";
import { messageOf } from "../util/text.ts";
import type { Ledger } from "./ledger/ledger.ts";
import type { Tags } from "./machines/machines.ts";
import type { Quote, RunnerUp } from "./machines/quotes.ts";

export type KubeObject = Kinds[Kind];

/** One line of the journal: a decision, and what an operator would ask about it. */
export interface Note extends Partial<Quote> {
  action: string;
  reason: string;
  message: string;
  claim?: string;
  node?: string;
  pool?: string;
  pods?: string[];
  /** What it adds to the bill. A saving is negative. */
  pricePerHour?: number;
  runnersUp?: RunnerUp[];
  /** Of a disruption: whether it buys nodes. */
  decision?: "replace" | "delete";
  /** Of a claim that is retired. */
  capacityType?: string;
}

/**
 * A decision is a list of effects. Its records are committed to the ledger before anything else happens.
 * The rest run in order, and stop at the first that fails.
 */
export type Effect =
  | { kind: "record"; section: Section; key: string; value: unknown }
  | { kind: "markUnavailable"; region: Region; offering: UnavailableOffering }
  | { kind: "create"; claim: NodeClaim }
  /** Fails if the object has changed since it was read. An `optional` one that admission refuses counts as done. */
  | { kind: "patch"; object: KubeObject; patch: { metadata?: object; spec?: object }; optional?: boolean }
  | { kind: "patchStatus"; object: KubeObject; status: object }
  | { kind: "delete"; object: KubeObject; gracePeriodSeconds?: number }
  | { kind: "evict"; pod: Pod }
  /** Sent after all other effects, at most once for a pod in a pass, and only while time allows. It never fails. */
  | { kind: "patchPod"; pod: Pod; patch: { metadata?: object; spec?: object } }
  /** Fails if a direct read finds the object. */
  | { kind: "confirmAbsent"; ref: ObjectRef }
  | { kind: "revokeToken"; id: string }
  | { kind: "deleteResource"; id: string }
  | { kind: "setTags"; id: string; tags: Tags }
  /** Records that must wait until the effects before them have succeeded. */
  | { kind: "afterwards"; records: Effect[] }
  | { kind: "event"; object: KubeObject; type: "Normal" | "Warning"; reason: string; message: string }
  | { kind: "note"; note: Note }
  | { kind: "requeue"; atMs: number };

type Section = keyof Ledger;

/** An undefined value removes the entry. */
export function record<S extends Section>(section: S, key: string, value: Ledger[S][string] | undefined): Effect {
  return { kind: "record", section, key, value };
}

export const forget = (section: Section, key: string): Effect => record(section, key, undefined);

export const forgetWhere = <S extends Section>(
  ledger: Ledger,
  section: S,
  isOver: (entry: Ledger[S][string], key: string) => boolean = () => true,
): Effect[] =>
  Object.entries(ledger[section]).flatMap(([key, entry]) =>
    isOver(entry as Ledger[S][string], key) ? forget(section, key) : [],
  );

export const requeueAt = (atMs: number): Effect => ({ kind: "requeue", atMs });
export const note = (entry: Note): Effect => ({ kind: "note", note: entry });

const eventOf =
  (type: "Normal" | "Warning") =>
  (object: KubeObject, reason: string, message: string): Effect => ({ kind: "event", object, type, reason, message });
export const inform = eventOf("Normal");
export const warn = eventOf("Warning");

/** Sets conditions and other status fields, if that changes anything. */
export function setStatus(
  object: NodePool | NodeClaim | NodeClass | NodeOverlay | CapacityBuffer | ProvisioningRequest,
  changes: ConditionChange[],
  nowMs: number,
  fields: Record<string, unknown> = {},
): Effect[] {
  const before: Record<string, unknown> = object.status ?? {};
  const wanted = Object.entries({ ...fields, conditions: withConditions(object, changes, nowMs) });
  const changed = wanted.filter(([name, value]) => !isDeepStrictEqual(before[name] ?? null, value ?? null));
  if (changed.length === 0) return [];
  const status = Object.fromEntries(changed.map(([name, value]) => [name, replacing(before[name], value)]));
  return [{ kind: "patchStatus", object, status }];
}

/** A merge patch keeps the keys that it does not name, so those that are to go are named as null. */
function replacing(before: unknown, after: unknown): unknown {
  const isMap = (value: unknown): value is object => typeof value === "object" && !!value && !Array.isArray(value);
  if (!isMap(before) || !isMap(after)) return after ?? null;
  return { ...Object.fromEntries(Object.keys(before).map((key) => [key, null])), ...after };
}

export function annotate(object: KubeObject, annotations: Record<string, string>): Effect[] {
  const same = Object.entries(annotations).every(([key, value]) => object.metadata.annotations?.[key] === value);
  return same ? [] : [{ kind: "patch", object, patch: { metadata: { annotations } } }];
}

export function setFinalizer(object: KubeObject, finalizer: string, wanted: boolean): Effect[] {
  const present = object.metadata.finalizers ?? [];
  if (present.includes(finalizer) === wanted) return [];
  const finalizers = wanted ? [...present, finalizer] : present.filter((name) => name !== finalizer);
  return [{ kind: "patch", object, patch: { metadata: { finalizers } } }];
}

/** One object that cannot be understood says so itself, and stops no other. */
export function decideEach<T extends KubeObject>(objects: Iterable<T>, decide: (object: T) => Effect[][]): Effect[][] {
  return [...objects].flatMap((object) => {
    try {
      return decide(object);
    } catch (error) {
      return [[warn(object, "ReconcileFailed", messageOf(error))]];
    }
  });
}
