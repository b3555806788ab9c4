// What the journal says of a launch: its price, and the offerings that it beat.
import { ANNOTATION } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { journalFields } from "../../model/claims.ts";
import { note, type Effect } from "../../model/effects.ts";
import type { Attempt } from "../../model/ledger/ledger.ts";
import { priceWords, whyNotCheaper, type Quote, type RunnerUp } from "../../model/machines/quotes.ts";
import type { LaunchCandidate } from "../../scheduling/supply/node-template.ts";
import { listPrice } from "../pools/offerings.ts";
import { offeringName, type LaunchChoice } from "./choose-offering.ts";

export function quoteOf({ instanceType, offering }: LaunchCandidate): Quote {
  const pricePerHour = listPrice(instanceType, offering);
  return {
    pricePerHour,
    overlaidPricePerHour: offering.price === pricePerHour ? undefined : offering.price,
    diskPricePerHour: Number((instanceType.nodeCost - (instanceType.scarcityCost ?? 0)).toFixed(9)) || undefined,
  };
}

export function runnerUpOf(candidate: LaunchCandidate): RunnerUp {
  const { zone, capacityType } = candidate.offering;
  return { size: candidate.instanceType.name, zone, capacityType, ...quoteOf(candidate) };
}

export function launchNote(claim: NodeClaim, choice: LaunchChoice, attempt: Attempt): Effect {
  const { size, zone, capacityType, number } = attempt;
  const isPlanned = claim.metadata.annotations?.[ANNOTATION.firstChoice] === offeringName(choice);
  const why = isPlanned ? "as planned" : "the best available offering that suits the claim";
  const quote = quoteOf(choice);
  const runnersUp = choice.runnersUp.map(runnerUpOf);
  const launched = `Launched ${size} (${capacityType}, zone ${zone}) at ${priceWords(quote)}, ${why}`;
  return note({
    action: "launch",
    reason: number > 1 && !isPlanned ? "FellBack" : "Launched",
    message: [launched, whyNotCheaper(quote, runnersUp) ?? []].flat().join(". "),
    ...journalFields(claim),
    ...quote,
    runnersUp,
  });
}
