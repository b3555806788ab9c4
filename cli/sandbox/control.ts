import { Command } from "commander";
import type { z } from "zod";
import { sandboxControlSchema } from "../../sandbox/controls.ts";
import { UsageError } from "../errors.ts";
import { parseYaml } from "../manifests/yaml.ts";
import { printJson } from "../terminal.ts";
import { readSandboxFile, startCure } from "./file.ts";

const FIELDS = new Map(
  sandboxControlSchema.options.map(({ shape: { kind, ...fields } }) => [
    kind.value as string,
    fields as Record<string, z.ZodType>,
  ]),
);

/** Undefined when no sandbox runs in that folder. */
export async function askSandbox(dir: string, control?: object): Promise<object | undefined> {
  const sandbox = readSandboxFile(dir);
  if (!sandbox) return undefined;
  const request = {
    headers: { authorization: `Bearer ${sandbox.controlToken}` },
    ...(control && { method: "POST", body: JSON.stringify(control) }),
  };
  const response = await fetch(sandbox.controlUrl, request).catch(() => undefined);
  if (response?.status === 400) throw new UsageError(((await response.json()) as { error: string }).error);
  return response?.ok ? ((await response.json()) as object) : undefined;
}

async function ask(command: Command, control?: object): Promise<object> {
  const { dir } = command.optsWithGlobals<{ dir: string }>();
  const answer = await askSandbox(dir, control);
  if (!answer) throw new UsageError(`No sandbox is running in ${dir}. ${startCure(dir)}`);
  return answer;
}

/** Text where the field takes text, else a number or boolean, else a list with commas. A list of objects is YAML. */
function valueFor(field: z.ZodType | undefined, text: string): unknown {
  if (text.startsWith("[{")) return parseYaml(text, "The list", 1);
  const readings = [
    text,
    text === "" ? NaN : Number(text),
    { true: true, false: false }[text],
    text.split(",").filter(Boolean),
  ];
  const pairs = Object.fromEntries(text.split(",").map((pair) => pair.split("=", 2) as [string, string]));
  return (
    [...readings, pairs].find((value) => value !== undefined && field?.safeParse(value).success) ??
    (Number(text) || text)
  );
}

function controlFrom(kind: string, settings: string[]): object {
  const fields = FIELDS.get(kind);
  if (!fields) throw new UsageError(`There is no control ${kind}. Choose from ${[...FIELDS.keys()].join(", ")}.`);
  const values = settings.map((setting) => {
    const [, name, text = ""] = /^(\w+)=(.*)$/s.exec(setting) ?? [];
    if (!name) throw new UsageError(`${kind}: write ${setting} as FIELD=VALUE.`);
    return [name, valueFor(Object.hasOwn(fields, name) ? fields[name] : undefined, text)] as const;
  });
  const result = sandboxControlSchema.safeParse({ ...Object.fromEntries(values), kind });
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path, message }) => [...path, message].join(": "));
  throw new UsageError(`${kind}: ${problems.join("; ")}. Usage: ${usageOf(kind, fields)}`);
}

function usageOf(kind: string, fields: Record<string, z.ZodType>): string {
  const names = Object.entries(fields).map(([name, field]) =>
    field.safeParse(undefined).success ? `[${name}=]` : `${name}=`,
  );
  return [kind, ...names].join(" ");
}

export function controlCommand(): Command {
  const usages = [...FIELDS].map(([kind, fields]) => `  ${usageOf(kind, fields)}`).join("\n");
  return new Command("control")
    .description("Make something happen, or go wrong, in a running sandbox")
    .argument("<control>")
    .argument("[FIELD=VALUE...]")
    .addHelpText("after", `\nControls (docs/sandbox.md says what each does):\n${usages}`)
    .addHelpText(
      "after",
      "\nExamples:\n  joinery sandbox control --dir /tmp/s neverJoin count=1\n  joinery sandbox control --dir /tmp/s killHost",
    )
    .action(async (kind: string, settings: string[], _options: object, command: Command) => {
      await ask(command, controlFrom(kind, settings));
    });
}

export function azureCommand(): Command {
  return new Command("azure")
    .description("Print the machines, NICs and disks in a running sandbox's Azure, as JSON")
    .action(async (_options: object, command: Command) => printJson(await ask(command)));
}
