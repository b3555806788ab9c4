import type { Command } from "commander";
import { timestampOf } from "../../shared/api/core/conditions.ts";
import type { Decision, Journal } from "../../shared/report/answers.ts";
import { decisionWords, runnerUpWords } from "../../shared/report/explain/sections.ts";
import { podWords, priceChange } from "../../shared/report/words.ts";
import { indented, paint, print, wrapped } from "../terminal.ts";
import { ask, askingCommand, type AskOptions } from "./call.ts";

function entryLines(entry: Decision): string[] {
  const { atMs, message, claim, node, pods = [], pricePerHour, runnersUp = [] } = entry;
  const head = [
    paint.dim(timestampOf(atMs)),
    paint.bold(decisionWords(entry)),
    claim ?? node,
    priceChange(pricePerHour),
  ];
  const withPods = `${message}${message.endsWith(".") ? " Pods" : ""}: ${podWords(pods)}`;
  const details = [
    pods.every((pod) => message.includes(`${pod}:`)) ? message : withPods,
    ...runnersUp.map((other) => `Runner-up: ${runnerUpWords(other)}`),
  ];
  return [head.filter(Boolean).join("  "), ...indented(wrapped(details))];
}

const journalText = ({ cluster, entries }: Journal): string =>
  entries.toReversed().flatMap(entryLines).join("\n") || `The journal of cluster ${cluster} has no such entries.`;

async function journal(options: AskOptions & { limit?: string; until?: string; search?: string }): Promise<void> {
  const { output, limit, until, search } = options;
  print(output, await ask<Journal>(options, "journal", { limit, until, search }), journalText);
}

export const journalCommand = (): Command =>
  askingCommand("journal", "Show the latest decisions, each with its reason, its runners-up and the money at stake", {
    examples: ["", "--cluster prod --until 2026-03-02T09:00:00Z --limit 200", "-o json"],
    exits: "0, or 1 if the app does not answer; 2 for bad usage.",
  })
    .option("--limit <count>", "how many, up to 1000 (default: 50)")
    .option("--until <time>", "the last ones before this time")
    .option("--search <words>", "only entries with all of these words, such as a name")
    .action(journal);
