import { conditionOf, timestampOf } from "../../api/core/conditions.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import type { NodePool } from "../../api/resources/node-pool.ts";
import { parseQuantity } from "../../api/core/quantity.ts";
import type { UnavailableOffering } from "../../catalog/types.ts";
import { poolBackoff, restrictionsOn, restrictionWords } from "../../lifecycle/breaker/backoffs.ts";
import { poolUsage } from "../../lifecycle/pools/limits.ts";
import { resolvePool } from "../../lifecycle/pools/pool-status.ts";
import { agentPoolUse } from "../../lifecycle/pools/scarce-pools.ts";
import { whyUnpatched } from "../../lifecycle/versions/aks-releases.ts";
import { attemptOf, isInitialized, isRegistered, ourClaims, ourPools } from "../../model/claims.ts";
import { regionKey, type Facts } from "../../model/facts.ts";
import { isDeleting, uidOf } from "../../model/objects.ts";
import type { Plan } from "../../scheduling/types.ts";
import { compareText } from "../../util/text.ts";
import { parseTime } from "../../util/time.ts";
import { counted, offeringWords, sentence } from "../words.ts";
import { nodeRows, usageOf } from "./node-rows.ts";
import { pendingGroups } from "./pending.ts";
import { roomRows, withRoom } from "./room.ts";
import { stallsOf } from "./stalls.ts";
import type { Estimate, NodeRow, PoolRow, Report } from "./stored.ts";

const MOST_WARNINGS = 20;

/** Holds nothing that moves with the clock, so the same cluster gives the same report. */
export function buildReport(facts: Facts, plan: Plan | undefined, estimate?: Estimate): Report {
  const nodes = nodeRows(facts).map((row) => withRoom(facts, row));
  const regions = [...facts.regions.values()].sort((a, b) => compareText(regionKey(a.region), regionKey(b.region)));
  const launches = ourClaims(facts)
    .filter((claim) => !isInitialized(claim) && !isDeleting(claim))
    .map((claim) => ({
      claim: claim.metadata.name,
      sinceMs: parseTime(claim.metadata.creationTimestamp),
      stage: launchStage(facts, claim),
    }));
  const joined = nodes.filter(({ state }) => state !== "launching");
  return {
    totals: {
      ...usageOf(nodes),
      managedNodes: joined.filter(({ managed }) => managed).length,
      unpricedNodes: joined.filter(({ pricePerHour }) => pricePerHour === undefined).length,
      pendingPods: facts.pendingPods.length,
    },
    pools: poolRows(facts, nodes),
    nodes,
    launches: launches.sort((a, b) => compareText(a.claim, b.claim)),
    pending: pendingGroups(facts, plan),
    blocked: regions.flatMap(({ region, blocks }) =>
      blocks
        .filter(({ untilMs }) => untilMs > facts.nowMs)
        .map(({ reason, untilMs, ...what }) => ({
          region: regionKey(region),
          offerings: blocked(what),
          reason,
          untilMs,
        })),
    ),
    room: roomRows(facts),
    stalls: stallsOf(facts),
    warnings: warnings(facts).slice(0, MOST_WARNINGS),
    regions: regions.map(({ region: { subscriptionID, location } }) => ({ subscriptionID, location })),
    agentPools: agentPoolUse(facts),
    estimate,
  };
}

/** Completes "It ...". */
export function poolProblem(facts: Facts, pool: NodePool): string | undefined {
  const resolved = resolvePool(facts, pool);
  if ("problem" in resolved) return resolved.problem;
  const backoff = poolBackoff(facts, pool);
  const what = backoff?.image ? ` image ${backoff.image}` : "";
  return backoff && `is backing off${what} until ${timestampOf(backoff.untilMs)}: ${backoff.message}`;
}

function poolRows(facts: Facts, nodes: NodeRow[]): PoolRow[] {
  const byPool = Map.groupBy(nodes, ({ pool }) => pool);
  const usage = poolUsage(facts);
  const rows = ourPools(facts).map((pool) => {
    const { name } = pool.metadata;
    const problem = poolProblem(facts, pool);
    return {
      name,
      ...usageOf(byPool.get(name) ?? []),
      problem: problem && sentence(`It ${problem}`),
      replicas: pool.spec.replicas,
      limits: Object.entries(pool.spec.limits ?? {}).map(([resource, text]) => ({
        resource,
        used: usage.get(name)?.[resource] ?? 0,
        limit: parseQuantity(resource, text),
      })),
      capacity: usage.get(name),
    };
  });
  return rows.sort((a, b) => compareText(a.name, b.name));
}

/** How far a claim has come towards a node that takes pods. */
export function launchStage(facts: Facts, claim: NodeClaim): string {
  const said = (type: string, otherwise: string) => {
    const { reason, message } = conditionOf(claim, type) ?? {};
    return message && reason !== "AwaitingReconciliation" && reason !== "NodeNotFound" ? message : otherwise;
  };
  const launch = facts.ledger.launches[uidOf(claim)];
  const attempt = attemptOf(facts, claim);
  if (launch?.failure?.final) return sentence(`Given up: ${launch.failure.message}`);
  if (!attempt)
    return sentence(`Not launched yet: ${said("Launched", launch?.failure?.message ?? "it is next in line")}`);

  const machine = offeringWords(attempt) + (attempt.number > 1 ? `, attempt ${attempt.number}` : "");
  if (isRegistered(claim)) return sentence(`${machine}: joined; ${said("Initialized", "not yet initialized")}`);
  const isUp = launch?.current?.state === "running";
  const usual = isUp ? "the VM is up, and its Node has yet to join" : "Azure is making the VM";
  return sentence(`${machine}: ${said("Registered", said("Launched", usual))}`);
}

function blocked({ size, family, minVcpus, arch, zone, capacityType }: Partial<UnavailableOffering>): string {
  const sizes = size ?? family ?? (arch ? `Every ${arch} size with one image` : "Every size");
  return offeringWords({ size: minVcpus ? `${sizes} from ${minVcpus} vCPUs` : sizes, capacityType, zone });
}

function warnings(facts: Facts): string[] {
  const { cluster, ledger, regions, nowMs } = facts;
  const paused = Object.values(ledger.orphans).filter((orphan) => orphan.held).length;
  const confirm = `If they are unwanted, run: joinery cluster update ${cluster.name} --confirm-orphans`;
  return [
    ...(paused > 0
      ? [`Collection is on hold: ${counted(paused, "working machine")} with no NodeClaim. ${confirm}`]
      : []),
    ...[...regions].flatMap(([key, { catalog }]) =>
      catalog.state === "unknown" ? sentence(`The VM sizes of ${key} cannot be read: ${catalog.reason}`) : [],
    ),
    ...[whyUnpatched(facts) ?? []].flat().map(sentence),
    // A pool that can launch nothing has that as its problem instead.
    ...ourPools(facts).flatMap((pool) =>
      poolBackoff(facts, pool) ? [] : restrictionsOn(facts, pool).map(restrictionWords),
    ),
    ...Object.entries(ledger.backoffs).flatMap(([key, { untilMs, message }]) =>
      untilMs > nowMs && !key.startsWith("pool/")
        ? sentence(`Launches for ${key} wait until ${timestampOf(untilMs)}: ${message}`)
        : [],
    ),
    ...Object.values(ledger.removals).flatMap(({ machineId, problem }) =>
      problem ? sentence(`Machine ${machineId.split("/").at(-1)} is not going: ${problem}`) : [],
    ),
  ];
}
