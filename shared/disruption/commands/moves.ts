import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { listPrice } from "../../lifecycle/pools/offerings.ts";
import type { ReadyPool } from "../../lifecycle/pools/pool-status.ts";
import { claimName, newClaim } from "../../lifecycle/provision/new-claim.ts";
import { attemptOf } from "../../model/claims.ts";
import type { Effect } from "../../model/effects.ts";
import { perFacts, type Facts } from "../../model/facts.ts";
import type { Command } from "../../model/ledger/disruption.ts";
import type { Plan, PlannedClaim } from "../../scheduling/types.ts";
import { counted, dollars, sumOf } from "../../util/figures.ts";
import { perObject } from "../../util/memo.ts";
import type { DisruptableNode } from "../candidates/disruptable-nodes.ts";
import { addedPriceOf, addedPriceOfNew, priceOf, sizeOf, typeOf, wantedShareOf } from "../candidates/prices.ts";

/** Nodes to remove, nodes to buy first, and the room that existing nodes give. */
export interface Move {
  candidates: DisruptableNode[];
  replacements: PlannedClaim[];
  placements: Plan["placements"];
}

/** Why a move is not made. */
export interface Refusal {
  reason: string;
  detail?: string;
  /** The Nodes whose pods would have nowhere to go. */
  stuck?: Set<string | undefined>;
}

const SENTENCES: Record<string, string> = {
  NoCheaperWay: "Its pods do not fit on the other nodes, and no cheaper node would hold them",
  FitTooTight: "The pods would fit on cheaper nodes only if packed more tightly than kube-scheduler packs them",
};

export const sentenceFor = ({ reason, detail }: Refusal): string => detail ?? SENTENCES[reason] ?? reason;

/** What a command is to do, before it is stored. */
export interface CommandPlan {
  candidates: DisruptableNode[];
  replacements: NodeClaim[];
  destinations: Command["destinations"];
  summary: string;
  /** At list prices. */
  saving?: number;
  events?: Effect[];
}

export const isRefusal = (result: object): result is Refusal => "reason" in result;

export const uidsByNode = (targets: Plan["placements"]): Record<string, string[]> =>
  Object.fromEntries(targets.map(({ node, pods }) => [node, pods.map(({ metadata }) => metadata.uid ?? "")]));

export const priceOfAll = (facts: Facts, nodes: DisruptableNode[]) =>
  sumOf(nodes, ({ claim }) => priceOf(facts, claim));
export const costOfAll = (nodes: DisruptableNode[]) => sumOf(nodes, ({ cost }) => cost);
export const movablePodsOf = (nodes: DisruptableNode[]) => nodes.flatMap(({ movable }) => movable);
export const newPriceOf = ({ replacements }: Move): number => sumOf(replacements, ({ offering }) => offering.price);

const savings = perFacts((facts) =>
  perObject(({ candidates, replacements }: Move) => {
    const [claims, names] = [candidates.map(({ claim }) => claim), candidates.map(({ name }) => name)];
    return addedPriceOf(facts, claims) - addedPriceOfNew(facts, replacements, names);
  }),
);

/** Per hour, on the invoice: after overlays and commitments. */
export const invoiceSavingOf = (facts: Facts, move: Move): number => savings(facts)(move);

/** Another cluster would have to move pods to use what is freed, and its sizes may be cheaper than the reserved one. */
const FREED_SHARE = 0.7;

/**
 * What the move is worth per hour. Freeing a commitment counts while other clusters want it, but only in a move that adds
 * nothing to the invoice, so that no cluster gives up a commitment just to find it unused and take it again.
 */
export function savingOf(facts: Facts, move: Move): number {
  const saving = invoiceSavingOf(facts, move);
  if (saving < -1e-9 || !facts.commitments) return saving;
  const wanted = sumOf(move.candidates, ({ claim }) => priceOf(facts, claim) * wantedShareOf(facts, claim));
  return Math.max(saving, FREED_SHARE * (wanted - newPriceOf(move)));
}

/** The same at list prices, which are what the journal shows. */
function listSavingOf(facts: Facts, { candidates, replacements }: Move): number {
  const old = sumOf(candidates, ({ claim }) => {
    const capacityType = attemptOf(facts, claim)?.capacityType ?? "on-demand";
    return typeOf(facts, claim)?.size.prices[capacityType] ?? priceOf(facts, claim);
  });
  return old - sumOf(replacements, ({ instanceType, offering }) => listPrice(instanceType, offering));
}

function moneyWords(saving: number): string {
  const amount = dollars(Math.abs(saving));
  if (amount === dollars(0)) return "costs the same";
  return saving > 0 ? `saves ${amount} an hour` : `costs ${amount} an hour more`;
}

function listSizes(sizes: string[]): string {
  const kinds = [...Map.groupBy(sizes, (size) => size)].map(([size, { length }]) =>
    length > 1 ? `${length} × ${size}` : size,
  );
  return `${counted(sizes.length, "node")} (${kinds.slice(0, 4).join(", ")}${kinds.length > 4 ? " and others" : ""})`;
}

export function describeMove(facts: Facts, move: Move): string {
  const old = listSizes(move.candidates.map(({ claim }) => sizeOf(claim)));
  const fresh = listSizes(move.replacements.map(({ instanceType }) => instanceType.name));
  const [overlaid, listed] = [moneyWords(invoiceSavingOf(facts, move)), moneyWords(listSavingOf(facts, move))];
  const money =
    overlaid === listed
      ? listed
      : `${overlaid} after ${facts.commitments ? "commitments" : "overlays"} (at list prices it ${listed})`;
  const pods = counted(movablePodsOf(move.candidates).length, "pod");
  return `${move.replacements.length > 0 ? `Replacing ${old} by ${fresh}` : `Deleting ${old}`} ${money} and moves ${pods}`;
}

/** `id` is random, and `pools` are those that the replacements come from. */
export function commandFor(facts: Facts, move: Move, id: string, pools = new Map<string, ReadyPool>()): CommandPlan {
  const bought = move.replacements.map((planned, index) => {
    const pool = planned.pool.metadata.name;
    const claim = newClaim(pools.get(pool)!, claimName(pool, id, index), id, planned);
    return { claim, node: claim.metadata.name, pods: planned.pods };
  });
  return {
    candidates: move.candidates,
    replacements: bought.map(({ claim }) => claim),
    destinations: uidsByNode([...move.placements, ...bought]),
    summary: describeMove(facts, move),
    saving: listSavingOf(facts, move),
  };
}
