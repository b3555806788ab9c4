// Makes a NodePool and its class of each agent pool.
import { KINDS } from "../../shared/api/kinds.ts";
import { GROUP, LABEL, TAINT } from "../../shared/api/names.ts";
import { aksNodeClassSchema } from "../../shared/api/resources/node-class.ts";
import { nodePoolSchema } from "../../shared/api/resources/node-pool.ts";
import type { Requirement } from "../../shared/api/core/requirement.ts";
import { describeIssues } from "../../shared/api/schema.ts";
import { poolProblems } from "../../shared/api/resources/validation.ts";
import { agentPoolProblems } from "../../shared/bootstrap/agent-pool.ts";
import { ULTRA_SSD_LABEL } from "../../shared/catalog/node-options.ts";
import { PLACEMENT_SCOPE } from "../../shared/catalog/offerings.ts";
import { SIZE_LABEL } from "../../shared/catalog/sizes.ts";
import { sameTaint } from "../../shared/model/nodes/nodes.ts";
import { counted } from "../../shared/report/words.ts";
import { UsageError } from "../errors.ts";
import type { Fields } from "../manifests/documents.ts";
import type { AgentPool, PoolList } from "./agent-pools.ts";
import { maySetLabel, notesOn, whyLeftOut } from "./gaps.ts";
import { classSpecOf, withoutEmpty } from "./node-class.ts";
import { oneOf, properName, sizesLike } from "./sizes.ts";

export interface Imported {
  name: string;
  /** The old pool's size and counts, for the way back. */
  was: string;
  notes: string[];
  manifests: Fields[];
}

export interface Translation {
  pools: Imported[];
  leftOut: { name: string; reason: string }[];
}

/** `named` picks pools, system ones too. With none, every user pool is taken. */
export function translate({ pools, region }: PoolList, named: string[] = []): Translation {
  const missing = named.find((name) => !pools.some((pool) => pool.name === name));
  if (missing !== undefined)
    throw new UsageError(
      `--pool ${missing}: there is no such pool. Choose from ${pools.map(({ name }) => name).join(", ")}.`,
    );

  const translation: Translation = { pools: [], leftOut: [] };
  for (const pool of pools.filter(({ name }) => named.length === 0 || named.includes(name))) {
    const { name } = pool;
    const obstacle = whyLeftOut(pool, named.length > 0);
    const manifests = obstacle ? [] : [nodePoolOf(pool, region), manifest("AKSNodeClass", name, classSpecOf(pool))];
    const reason = obstacle ?? whyUnusable(manifests);
    if (reason) translation.leftOut.push({ name, reason });
    else translation.pools.push({ name, was: summaryOf(pool), notes: notesOn(pool, pools), manifests });
  }
  return translation;
}

const manifest = (kind: "NodePool" | "AKSNodeClass", name: string, spec: Fields): Fields => ({
  apiVersion: KINDS[kind].apiVersion,
  kind,
  metadata: { name },
  spec,
});

function summaryOf({ vmSize, count = 0, minCount = 0, maxCount }: AgentPool): string {
  return maxCount === undefined
    ? `${counted(count, "node")} of ${vmSize}`
    : `${minCount} to ${counted(maxCount, "node")} of ${vmSize}`;
}

function nodePoolOf(pool: AgentPool, region: string | undefined): Fields {
  const isSpot = pool.scaleSetPriority === "Spot";
  const sizes = sizesLike(properName(pool.vmSize!), pool.maxCount ?? pool.count ?? 0);
  // AKS puts its spot taint on agent pools but not on machines, so the pool itself must have it.
  const taints = [...(pool.nodeTaints ?? []), ...(isSpot ? [{ ...TAINT.aksSpot }] : [])].filter(
    (taint, index, all) => all.findIndex((other) => sameTaint(taint, other)) === index,
  );
  const spec = {
    nodeClassRef: { group: GROUP.azure, kind: "AKSNodeClass", name: pool.name },
    requirements: [
      oneOf(LABEL.capacityType, isSpot ? "spot" : "on-demand"),
      zonesOf(pool, region),
      ...sizes.requirements,
      ...(pool.osDiskType === "Ephemeral" ? [roomForDisk(pool)] : []),
      ...(pool.enableUltraSSD ? [oneOf(ULTRA_SSD_LABEL, "true")] : []),
    ],
    taints,
    startupTaints: pool.nodeInitializationTaints?.filter((taint) => !taints.some((other) => sameTaint(taint, other))),
    // The old nodes had no lifetime, and drift keeps the new ones patched.
    expireAfter: "Never",
  };
  const labels = Object.fromEntries(Object.entries(pool.nodeLabels ?? {}).filter(maySetLabel));
  return manifest(
    "NodePool",
    pool.name,
    withoutEmpty({ limits: sizes.limits, template: { metadata: { labels }, spec } }),
  );
}

/** A disk made for a node with no zone cannot be attached in a zone, so such a pool stays regional. */
function zonesOf({ availabilityZones = [] }: AgentPool, region: string | undefined): Requirement {
  const zones = [...new Set(availabilityZones)].sort();
  if (zones.length === 0) return oneOf(PLACEMENT_SCOPE, "regional");
  return region ? oneOf(LABEL.zone, ...zones.map((zone) => `${region}-${zone}`)) : oneOf(LABEL.zoneNumber, ...zones);
}

/** The disk's size is in GiB, and the label's in GB. Trusted Launch takes one more. */
function roomForDisk({ osDiskSizeGB, securityProfile }: AgentPool): Requirement {
  const neededGiB = (osDiskSizeGB || 128) + (securityProfile?.enableVTPM || securityProfile?.enableSecureBoot ? 1 : 0);
  return {
    key: SIZE_LABEL.ephemeralDiskSize,
    operator: "Gt",
    values: [String(Math.floor((neededGiB * 2 ** 30) / 1e9) - 1)],
  };
}

/** By the checks that the API server and a pass will make. */
function whyUnusable([pool, nodeClass]: Fields[]): string | undefined {
  const [ofPool, ofClass] = [nodePoolSchema.safeParse(pool), aksNodeClassSchema.safeParse(nodeClass)];
  const problems = [
    ...(ofPool.success ? poolProblems(ofPool.data) : describeIssues(ofPool.error)),
    ...(ofClass.success ? agentPoolProblems(ofClass.data) : describeIssues(ofClass.error)),
  ];
  return problems.length > 0
    ? `Joinery would refuse it (${problems.join("; ")}). Change that in the file, or keep this pool.`
    : undefined;
}
