import { inspect } from "node:util";
import { Command, CommanderError } from "commander";
import { messageOf } from "../shared/util/text.ts";
import manifest from "../package.json" with { type: "json" };
import { UsageError } from "./errors.ts";
import { printError } from "./terminal.ts";

// Loaded on demand, so that `plan` does not wait for the Azure SDKs.
const COMMANDS: Record<string, () => Promise<Command>> = {
  plan: async () => (await import("./plan/command.ts")).planCommand(),
  replay: async () => (await import("./replay/command.ts")).replayCommand(),
  catalog: async () => (await import("./catalog/command.ts")).catalogCommand(),
  convert: async () => (await import("./convert.ts")).convertCommand(),
  status: async () => (await import("./inspect/status.ts")).statusCommand(),
  explain: async () => (await import("./inspect/explain.ts")).explainCommand(),
  journal: async () => (await import("./inspect/journal.ts")).journalCommand(),
  spend: async () => (await import("./inspect/spend.ts")).spendCommand(),
  doctor: async () => (await import("./inspect/doctor.ts")).doctorCommand(),
  cluster: async () => (await import("./cluster/command.ts")).clusterCommand(),
  chart: async () => (await import("./chart.ts")).chartCommand(),
  commitments: async () => (await import("./commitments/command.ts")).commitmentsCommand(),
  import: async () => (await import("./import/command.ts")).importCommand(),
  adopt: async () => (await import("./adopt/command.ts")).adoptCommand(),
  release: async () => (await import("./adopt/release.ts")).releaseCommand(),
  sandbox: async () => (await import("./sandbox/command.ts")).sandboxCommand(),
  demo: async () => (await import("./sandbox/demo.ts")).demoCommand(),
};

/** Commander would exit with 1 on a bad flag, and only tells commands about this one by one. */
function throwInsteadOfExiting(command: Command): void {
  command.exitOverride().showHelpAfterError("Add --help to see the options.");
  command.configureOutput({ outputError: printError });
  command.commands.forEach(throwInsteadOfExiting);
}

async function main(): Promise<void> {
  const program = new Command("joinery").description(manifest.description).version(manifest.version);
  const asked = process.argv[2] ?? "";
  for (const [name, load] of Object.entries(COMMANDS)) {
    if (name === asked || !Object.hasOwn(COMMANDS, asked)) program.addCommand(await load());
  }
  throwInsteadOfExiting(program);
  await program.parseAsync();
}

// A reader such as `head` may leave early.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});

try {
  await main();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  } else {
    printError(process.env.JOINERY_DEBUG ? inspect(error) : `joinery: ${messageOf(error)}`);
    process.exitCode = error instanceof UsageError ? 2 : 1;
  }
}
