import type { Command } from "commander";
import { SUBJECTS, type Explanation, type Subject } from "../../shared/report/answers.ts";
import { sectionsOf } from "../../shared/report/explain/sections.ts";
import { UsageError } from "../errors.ts";
import { indented, paint, print, section, stateText, wrapped } from "../terminal.ts";
import { ask, askingCommand, type AskOptions } from "./call.ts";

function explanationText(explanation: Explanation): string {
  const { kind, name, state, summary } = explanation;
  return [
    `${paint.bold(`${kind} ${name}`)}: ${stateText(state)}`,
    ...indented(wrapped(summary)),
    ...sectionsOf(explanation).flatMap(({ title, lines }) => section(title, wrapped(lines))),
  ].join("\n");
}

/** Takes kubectl's forms too: a plural, and KIND/NAME as `-o name` prints it. */
export function subjectOf(first: string, second?: string): { kind: Subject; given: string } {
  const [type = "", ...rest] = first.split("/");
  const kind = SUBJECTS.find((each) => new RegExp(`^${each}s?(\\.karpenter\\.sh)?$`, "i").test(type));
  if (!kind) throw new UsageError(`Say what to explain: ${SUBJECTS.join(", ")}. "${type}" is none of those.`);
  const given = rest.join("/") || second;
  if (!given || (rest.length > 0 && second)) throw new UsageError(`Name one ${kind}: joinery explain ${kind} NAME`);
  return { kind, given };
}

async function explain(first: string, second: string | undefined, options: AskOptions & { namespace?: string }) {
  const { kind, given } = subjectOf(first, second);
  const { namespace } = options;
  if (namespace && (kind !== "pod" || given.includes("/"))) {
    throw new UsageError("--namespace goes only with the bare name of a pod.");
  }
  const name = namespace ? `${namespace}/${given}` : given;
  print(options.output, await ask<Explanation>(options, "explain", { kind, name }), explanationText);
}

export const explainCommand = (): Command =>
  askingCommand("explain", "Say why a pod is pending, why a node has its size, and why it stays or goes", {
    examples: [
      "pod shop/checkout-7d9c5-x2x4q",
      "pod web-0 -n shop --cluster prod",
      "nodeclaim general-4k2xq9a -o json",
    ],
    exits: "0 with an answer, even for a pod that cannot be placed; 1 with none; 2 for bad usage.",
  })
    .argument("<kind>", `${SUBJECTS.join(", ")}, or KIND/NAME as kubectl prints it`)
    .argument("[name]", "its name, or NAMESPACE/NAME for a pod")
    .option("-n, --namespace <name>", "the pod's namespace; without one, all are searched")
    .action(explain);
