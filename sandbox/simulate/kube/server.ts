import { KINDS, type Kind, type Kinds, type ObjectRef } from "../../../shared/api/kinds.ts";
import type { Pod } from "../../../shared/api/core/kubernetes.ts";
import { KubeError, type Change, type Changes, type Copy, type ListFilter } from "../../../shared/reconcile/ports.ts";
import { MINUTE, SECOND, type Clock } from "../clock.ts";
import type { Random } from "../random.ts";
import { admit, hasGeneration, startingStatus, type AnyObject } from "./admission.ts";
import { parseFieldSelector, parseLabelSelector, selects } from "./filters.ts";
import { frozen, mergePatch, sameJson } from "./json.ts";

export type Stored = Kinds[Kind];
/** `before` is missing for an object that was just made, and `after` for one that has gone. */
type Watcher<T> = (after: T | undefined, before: T | undefined) => void;

/** How long history can be caught up on: etcd is compacted this often. */
const HISTORY_MS = 5 * MINUTE;
const NO_PODS: ReadonlyMap<string, Pod> = new Map();
const SERVER_OWNED = {
  uid: undefined,
  resourceVersion: undefined,
  generation: undefined,
  creationTimestamp: undefined,
  deletionTimestamp: undefined,
  deletionGracePeriodSeconds: undefined,
};

const keyOf = (kind: Kind, name: string, namespace = "default") =>
  KINDS[kind].namespaced ? `${namespace}/${name}` : name;

export const hasFinished = (pod: Pod): boolean => pod.status?.phase === "Succeeded" || pod.status?.phase === "Failed";

/** An API server in memory. Every answer is immediate, and every object that it hands out is frozen. */
export class ApiServer {
  version = 1;
  /** How far behind a watch of pods is, as when it is served from a stale cache. */
  podLagMs = 0;
  /** The same for other kinds. */
  lagMs = 0;
  /** As the real client has it. With 0, even a small cluster's kinds are followed. */
  cheapListSize = 100;
  private readonly clock: Clock;
  private readonly random: Random;
  private readonly tables = new Map<Kind, { objects: Map<string, AnyObject>; sortedKeys?: string[] }>();
  private readonly podsByNode = new Map<string, Map<string, Pod>>();
  private readonly watchers = new Map<Kind | "*", Watcher<AnyObject>[]>();
  /** `growth` is what the change did to the count of its kind. */
  private history: (Change<Kind> & { version: number; atMs: number; growth: number })[] = [];
  /** By kind: the last change that history has lost. */
  private readonly compacted = new Map<Kind, number>();
  private restoredVersion = 0;

  constructor(clock: Clock, random: Random) {
    this.clock = clock;
    this.random = random;
  }

  /** Watchers are called inside the write, so one that writes in turn does it from a timer. */
  watch<K extends Kind>(kind: K, watcher: Watcher<Kinds[K]>): void;
  watch(kind: "*", watcher: Watcher<Stored>): void;
  watch(kind: Kind | "*", watcher: Watcher<Stored>): void {
    this.watchers.set(kind, [...(this.watchers.get(kind) ?? []), watcher as Watcher<AnyObject>]);
  }

  get<K extends Kind>(kind: K, name: string, namespace?: string): Kinds[K] | undefined {
    return this.table(kind).objects.get(keyOf(kind, name, namespace)) as Kinds[K] | undefined;
  }

  /** The object as it is now, unless it has gone or another has taken its name. */
  current<T extends Stored>(object: T): T | undefined {
    const found = this.get(object.kind, object.metadata.name, object.metadata.namespace);
    return found?.metadata.uid === object.metadata.uid ? (found as T) : undefined;
  }

  list<K extends Kind>(kind: K, { namespace, labelSelector, fieldSelector }: ListFilter = {}): Kinds[K][] {
    const table = this.table(kind);
    const nodeName =
      kind === "Pod" ? /(?:^|,)spec\.nodeName=([\w.-]*)(?:,|$)/.exec(fieldSelector ?? "")?.[1] : undefined;
    // A real server has an index for this selector too.
    const keys =
      nodeName === undefined
        ? (table.sortedKeys ??= [...table.objects.keys()].sort())
        : this.podsOn(nodeName)
            .map(({ metadata }) => keyOf(kind, metadata.name, metadata.namespace))
            .sort();
    let items = keys.map((key) => table.objects.get(key)!);
    if (namespace) items = items.filter((item) => item.metadata.namespace === namespace);
    if (fieldSelector) items = items.filter(parseFieldSelector(kind, fieldSelector));
    if (labelSelector) {
      const selector = parseLabelSelector(labelSelector);
      items = items.filter((item) => selects(selector, item.metadata.labels));
    }
    return items as Kinds[K][];
  }

