// Which changes in the cluster are worth waking the app for.
import { hash } from "node:crypto";
import { OPTIONAL_KINDS, OUR_KINDS, type Kind } from "../shared/api/kinds.ts";
import type { Node } from "../shared/api/core/kubernetes.ts";
import { ANNOTATION, TAINT } from "../shared/api/names.ts";
import type { Caller } from "./caller.ts";
import type { Handlers } from "./follow.ts";

/** The few fields that the relay looks at, of any kind. */
export interface Watched {
  metadata: {
    uid: string;
    resourceVersion: string;
    generation?: number;
    deletionTimestamp?: string;
    annotations?: Record<string, string>;
  };
  spec?: {
    nodeName?: string;
    schedulingGates?: unknown[];
    providerID?: string;
    unschedulable?: boolean;
    taints?: { key: string }[];
  };
  status?: { phase?: string; allocatable?: unknown; conditions?: { type: string; status: string; reason?: string }[] };
}

/** Tells the changes that matter from those that do not, remembering as little as it can. */
type Tracker = Handlers<Watched>;

type Listener = Pick<Caller, "wake" | "wakeUnhurried" | "podArrived" | "podLeft" | "podBound" | "kinds" | "nodes">;

/** Every kind that the relay watches, with its tracker. */
export const trackersFor = (listener: Listener, opener: Handlers<Node>): [Kind, Tracker][] => [
  ["Pod", podTracker(listener)],
  ["Node", both(objectTracker("Node", listener), opener as Tracker)],
  ...OUR_KINDS.map((kind): [Kind, Tracker] => [kind, objectTracker(kind, listener)]),
  ...OPTIONAL_KINDS.map((kind): [Kind, Tracker] => [
    kind,
    both(presenceTracker(kind, listener), objectTracker(kind, listener)),
  ]),
];

function presenceTracker(kind: Kind, { kinds }: Listener): Tracker {
  const uids = new Set<string>();
  return {
    changed({ metadata }) {
      uids.add(metadata.uid);
      kinds.add(kind);
    },
    deleted({ metadata }) {
      uids.delete(metadata.uid);
      if (uids.size === 0) kinds.delete(kind);
    },
    forget() {
      uids.clear();
      kinds.delete(kind);
    },
  };
}

const both = (...trackers: [Tracker, Tracker]): Tracker => ({
  changed: (object) => trackers.forEach((each) => each.changed(object)),
  deleted: (object) => trackers.forEach((each) => each.deleted(object)),
  forget: () => trackers.forEach((each) => each.forget?.()),
});

/** No pod waits on freed room, and pods tend to go in groups. */
const ROOM_FREED_MS = 500;

/** Running pods with no annotation of ours, which are nearly all of them, take no memory. */
export function podTracker(listener: Listener): Tracker {
  const states = new Map<string, PodState>();
  return {
    changed(pod) {
      const { uid } = pod.metadata;
      const state = stateOf(pod);
      const before = states.get(uid);
      if (state === before) return;
      if (state) states.set(uid, state);
      else states.delete(uid);

      if (state === "pending" || state === "unschedulable") listener.podArrived(uid, state === "unschedulable");
      else listener.podLeft(uid);
      if (state === "unschedulable") listener.wake();
      if (pod.spec?.nodeName && (before === "pending" || before === "unschedulable"))
        listener.podBound(before === "unschedulable");
      if (state === "finished" || before?.startsWith("annotated")) listener.wakeUnhurried(ROOM_FREED_MS);
    },
    deleted({ metadata: { uid }, spec }) {
      if (spec?.nodeName && states.get(uid) !== "finished") listener.wakeUnhurried(ROOM_FREED_MS);
      states.delete(uid);
      listener.podLeft(uid);
    },
    forget: () => states.clear(),
    // Listing all of a large cluster's would blind the relay for minutes. One that it does not know costs a call at most.
    mostListed: 1000,
  };
}

type PodState = "pending" | "unschedulable" | `annotated ${string}` | "finished";

function stateOf({ metadata, spec, status }: Watched): PodState | undefined {
  const ended = status?.phase === "Succeeded" || status?.phase === "Failed";
  // A pod that is being deleted is noticed when it has gone, which is what a drain waits for.
  if (spec?.nodeName) return ended && !metadata.deletionTimestamp ? "finished" : protectionOf(metadata);
  if (ended || metadata.deletionTimestamp || spec?.schedulingGates?.length) return undefined;
  const marked = status?.conditions?.some(({ type, reason }) => type === "PodScheduled" && reason === "Unschedulable");
  return marked ? "unschedulable" : "pending";
}

/** A state that differs once an annotation that protects the pod is lifted or changed. */
function protectionOf({ annotations = {} }: Watched["metadata"]): PodState | undefined {
  const values = [annotations[ANNOTATION.doNotDisrupt], annotations[ANNOTATION.safeToEvict]];
  return values.some(Boolean) ? `annotated ${values.join()}` : undefined;
}

/** For Nodes and our own kinds: wakes when the part that matters differs from last time. */
export function objectTracker(kind: Kind, listener: Listener): Tracker {
  const fingerprints = new Map<string, string>();
  return {
    changed(object) {
      const { uid, annotations, deletionTimestamp } = object.metadata;
      const before = fingerprints.get(uid);
      const now = hash("sha1", JSON.stringify(whatMatters(kind, object)), "base64");
      fingerprints.set(uid, now);
      if (kind === "Node") listener.nodes = fingerprints.size;
      const madeByPass = before === undefined && annotations?.[ANNOTATION.plan] && !deletionTimestamp;
      if (now !== before && !(kind === "NodeClaim" && madeByPass)) listener.wake();
    },
    deleted(object) {
      fingerprints.delete(object.metadata.uid);
      listener.wake();
    },
    forget: () => fingerprints.clear(),
  };
}

const USER_ANNOTATIONS = [
  ANNOTATION.doNotDisrupt,
  ANNOTATION.doNotRepair,
  ANNOTATION.scaleDownDisabled,
  ANNOTATION.registrationTtl,
  ANNOTATION.retry,
  ANNOTATION.surge,
  ANNOTATION.minimumSaving,
  ANNOTATION.evictionPrice,
  ANNOTATION.headroomWaits,
  ANNOTATION.headroomBudget,
  ANNOTATION.kubeletCompatibility,
];

function whatMatters(kind: Kind, { metadata, spec, status }: Watched): unknown[] {
  const common = [metadata.deletionTimestamp, USER_ANNOTATIONS.map((key) => metadata.annotations?.[key])];
  // The generation moves with the spec, and not with status writes.
  if (kind !== "Node") return [...common, metadata.generation];
  const conditions = status?.conditions?.map((condition) => `${condition.type}=${condition.status}`).sort();
  const taints = (spec?.taints ?? []).filter(({ key }) => key !== TAINT.deletionCandidate.key);
  return [...common, spec?.providerID, spec?.unschedulable, taints, status?.allocatable, conditions];
}
