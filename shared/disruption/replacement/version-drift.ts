// Drift for software that has been superseded. A node is replaced only while new nodes really get something better.
import { LABEL } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import type { AKSNodeClass } from "../../api/resources/node-class.ts";
import { parseNodeImage } from "../../catalog/node-images.ts";
import { classUnready } from "../../lifecycle/pools/class-status.ts";
import { aksOf } from "../../lifecycle/versions/aks-releases.ts";
import { kubernetesVersionOf } from "../../lifecycle/versions/class-versions.ts";
import { classOf, launchedAtMs, nodeOf, ourClaims, poolOf } from "../../model/claims.ts";
import { forgetWhere, note, record, type Effect } from "../../model/effects.ts";
import { classKey, perFacts, type Facts } from "../../model/facts.ts";
import { newerImageVersion } from "../../model/machines/images.ts";
import type { Rollout } from "../../model/ledger/versions.ts";
import { perObject } from "../../util/memo.ts";
import { compareVersions, versionParts } from "../../util/version.ts";

/** One piece of a node's software. Where either version is unknown, nothing drifts. */
interface Software {
  reason: "K8sVersionDrift" | "ImageDrift";
  /** Versions compare only under one name. */
  name: string;
  running: string | undefined;
  wanted: string | undefined;
  /** A newer version is then wrong too. */
  isPinned?: boolean;
  /** Since when new nodes should have got what is wanted, if that is known. */
  sinceMs?: number;
}

function softwareOf(facts: Facts, claim: NodeClaim): Software[] {
  const nodeClass = poolOf(facts, claim) && classOf(facts, claim);
  const software = nodeClass?.kind === "AKSNodeClass" ? aksSoftware(facts, claim, nodeClass) : [];
  return software.filter(({ running, wanted }) => versionParts(running) && versionParts(wanted));
}

/** A pin that cannot be met makes its class unready, and causes no drift. */
const isUnready = perFacts((facts) => perObject((nodeClass: AKSNodeClass) => !!classUnready(facts, nodeClass, "")));

/** The Node says what it runs, so this takes no call to AKS. */
function aksSoftware(facts: Facts, claim: NodeClaim, nodeClass: AKSNodeClass): Software[] {
  const [aks, node, pins] = [aksOf(facts), nodeOf(facts, claim), nodeClass.spec.versions];
  if (!aks || !node || (pins && isUnready(facts)(nodeClass))) return [];
  const image = parseNodeImage(node.metadata.labels?.[LABEL.nodeImage]) ?? parseNodeImage(claim.status?.imageID);
  const origin = (pin: string | undefined) => (pin ? { isPinned: true } : { sinceMs: aks.changedAtMs });
  return [
    {
      reason: "K8sVersionDrift",
      name: "Kubernetes",
      running: node.status?.nodeInfo?.kubeletVersion,
      wanted: kubernetesVersionOf(facts, nodeClass),
      ...origin(pins?.kubernetesVersion),
    },
    {
      reason: "ImageDrift",
      name: `image ${image?.series}`,
      running: image?.version,
      wanted: pins?.nodeImageVersion ?? aks.accepted[image?.series ?? ""],
      ...origin(pins?.nodeImageVersion),
    },
  ];
}

const keyOf = (claim: NodeClaim, { name }: Software): string => `${classKey(claim.spec.nodeClassRef)}/${name}`;

/** Whether a node is better off with `other` than with `version`. */
function isImprovedBy(version: string | undefined, other: string | undefined, { isPinned, wanted }: Software): boolean {
  if (!isPinned) return compareVersions(version, other) < 0;
  return compareVersions(version, wanted) !== 0 && compareVersions(other, wanted) === 0;
}

/** The ledger's rollouts, brought up to date by the Nodes. It remembers a new node that has since been removed. */
const rolloutsOf = perFacts((facts) => {
  const rollouts = new Map<string, Rollout & { isShort?: boolean }>();
  for (const claim of ourClaims(facts)) {
    for (const software of softwareOf(facts, claim)) {
      const { running: version = "", wanted = "" } = software;
      const key = keyOf(claim, software);
      const known = rollouts.get(key) ?? facts.ledger.rollouts[key];
      const sinceMs = known ? facts.nowMs : (software.sinceMs ?? facts.nowMs);
      const rollout = known?.wanted === wanted ? known : { wanted, sinceMs };
      const atMs = launchedAtMs(facts, claim);
      const isNewest = atMs >= rollout.sinceMs && atMs > (rollout.newest?.launchedAtMs ?? 0);
      const isShort = isImprovedBy(version, wanted, software);
      rollouts.set(key, isNewest ? { ...rollout, newest: { version, launchedAtMs: atMs }, isShort } : rollout);
    }
  }
  return rollouts;
});

export function trackRollouts(facts: Facts): Effect[] {
  const changes = [...rolloutsOf(facts)].flatMap(([key, current]) => {
    const known = facts.ledger.rollouts[key];
    if (current === known) return [];
    const { isShort, ...rollout } = current;
    const got = rollout.newest?.version;
    const message = `${key}: new nodes get ${got} and not ${rollout.wanted}, so nodes that would gain nothing are kept`;
    const isNews = isShort && got !== known?.newest?.version;
    return [
      record("rollouts", key, rollout),
      ...(isNews ? [note({ action: "hold", reason: "NoNewer", message })] : []),
    ];
  });
  const isGone = (key: string) => !facts.classes.has(key.split("/", 2).join("/"));
  return [...changes, ...forgetWhere(facts.ledger, "rollouts", (_, key) => isGone(key))];
}

export function versionDriftOf(facts: Facts, claim: NodeClaim): { reason: string; message: string } | undefined {
  // A VM is made from a named version, so its replacement is sure to be newer.
  const nodeClass = classOf(facts, claim);
  const newer = nodeClass && newerImageVersion(facts, claim, nodeClass);
  if (newer) return { reason: "ImageDrift", message: `The latest version of its image is now ${newer}` };

  const outdated = softwareOf(facts, claim).find((software) => {
    const { running, wanted } = software;
    const offered = rolloutsOf(facts).get(keyOf(claim, software))?.newest?.version ?? wanted;
    return isImprovedBy(running, wanted, software) && isImprovedBy(running, offered, software);
  });
  if (!outdated) return undefined;
  const { reason, name, running, wanted } = outdated;
  return { reason, message: `It runs ${name} ${running?.replace(/^v/, "")}, and its class is at ${wanted}` };
}
