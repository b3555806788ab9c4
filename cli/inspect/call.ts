// How commands call the app's status API.
import { Command, Option } from "commander";
import { UsageError } from "../errors.ts";
import { outputOption, targetOption } from "../options.ts";
import { startCure, trustSandbox } from "../sandbox/file.ts";
import { plain } from "../terminal.ts";

export interface AskOptions {
  url?: string;
  sandbox?: string;
  cluster?: string;
  output: "text" | "json";
}

type View = "" | "doctor" | "journal" | "explain" | "demand" | "spend" | "savings";

/** The app could not be asked, or could not answer. */
export class NoAnswer extends Error {
  readonly parts: { message: string; cure: string };

  constructor(message: string, cure: string) {
    super(`${message} ${cure}`);
    this.parts = { message, cure };
  }
}

/** Azure itself ends a request at 230 s. */
const TIMEOUT_MS = 240_000;
const FIND_KEY = "az functionapp function keys list -g GROUP -n APP --function-name status --query default -o tsv";

export const appOptions = () =>
  [
    targetOption("--url <address>", "the function app; its key is read from JOINERY_KEY", "JOINERY_APP_URL"),
    targetOption("--sandbox <dir>", "a running sandbox instead", "JOINERY_SANDBOX"),
  ] as const;

/** A command that asks the app's `status` function. */
export function askingCommand(
  name: string,
  description: string,
  help: { examples: string[]; exits: string },
  output = outputOption(),
): Command {
  const examples = help.examples.map((line) => `\n  joinery ${name} ${line}`.trimEnd()).join("");
  const [url, sandbox] = appOptions();
  return new Command(name)
    .description(description)
    .addOption(new Option("-c, --cluster <name>", "one cluster of several").env("JOINERY_CLUSTER"))
    .addOption(output)
    .addOption(url)
    .addOption(sandbox)
    .addHelpText("after", `\nExamples:${examples}\n\nExit code: ${help.exits}`);
}

function sandboxIn(dir: string) {
  const { functionsUrl, functionsKey } = trustSandbox(dir);
  return { url: new URL(functionsUrl), key: functionsKey, cure: startCure(dir) };
}

function deploymentAt(address: string | undefined) {
  if (!address) throw new UsageError("Say which Joinery: --url ADDRESS for a deployment, or --sandbox DIR.");
  const url = URL.parse(address);
  if (url?.protocol !== "https:" || url.search || url.username) {
    throw new UsageError("--url must be the app's https address and no more, such as https://APP.azurewebsites.net.");
  }
  // Never a flag, which the shell's history and the list of processes would show.
  const key = process.env.JOINERY_KEY?.trim() ?? "";
  if (!/^[!-~]+$/.test(key))
    throw new UsageError(`Set JOINERY_KEY to the app's key, which this prints:\n  ${FIND_KEY}`);
  return { url, key, cure: "Check the address, and that the app is running." };
}

/** The app speaks of its query's parameters, but the user typed flags. */
async function problemsWithFlags(view: View, query: URLSearchParams): Promise<string | undefined> {
  const { problemsIn, QUERIES } = await import("../../functions/http/status-queries.ts");
  const { error } = QUERIES[view || "fleet"].safeParse(Object.fromEntries(query));
  return error && problemsIn(error, (name) => (name === "name" ? "The name" : `--${name}`));
}

export async function ask<T>(
  options: Omit<AskOptions, "output">,
  view: View,
  query: Record<string, string | undefined> = {},
): Promise<T> {
  const { url: base, key, cure } = options.sandbox ? sandboxIn(options.sandbox) : deploymentAt(options.url);
  const url = new URL(`/api/status${view && `/${view}`}`, base);
  for (const [name, value] of Object.entries({ cluster: options.cluster, ...query })) {
    if (value !== undefined) url.searchParams.set(name, value);
  }

  // A redirect would take the key along.
  const request = {
    headers: { "x-functions-key": key },
    redirect: "error",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  } as const;
  const response = await fetch(url, request).catch((error: Error & { cause?: Error }) => {
    throw new NoAnswer(`${base.origin} did not answer: ${error.cause?.message || error.message}.`, cure);
  });
  const body = (await response.json().catch(() => undefined)) as (T & { error?: string }) | undefined;
  if (response.ok && body) return body;
  if (response.status === 401)
    throw new NoAnswer(`${base.origin} refused the key.`, `Set JOINERY_KEY to what this prints: ${FIND_KEY}`);
  if (body?.error && response.status === 400)
    throw new UsageError(plain((await problemsWithFlags(view, url.searchParams)) ?? body.error));
  if (body?.error) throw new Error(plain(body.error));
  throw new NoAnswer(
    `${base.origin} answered ${response.status}, and not as Joinery does.`,
    'Check the address. If it is right, look in the app\'s log for "Joinery cannot start", which names the setting at fault.',
  );
}