  /** The empty name gives the pods that are bound to no node. */
  podsOn(nodeName: string): Pod[] {
    return [...(this.podsByNode.get(nodeName) ?? NO_PODS).values()];
  }

  create<T extends Stored>(input: T): T {
    const { kind, metadata, status } = input as AnyObject;
    const namespace = KINDS[kind].namespaced ? (metadata.namespace ?? "default") : undefined;
    const name = metadata.name || this.freeName(kind, metadata.generateName ?? "", namespace);
    if (namespace && !this.get("Namespace", namespace)) throw new KubeError(404, `namespaces "${namespace}" not found`);
    const object = admit(
      frozen({
        ...input,
        metadata: {
          ...metadata,
          ...SERVER_OWNED,
          name,
          namespace,
          uid: this.random.uuid(),
          generation: hasGeneration(kind) ? 1 : undefined,
          creationTimestamp: this.clock.timestamp(),
        },
        status: startingStatus(kind, status),
      }),
    );
    if (this.get(kind, name, namespace)) throw new KubeError(409, `${KINDS[kind].plural} "${name}" already exists`);
    return this.store(object, undefined) as T;
  }

  /** Since 1.32, the API server draws again when a generated name is taken. */
  private freeName(kind: Stored["kind"], prefix: string, namespace: string | undefined): string {
    const name = prefix.slice(0, 58) + this.random.text(5);
    return this.get(kind, name, namespace) ? this.freeName(kind, prefix, namespace) : name;
  }

  patch<T extends Stored>(ref: ObjectRef, patch: object, subresource?: "status"): T {
    const before = this.get(ref.kind, ref.name, ref.namespace) as AnyObject | undefined;
    if (!before) throw new KubeError(404, `${KINDS[ref.kind].plural} "${ref.name}" not found`);
    const { metadata, status, ...rest } = patch as Partial<AnyObject>;
    if (metadata?.resourceVersion && metadata.resourceVersion !== before.metadata.resourceVersion) {
      throw new KubeError(409, `${ref.kind} "${ref.name}": the object has been modified`);
    }
    if (metadata?.uid && metadata.uid !== before.metadata.uid) {
      throw new KubeError(422, `${ref.kind} "${ref.name}" is invalid: metadata.uid: field is immutable`);
    }
    const allowed = subresource ? { status } : { ...rest, metadata: { ...metadata, ...SERVER_OWNED } };
    const patched = mergePatch(before, allowed);
    if (patched === before) return before as T;
    const after = admit(patched, before);
    if (sameJson(after, before)) return before as T;
    const { generation, deletionTimestamp, deletionGracePeriodSeconds, finalizers } = after.metadata;
    if (deletionTimestamp && !deletionGracePeriodSeconds && !finalizers?.length) return this.remove(before) as T;
    const edited = generation !== undefined && !sameJson(after.spec, before.spec);
    return this.store(edited ? mergePatch(after, { metadata: { generation: generation + 1 } }) : after, before) as T;
  }

  /** A write by one of Kubernetes' own controllers: any field, unchecked. An object that has gone is left so. */
  amend(object: Stored, patch: object): void {
    const before = this.current(object);
    const after = before && mergePatch(before, patch);
    if (after && after !== before) this.store(after, before);
  }

  delete(ref: ObjectRef, gracePeriodSeconds?: number): void {
    const before = this.get(ref.kind, ref.name, ref.namespace) as AnyObject | undefined;
    if (!before || (ref.uid && ref.uid !== before.metadata.uid)) return;
    const { metadata } = before;
    if (ref.resourceVersion && ref.resourceVersion !== metadata.resourceVersion) {
      throw new KubeError(409, `${ref.kind} "${ref.name}": the object has been modified`);
    }
    const grace = before.kind === "Pod" ? graceFor(before as Pod, gracePeriodSeconds) : 0;
    if (grace === 0 && !metadata.finalizers?.length) return void this.remove(before);

    // A second delete can only shorten the grace period, which still counts from the first.
    const earlier = metadata.deletionGracePeriodSeconds ?? Infinity;
    if (grace >= earlier) return;
    const { deletionTimestamp: due, generation } = metadata;
    const sinceFirstMs = due ? this.clock.nowMs - (Date.parse(due) - earlier * SECOND) : 0;
    const marks = {
      deletionTimestamp: this.clock.timestamp(Math.max(0, grace * SECOND - sinceFirstMs)),
      deletionGracePeriodSeconds: grace,
      generation: generation && !due ? generation + 1 : undefined,
    };
    this.store(mergePatch(before, { metadata: marks }), before);
  }

  podChanges(since: string, until?: string): Changes<"Pod"> {
    return this.backlog("Pod", since, Number(until ?? Infinity), this.podLagMs);
  }

