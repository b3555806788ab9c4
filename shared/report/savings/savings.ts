// What could still be saved, and what stands in the way. Each figure is a plan made with one obstacle lifted.
import { reservedShareOf } from "../../commitments/commitment.ts";
import { presentCover } from "../../model/machines/commitments.ts";
import { type Facts, type Workloads } from "../../model/facts.ts";
import { sizeIn } from "../../model/machines/sizes.ts";
import { dollars, figure, HOURS_PER_MONTH } from "../../util/figures.ts";
import type { Steps } from "../../util/steps.ts";
import type { Saving } from "../answers.ts";
import { observeNodes } from "../observe/fixed-nodes.ts";
import { inputFor } from "../observe/what-if.ts";
import { type Found } from "./consolidated.ts";
import { heldNodes, obstaclesOn } from "./held-nodes.ts";
import { poolRequirements, spotTolerations, type Input } from "./narrow-choices.ts";

/** They are the whole fleet's, and are valued at what they cost. */
function unusedCommitments(facts: Facts): Found[] {
  return presentCover(facts).unused.map(({ commitment, amount }): Found => {
    const common = { kind: "unusedCommitment", nodes: 0 } as const;
    if (commitment.kind === "savingsPlan")
      return {
        ...common,
        perHour: amount,
        obstacle: `${dollars(amount)} an hour of savings plan ${commitment.name} is unused`,
      };
    const { name, size, location, quantity } = commitment;
    const perHour = amount * (sizeIn(facts, location, size)?.prices["on-demand"] ?? 0) * reservedShareOf(commitment);
    const noun = commitment.capacityReservation ? "capacity reservation" : "reservation";
    return {
      ...common,
      perHour,
      obstacle: `${noun} ${name} has ${figure(amount, 1)} of its ${quantity} ${size} unused`,
    };
  });
}

/** After commitments and overlays. */
export function* savingsIn(given: Facts, workloads: Workloads): Steps<Saving[]> {
  const { managed: facts, nodes } = observeNodes(given, workloads);
  yield;
  const judged = nodes.flatMap(({ candidate }) => {
    const obstacles = candidate && obstaclesOn(facts, workloads, candidate);
    return obstacles ? { candidate, obstacles } : [];
  });
  const free = judged.flatMap(({ candidate, obstacles }) =>
    obstacles.length === 0 && !candidate.isEmpty && candidate.room.length === 0 ? candidate : [],
  );
  yield;
  const input: Input = { ...inputFor(given, workloads), effort: "quick" };
  const found = [
    ...(yield* heldNodes(
      facts,
      workloads,
      judged.filter(({ obstacles }) => obstacles.length > 0),
    )),
    ...(yield* poolRequirements({ facts, workloads, input }, free)),
    ...(yield* spotTolerations({ facts, workloads, input }, free)),
    ...unusedCommitments(given),
  ];
  return found
    .map(({ perHour, ...rest }) => ({ ...rest, dollarsPerMonth: perHour * HOURS_PER_MONTH }))
    .filter(({ dollarsPerMonth }) => dollarsPerMonth >= 1);
}
