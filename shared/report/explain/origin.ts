// Why a node was made, and why in its size: from the journal, and from the claim itself where that is lost.
import { LABEL } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { parseResources } from "../../api/core/quantity.ts";
import { poolOf } from "../../model/claims.ts";
import { driversOf } from "../../model/workloads/devices.ts";
import type { Facts } from "../../model/facts.ts";
import { priceWords, totalOf, whyNotCheaper } from "../../model/machines/quotes.ts";
import type { Decision, Origin } from "../answers.ts";
import { amountsOf } from "../status/node-rows.ts";
import type { NodeRow } from "../status/stored.ts";
import { podWords, sentence } from "../words.ts";
import { requestWords } from "./sections.ts";

function purposeOf(facts: Facts, claim: NodeClaim, entries: Decision[]): string {
  const { message, pods = [] } = entries.findLast(({ action }) => action === "plan" || action === "adopt") ?? {};
  if (message) return sentence(pods.length > 0 ? `${message}: ${podWords(pods)}` : message);
  const pool = poolOf(facts, claim);
  const workspace = claim.metadata.labels?.[LABEL.kaitoWorkspace];
  if (workspace) return `KAITO asked for it, for workspace ${workspace}.`;
  return pool
    ? `It belongs to pool ${pool.metadata.name}. The journal has no record of its plan.`
    : "Its NodeClaim was written by hand, or by another tool.";
}

function comparison(size: string, launch: Decision): string {
  const chosen = { pricePerHour: 0, ...launch };
  const { runnersUp = [] } = launch;
  const isCheapest = runnersUp.every((other) => totalOf(other) >= totalOf(chosen));
  const result = isCheapest ? "was the cheapest size still on offer that suited the claim" : "was chosen";
  const why = whyNotCheaper(chosen, runnersUp);
  return `${size}, at ${priceWords(chosen)}, ${result}.${why ? ` ${why}.` : ""}`;
}

/** `journal` is newest first. */
export function originOf(facts: Facts, row: NodeRow, journal: Decision[]): Origin | undefined {
  const claim = facts.claims.get(row.claim ?? "");
  if (!claim) return undefined;
  const entries = journal.filter((entry) => entry.claim === row.claim);
  const [launch, refusal] = ["launch", "launchFailed"].map((name) => entries.find(({ action }) => action === name));
  const requests = amountsOf(parseResources(claim.spec.resources?.requests));
  const parts = [
    requests.cpu > 0 && `It had to hold ${requestWords(requests)}, DaemonSets included.`,
    driversOf(claim).length > 0 &&
      `It also had to have the devices of ${driversOf(claim).join(" and ")} that its pods claim.`,
    refusal && sentence(`Azure had refused ${refusal.message}`),
    launch && row.size && comparison(row.size, launch),
  ];
  return {
    purpose: purposeOf(facts, claim, entries),
    choice: parts.filter(Boolean).join(" ") || undefined,
    runnersUp: launch?.runnersUp ?? [],
  };
}