  changes<K extends Kind>(kind: K, { resourceVersion, count, atLeast = "0" }: Copy): Changes<K> {
    const news = this.backlog(kind, resourceVersion, Infinity, this.lagMs);
    if (news.state === "expired" || Number(news.resourceVersion) < Number(atLeast)) return { state: "expired" };
    const counted = news.changes.reduce((total, { growth }) => total + growth, count);
    return counted === this.table(kind).objects.size ? { ...news, head: String(this.version) } : { state: "expired" };
  }

  private backlog<K extends Kind>(kind: K, since: string, until: number, lagMs: number) {
    const from = Number(since);
    if (from < (this.compacted.get(kind) ?? this.restoredVersion) || from > this.version)
      return { state: "expired" } as const;
    const start = this.history.findLastIndex((change) => change.version <= from) + 1;
    const seenUntilMs = this.clock.nowMs - lagMs;
    const changes = this.history
      .slice(start)
      .filter(({ object, version, atMs }) => object.kind === kind && version <= until && atMs <= seenUntilMs);
    const resourceVersion = String(changes.at(-1)?.version ?? from);
    return {
      state: "caughtUp",
      changes: changes as unknown as (Change<K> & { growth: number })[],
      resourceVersion,
    } as const;
  }

  /** Forgets history up to a time, so that whoever is further behind must list again. */
  compact(untilMs = this.clock.nowMs): void {
    const last = this.history.findLastIndex((change) => change.atMs <= untilMs);
    for (const { object, version } of this.history.splice(0, last + 1)) this.compacted.set(object.kind, version);
  }

  backup(): AnyObject[] {
    return [...this.tables.values()].flatMap((table) => [...table.objects.values()]);
  }

  /** Like an etcd restore that bumps and compacts the revision: objects come and go whatever their finalizers. */
  restore(backup: AnyObject[]): void {
    const kept = new Set(backup.map((object) => object.metadata.uid));
    for (const object of this.backup()) if (!kept.has(object.metadata.uid)) this.remove(object);
    for (const object of backup) {
      const now = this.current(object as Stored);
      if (now !== object) this.store(object, now);
    }
    this.history = [];
    this.compacted.clear();
    this.restoredVersion = ++this.version;
  }

  private table(kind: Kind) {
    let table = this.tables.get(kind);
    if (!table) this.tables.set(kind, (table = { objects: new Map() }));
    return table;
  }

  private stamp(object: AnyObject): AnyObject {
    const metadata = Object.freeze({ ...object.metadata, resourceVersion: String(++this.version) });
    return Object.freeze({ ...object, metadata });
  }

  private store(object: AnyObject, before: AnyObject | undefined): AnyObject {
    const after = this.stamp(object);
    const table = this.table(after.kind);
    table.objects.set(keyOf(after.kind, after.metadata.name, after.metadata.namespace), after);
    if (!before) table.sortedKeys = undefined;
    this.record("changed", after as Stored, before as Stored | undefined);
    this.announce(after.kind, after, before);
    return after;
  }

  private remove(before: AnyObject): AnyObject {
    const last = this.stamp(before);
    const table = this.table(before.kind);
    table.objects.delete(keyOf(before.kind, before.metadata.name, before.metadata.namespace));
    table.sortedKeys = undefined;
    this.record("deleted", last as Stored, before as Stored);
    this.announce(before.kind, undefined, last);
    return last;
  }

  private record(type: "changed" | "deleted", object: Stored, before: Stored | undefined): void {
    if (object.kind === "Event") return;
    const { nowMs } = this.clock;
    if ((this.history[0]?.atMs ?? nowMs) < nowMs - 2 * HISTORY_MS) this.compact(nowMs - HISTORY_MS);
    this.history.push({ version: this.version, atMs: nowMs, type, object, growth: type === "deleted" ? -1 : +!before });
    if (object.kind === "Pod") this.indexPod(type, object, before as Pod | undefined);
  }

  private indexPod(type: "changed" | "deleted", pod: Pod, before: Pod | undefined): void {
    const [uid, node] = [pod.metadata.uid!, pod.spec.nodeName ?? ""];
    if (before && (type === "deleted" || before.spec.nodeName !== pod.spec.nodeName)) {
      this.podsByNode.get(before.spec.nodeName ?? "")?.delete(uid);
    }
    if (type === "deleted") return;
    if (!this.podsByNode.has(node)) this.podsByNode.set(node, new Map());
    this.podsByNode.get(node)!.set(uid, pod);
  }

  private announce(kind: Kind, after: AnyObject | undefined, before: AnyObject | undefined): void {
    for (const watcher of this.watchers.get(kind) ?? []) watcher(after, before);
    for (const watcher of this.watchers.get("*") ?? []) watcher(after, before);
  }
}

function graceFor(pod: Pod, asked: number | undefined): number {
  if (!pod.spec.nodeName || hasFinished(pod)) return 0;
  return asked ?? pod.spec.terminationGracePeriodSeconds ?? 30;
}
