// The operator's caps are hard. The cluster's users can edit and delete claims, so the count is kept in the ledger.
import { ANNOTATION, capacityTypeOf, LABEL, type CapacityType } from "../../api/names.ts";
import { isRegistered, ourAttempts, parseAttempt } from "../../model/claims.ts";
import { forgetWhere, record, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { mayReach } from "../../model/kinds/kinds.ts";
import { keyOf, type Attempt } from "../../model/ledger/ledger.ts";
import type { Machine } from "../../model/machines/machines.ts";
import { sizeOfMachine } from "../../model/machines/sizes.ts";
import type { Limit } from "../../scheduling/types.ts";
import { looksOurs } from "../restore-attempt.ts";
import { listPrice } from "./offerings.ts";

export const hasCaps = ({ cluster: { caps } }: Facts): boolean =>
  caps.nodes !== undefined || caps.pricePerHour !== undefined;

const pricesOf = (attempts: readonly Attempt[]) =>
  attempts.map(({ machineId, pricePerHour }) => [keyOf(machineId), pricePerHour] as const);

/** Hourly prices by machine key. A claim's word stands only for a machine that the ledger does not know. */
function countedMachines(facts: Facts): Map<string, number> {
  const { launches, counted } = facts.ledger;
  return new Map([
    ...pricesOf(ourAttempts(facts)),
    ...pricesOf(Object.values(launches).flatMap(({ current }) => current?.attempt ?? [])),
    ...Object.entries(counted),
  ]);
}

const priceOf = (facts: Facts, id: string, it: { location?: string; size?: string; capacityType: CapacityType }) =>
  sizeOfMachine(facts, id, it.location, it.size)?.prices[it.capacityType];

/** Machines that only their Nodes tell of. They count until the collector has read them, however far listings lag. */
function unclaimedNodes(facts: Facts, known: Map<string, number>): number[] {
  return [...facts.nodesByMachine].flatMap(([key, [node]]) => {
    const isGone = facts.ledger.removals[key]?.goneAtMs !== undefined;
    if (!node || known.has(key) || isGone || !looksOurs(facts, node, key) || !mayReach(facts.cluster, key)) return [];
    const { labels = {}, annotations } = node.metadata;
    const price = priceOf(facts, key, {
      location: labels[LABEL.region],
      size: labels[LABEL.instanceType],
      capacityType: capacityTypeOf(labels),
    });
    return Math.max(price ?? 0, parseAttempt(annotations?.[ANNOTATION.attempt])?.pricePerHour ?? 0);
  });
}

/** For a machine that a direct read has shown to be ours, and to have no claim. */
export function countOrphan(facts: Facts, key: string, machine: Machine): Effect[] {
  if (!hasCaps(facts) || key in facts.ledger.counted) return [];
  const [node] = facts.nodesByMachine.get(key) ?? [];
  const stamped = parseAttempt(node?.metadata.annotations?.[ANNOTATION.attempt]);
  return [record("counted", key, priceOf(facts, key, machine) ?? stamped?.pricePerHour ?? 0)];
}

export function capLimits(facts: Facts): Limit[] {
  if (!hasCaps(facts)) return [];
  const { nodes, pricePerHour } = facts.cluster.caps;
  const known = countedMachines(facts);
  const prices = [...known.values(), ...unclaimedNodes(facts, known)];
  const limits: Limit[] = [];
  if (nodes !== undefined) {
    limits.push({
      description: `the cluster's cap of ${nodes} nodes`,
      remaining: nodes - prices.length,
      charge: () => 1,
    });
  }
  if (pricePerHour !== undefined) {
    limits.push({
      description: `the cluster's cap of $${pricePerHour} an hour`,
      remaining: prices.reduce((left, price) => left - Math.max(price, 0), pricePerHour),
      charge: (_pool, type, offering) => listPrice(type, offering),
    });
  }
  return limits;
}

/** A machine that has joined is counted until Azure shows it gone, whatever becomes of its claim. */
export function countMachines(facts: Facts): Effect[] {
  const { ledger, cluster } = facts;
  const isOver = (key: string) =>
    !hasCaps(facts) || ledger.removals[key]?.goneAtMs !== undefined || !mayReach(cluster, key);
  const dropped = forgetWhere(ledger, "counted", (_, key) => isOver(key));
  if (!hasCaps(facts)) return dropped;

  const registered = Object.values(ledger.launches).flatMap(({ claim, current }) => {
    const found = facts.claims.get(claim);
    return current && found && isRegistered(found) ? keyOf(current.attempt.machineId) : [];
  });
  const added = [...countedMachines(facts)]
    .filter(([key]) => !(key in ledger.counted) && !isOver(key))
    .filter(([key]) => facts.nodesByMachine.has(key) || registered.includes(key));
  return [...dropped, ...added.map(([key, price]) => record("counted", key, price))];
}
