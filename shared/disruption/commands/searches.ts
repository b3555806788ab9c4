// A search for a move is costly, so its results are stored, and it is repeated only once something has changed.
import type { Node, Pod, PodDisruptionBudget } from "../../api/core/kubernetes.ts";
import type { Catalog } from "../../catalog/types.ts";
import { otherClusters } from "../../lifecycle/pools/commitments.ts";
import { trendOf } from "../../lifecycle/pools/trend.ts";
import { isJustMet } from "../../lifecycle/remove/lone-replicas.ts";
import { ourClaims, ourPools } from "../../model/claims.ts";
import { forget, record, requeueAt, type Effect } from "../../model/effects.ts";
import type { Facts, Workloads } from "../../model/facts.ts";
import { isNodeReady } from "../../model/nodes/nodes.ts";
import { BoundPods } from "../../scheduling/supply/bound-pods.ts";
import { digest } from "../../util/digest.ts";
import { sumOf } from "../../util/figures.ts";
import { perObject } from "../../util/memo.ts";
import { durationMs, MINUTE, SECOND } from "../../util/time.ts";
import { isConsolidatable } from "../candidates/activity.ts";
import { allowedDisruptions } from "../candidates/budgets.ts";
import {
  disruptableNode,
  disruptableNodes,
  informBoth,
  loadOf,
  type DisruptableNode,
} from "../candidates/disruptable-nodes.ts";
import { settingsOf } from "../consolidation/churn-guard.ts";
import { wasteOn } from "../consolidation/ranking.ts";
import type { Method, Outcome, Search } from "../methods/method.ts";
import { priceOfAll, sentenceFor } from "./moves.ts";
import { isLarge } from "./sample.ts";

/** So a small cluster is searched again within seconds. */
const REST_MS_PER_WORK = 3;
const LONGEST_REST_MS = 10 * MINUTE;
/** A rest ends once the waste has grown by this share of the nodes' price. */
const NEW_WASTE = 0.007;
/** Nothing reports an edit to a Deployment that lets its pod surge past a budget. */
const SURGE_RECHECK_MS = 5 * MINUTE;
const LARGE_PAUSE_MS = 5 * SECOND;

/** Between one search and the next. */
const pauseMs = (facts: Facts): number =>
  isLarge(facts) ? LARGE_PAUSE_MS : durationMs(facts.cluster.validationPeriod);

type Rest = NonNullable<Facts["ledger"]["searches"][string]["rest"]>;

const catalogDigest = perObject((catalog: Catalog) => digest(12, catalog));
const nodeDigest = perObject((node: Node) =>
  digest(8, node.metadata.name, isNodeReady(node), node.spec, node.metadata.labels, node.status?.allocatable),
);
const podsDigest = perObject((pods: Pod[]) => digest(8, loadOf(pods).activity, BoundPods.of(pods).requests()?.all));

/** A digest of what a search depends on. It takes no extra read. */
function fingerprintOf(facts: Facts, method: Method, candidates: DisruptableNode[]): string {
  const isLive = ({ untilMs }: { untilMs: number }) => untilMs > facts.nowMs;
  const nodes = [...facts.nodes].map(([name, node]) => nodeDigest(node) + podsDigest(facts.podsByNode.get(name) ?? []));
  const regions = [...facts.regions.values()].map(({ catalog, blocks }) => [
    catalog.state === "found" && catalogDigest(catalog.value),
    blocks.filter(isLive),
  ]);
  return digest(
    16,
    settingsOf(facts),
    method.retryMs !== undefined && Math.floor(facts.nowMs / method.retryMs),
    [...facts.pools.values()].map(({ status }) => status?.conditions?.map((condition) => condition.status)),
    ourPools(facts).map((pool) => trendOf(facts, pool)),
    candidates.map(({ name, pool }) => [name, allowedDisruptions(facts, pool, method.budget).left]),
    disruptableNodes(facts).map((candidate) => isConsolidatable(facts, candidate)),
    ourClaims(facts).map(({ metadata }) => metadata.name),
    Object.values(facts.ledger.backoffs).filter(isLive),
    facts.ledger.room,
    nodes,
    regions,
    otherClusters(facts),
  );
}

const podBudgetsDigest = (facts: Facts, budgets: PodDisruptionBudget[]): string =>
  digest(
    12,
    budgets.map(({ metadata, status }) => [metadata.uid, metadata.generation, Boolean(status?.disruptionsAllowed)]),
    budgets.map((budget) => isJustMet(budget) && Math.floor(facts.nowMs / SURGE_RECHECK_MS)),
  );

/** In a busy cluster something has always changed, but seldom enough to make a move pay. */
function isResting(facts: Facts, { untilMs, settings, waste }: Rest, candidates: DisruptableNode[]): boolean {
  return facts.nowMs < untilMs && wasteAmong(facts, candidates) <= waste && settings === settingsOf(facts);
}

const wasteAmong = (facts: Facts, nodes: DisruptableNode[]) => sumOf(nodes, (node) => wasteOn(facts, node));

