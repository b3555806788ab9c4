import type { Command } from "commander";
import type { Fleet } from "../../shared/report/answers.ts";
import { print } from "../terminal.ts";
import { ask, askingCommand, type AskOptions } from "./call.ts";
import { fleetText, isLargeFleet } from "./status-text.ts";

async function status(options: AskOptions): Promise<void> {
  // A large fleet's text names no node, and they are most of the answer.
  const brief = options.output === "text" && !options.cluster ? await ask<Fleet>(options, "") : undefined;
  const fleet = brief && isLargeFleet(brief) ? brief : await ask<Fleet>(options, "", { nodes: "true" });
  print(options.output, fleet, (answer) => fleetText(answer, options.cluster !== undefined));
  if (fleet.clusters.some(({ health }) => health === "failing" || health === "stale")) process.exitCode = 1;
}

export const statusCommand = (): Command =>
  askingCommand("status", "Show clusters, pools, nodes, prices, launches, blocked offerings and quota", {
    examples: ["", "--cluster prod", "--sandbox /tmp/s -o json"],
    exits: "0, or 1 if a cluster's passes fail or have stopped, or the app does not answer; 2 for bad usage.",
  }).action(status);
