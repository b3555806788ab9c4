// Other autoscalers in the cluster: how to tell that one is live, and what to leave to it.
import type { Lease, Pod } from "../api/core/kubernetes.ts";
import type { NodeClaim } from "../api/resources/node-claim.ts";
import { attemptOf, isOurClassRef, isOurs, ourPools } from "../model/claims.ts";
import { note, record, warn, type Effect } from "../model/effects.ts";
import { type Facts } from "../model/facts.ts";
import { isKaito } from "../model/kaito.ts";
import { fullName, uidOf } from "../model/objects.ts";
import { perObject } from "../util/memo.ts";
import { parseTime, SECOND } from "../util/time.ts";
import { failedScheduling, waitingPods } from "./provision/waiting-pods.ts";

export const KARPENTER_LEASE = "karpenter-leader-election";
/** The clock that renewed a Lease is not the one that judges it. */
const SKEW_MS = 15 * SECOND;

export const KARPENTER = { app: /^karpenter$/, lease: KARPENTER_LEASE };
export const GPU_PROVISIONER = { app: /^gpu-provisioner$/ };
export const CLUSTER_AUTOSCALER = { app: /cluster-autoscaler$/, lease: "cluster-autoscaler" };

const isHeld = ({ spec = {} }: Lease, nowMs: number) =>
  spec.holderIdentity &&
  nowMs < (parseTime(spec.renewTime) ?? 0) + (spec.leaseDurationSeconds ?? 15) * SECOND + SKEW_MS;

const appOf = ({ metadata: { labels } }: Pod) => labels?.["app.kubernetes.io/name"] ?? labels?.app ?? "";

/** A node's list of pods keeps its identity from pass to pass until they change. */
const podsAmong = perObject((app: RegExp) => perObject((pods: Pod[]) => pods.filter((pod) => app.test(appOf(pod)))));

const podsOf = ({ app }: { app: RegExp }, facts: Facts): Pod[] =>
  [facts.pendingPods, ...facts.podsByNode.values()].flatMap(podsAmong(app));

/** A rival's pods and held Leases, by name. Its pods may be out of sight, as on AKS, and it may run without a Lease. */
export function signsOf(rival: { app: RegExp; lease?: string }, facts: Facts, leases: Lease[]) {
  const held = leases.filter((lease) => lease.metadata.name === rival.lease && isHeld(lease, facts.nowMs));
  return { pods: podsOf(rival, facts).map(fullName), leases: held.map(fullName) };
}

/** Why the controller whose machines are to be adopted seems to be running still. */
export function signsOfLife(facts: Facts, leases: Lease[]): string[] {
  const signs = [KARPENTER, GPU_PROVISIONER].map((rival) => signsOf(rival, facts, leases));
  return signs.flatMap(({ pods, leases: held }) => [
    ...pods.map(
      (pod) => `The other controller still has pod ${pod}. Scale its Deployment to 0, and wait for the pod to go.`,
    ),
    ...held.map((lease) => `Karpenter still holds Lease ${lease}. Stop it, and wait half a minute.`),
  ]);
}

/** For each rival that is at work, the words that say so. They complete "It ...", of a pool or a claim. */
export interface Rivals {
  karpenter?: string;
  gpuProvisioner?: string;
}

export function liveRivals(facts: Facts, leases: Lease[]): Rivals {
  const running = (rival: { app: RegExp }) => {
    const pod = podsOf(rival, facts).find(({ status }) => status?.phase === "Running");
    return pod && `runs as pod ${fullName(pod)}`;
  };
  const held = leases.find((lease) => isHeld(lease, facts.nowMs));
  // Karpenter has no Lease when its leader election is off. One that has lapsed outranks a pod.
  const karpenter = held ? `holds Lease ${fullName(held)}` : leases.length === 0 ? running(KARPENTER) : undefined;
  const words = (rival: string, sign: string | undefined) =>
    sign && `is also managed by ${rival}, which ${sign}. Joinery stands by until that stops`;
  return {
    karpenter: words("Karpenter", karpenter),
    gpuProvisioner: words("gpu-provisioner", running(GPU_PROVISIONER)),
  };
}

/** Karpenter reads every claim with one of our classes, and gpu-provisioner every claim of KAITO's. */
export const isContested = (rivals: Rivals, claim: NodeClaim): string | undefined =>
  (isOurClassRef(claim.spec.nodeClassRef) ? rivals.karpenter : undefined) ??
  (isKaito(claim) ? rivals.gpuProvisioner : undefined);

/** A rival's claim looks like ours until it is launched. Dropping its finalizer then would leak the rival's machine. */
export const withoutContestedClaims = (facts: Facts, rivals: Rivals): Facts["claims"] =>
  new Map(
    [...facts.claims].filter(
      ([, claim]) =>
        !isContested(rivals, claim) || !isOurs(claim) || attemptOf(facts, claim) || facts.ledger.launches[uidOf(claim)],
    ),
  );

/** In the ledger's times, before a namespace: since when Karpenter has held its Lease there. */
const SEEN_IN = "karpenter/";

const seenIn = ({ ledger }: Facts) =>
  Object.keys(ledger.times).flatMap((key) => (key.startsWith(SEEN_IN) ? key.slice(SEEN_IN.length) : []));

export const likelyNamespaces = (facts: Facts): string[] => [
  ...new Set([...seenIn(facts), ...podsOf(KARPENTER, facts).flatMap(({ metadata }) => metadata.namespace ?? [])]),
];

export function rememberLeases(facts: Facts, leases: Lease[]): Effect[] {
  const before = seenIn(facts);
  const now = leases.filter((lease) => isHeld(lease, facts.nowMs)).map(({ metadata }) => metadata.namespace ?? "");
  const change = (namespace: string, sinceMs: number | undefined, message: string) => [
    record("times", SEEN_IN + namespace, sinceMs),
    note({ action: sinceMs ? "hold" : "resume", reason: "RivalAutoscaler", message }),
  ];
  return [
    ...now
      .filter((namespace) => !before.includes(namespace))
      .flatMap((each) => change(each, facts.nowMs, `Karpenter holds its Lease in ${each}, so Joinery stands by`)),
    ...before
      .filter((namespace) => !now.includes(namespace))
      .flatMap((each) => change(each, undefined, `Karpenter's Lease in ${each} has lapsed`)),
  ];
}

export const podsLeftWaiting = (facts: Facts, { karpenter }: Rivals): { pod: Pod; reason: string }[] =>
  karpenter ? waitingPods(facts).map((pod) => ({ pod, reason: `every pool ${karpenter}` })) : [];

export function announceRivals(facts: Facts, rivals: Rivals, leftOut: NodeClaim[]): Effect[] {
  const reason = "RivalAutoscaler";
  return [
    ...(rivals.karpenter ? ourPools(facts).map((pool) => warn(pool, reason, `This pool ${rivals.karpenter}`)) : []),
    ...leftOut.map((claim) => warn(claim, reason, `This claim ${isContested(rivals, claim)}`)),
    ...failedScheduling(podsLeftWaiting(facts, rivals)),
  ];
}
