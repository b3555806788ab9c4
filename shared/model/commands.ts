// Which nodes the stored disruption commands concern.
import { perFacts } from "./facts.ts";

/** The names of the claims that commands are removing. */
export const commandedClaims = perFacts(
  ({ ledger }) => new Set(Object.values(ledger.commands).flatMap(({ claims }) => Object.keys(claims))),
);

/** The nodes that their pods are to move to: by claim, or by Node where there is none. */
export const commandDestinations = perFacts(
  ({ ledger }) => new Set(Object.values(ledger.commands).flatMap(({ destinations }) => Object.keys(destinations))),
);
