import { Command } from "commander";
import {
  applyCommitments,
  clearCommitments,
  followAzure,
  reportCommitments,
} from "../../shared/reconcile/operator/commitments.ts";
import type { Blobs } from "../../shared/reconcile/ports.ts";
import { connect, withConnectOptions, type ConnectOptions } from "../connect.ts";
import { UsageError } from "../errors.ts";
import { outputOption } from "../options.ts";
import { print } from "../terminal.ts";
import { readCommitments } from "./file.ts";
import { commitmentsText } from "./text.ts";

interface Options extends ConnectOptions {
  output: "text" | "json";
  filename?: string;
  azure?: true;
}

const EXAMPLES = `
Examples:
  joinery commitments
  joinery commitments apply -f commitments.yaml
  az reservations list | joinery commitments apply -f -
  joinery commitments apply --azure`;

export function commitmentsCommand(): Command {
  const command = new Command("commitments")
    .description("Show and set the reservations and savings plans that nodes are chosen by")
    .addHelpText("after", EXAMPLES);
  const subcommand = (name: string, description: string, isDefault = false) =>
    withConnectOptions(command.command(name, { isDefault }).description(description)).addOption(outputOption());

  subcommand("list", "Show them, with what is used and unused", true).action((options: Options) => show(options));
  subcommand("apply", "Replace them, for every cluster")
    .option("-f, --filename <file>", "a YAML or JSON file, or - for standard input")
    .option("--azure", "have the app read them from Azure every hour")
    .action(async (options: Options) => {
      if (!options.filename === !options.azure) throw new UsageError("Give either -f FILE or --azure.");
      const commitments = await readCommitments(options.filename);
      await show(options, (blobs) =>
        commitments ? applyCommitments(blobs, commitments) : followAzure(blobs, Date.now()),
      );
    });
  subcommand("clear", "Forget them, so that list prices count again").action((options: Options) =>
    show(options, clearCommitments),
  );
  return command;
}

async function show(options: Options, change?: (blobs: Blobs) => Promise<void>): Promise<void> {
  const { blobs } = await connect(options);
  await change?.(blobs);
  print(options.output, await reportCommitments(blobs, Date.now()), commitmentsText);
}