/** In a large cluster the groups rest while the single nodes are still being tried. */
function restAfter(facts: Facts, search: Search, outcome: Outcome<object>, isComplete: boolean): Rest | undefined {
  const { method, candidates, triesGroups } = search;
  const { work, isProvisional } = outcome;
  if (work === undefined || isProvisional || !(isLarge(facts) || (isComplete && work > 0))) return undefined;
  const untilMs = facts.nowMs + Math.min(LONGEST_REST_MS, isLarge(facts) ? Infinity : work * REST_MS_PER_WORK);
  const before = isLarge(facts) && !triesGroups && facts.ledger.searches[method.reason]?.rest;
  if (before) return { ...before, untilMs };
  const waste = wasteAmong(facts, candidates) + NEW_WASTE * priceOfAll(facts, candidates);
  return { untilMs, settings: settingsOf(facts), waste };
}

/** `budgets` are given if a PodDisruptionBudget blocked the last search, as a change in those then counts too. */
export function dueSearch(
  facts: Facts,
  method: Method,
  candidates: DisruptableNode[],
  budgets: PodDisruptionBudget[] | undefined,
): Search | Effect[] {
  const last = facts.ledger.searches[method.reason];
  const notBeforeMs = method.validation?.notBeforeMs?.(facts) ?? 0;
  if (facts.nowMs < notBeforeMs) return [requeueAt(notBeforeMs)];
  const rests = last?.rest !== undefined && isResting(facts, last.rest, candidates);
  if (rests && last.isComplete) return [];
  const nextMs = (last?.atMs ?? 0) + pauseMs(facts);
  // A large cluster always changes before all its nodes have been tried, so the search goes on regardless.
  if (last && !last.isComplete && isLarge(facts)) {
    if (facts.nowMs < nextMs) return [requeueAt(nextMs)];
    const triesGroups = !rests && last.fingerprint !== fingerprintOf(facts, method, candidates);
    return { method, candidates, fingerprint: last.fingerprint, isNew: false, triesGroups, sinceMs: last.sinceMs };
  }
  const fingerprint = fingerprintOf(facts, method, candidates);
  const isSame = last?.fingerprint === fingerprint && last.podBudgets === (budgets && podBudgetsDigest(facts, budgets));
  if (isSame && last.isComplete) return [];
  if (facts.nowMs < nextMs) return [requeueAt(nextMs)];
  const sinceMs = isSame ? last.sinceMs : facts.nowMs;
  return { method, candidates, fingerprint, isNew: !isSame, triesGroups: !isSame, sinceMs };
}

const keyOf = (method: Method, claim: string): string => method.resultKey?.(claim) ?? `${claim}/${method.reason}`;

export const searchResultOn = (facts: Facts, method: Method, claim: string) =>
  facts.ledger.verdicts[keyOf(method, claim)];

/** The nodes that this search has yet to try. Those tried longest ago come first, so that each gets its turn. */
export function untried(facts: Facts, search: Search, nodes: DisruptableNode[]): DisruptableNode[] {
  return nodes
    .map((node) => ({ node, atMs: searchResultOn(facts, search.method, node.name)?.atMs ?? 0 }))
    .filter(({ atMs }) => search.isNew || atMs < search.sinceMs)
    .sort((a, b) => a.atMs - b.atMs)
    .map(({ node }) => node);
}

/** Stores what a search found, and tells each node whose result is new. */
export function concludeSearch(
  facts: Facts,
  { budgets }: Workloads,
  search: Search,
  outcome: Outcome<object>,
): Effect[] {
  const { method, candidates, sinceMs } = search;
  const { found, refusals, isProvisional } = outcome;
  const fingerprint = isProvisional ? "" : search.fingerprint;
  const atMs = facts.nowMs;
  const results = [...refusals].flatMap(([name, refusal]) => {
    const { reason, detail } = refusal;
    const event = method.refusalEvent?.(refusal) ?? "DisruptionBlocked";
    const isNew = searchResultOn(facts, method, name)?.reason !== reason;
    return [
      record("verdicts", keyOf(method, name), { reason, detail: detail?.slice(0, 600), atMs }),
      ...(isNew ? informBoth(disruptableNode(facts, name)!, event, sentenceFor(refusal)) : []),
    ];
  });
  if (found) return facts.ledger.searches[method.reason] ? [...results, forget("searches", method.reason)] : results;

  const isComplete = !isProvisional && untried(facts, search, candidates).every(({ name }) => refusals.has(name));
  const isBlocked = candidates.some(
    ({ name }) => (refusals.get(name) ?? searchResultOn(facts, method, name))?.reason === "PodDisruptionBudget",
  );
  const podBudgets = isBlocked ? podBudgetsDigest(facts, budgets) : undefined;
  const rest = restAfter(facts, search, outcome, isComplete);
  return [
    ...results,
    record("searches", method.reason, { fingerprint, podBudgets, sinceMs, atMs, isComplete, rest }),
    ...(isComplete ? [] : [requeueAt(atMs + pauseMs(facts))]),
  ];
}
