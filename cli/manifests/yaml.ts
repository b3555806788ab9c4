import { CORE_SCHEMA, loadAll, mergeTag, YAMLException } from "js-yaml";
import { UsageError } from "../errors.ts";
import { MAX_DEPTH, tooDeep, tooManyAliases } from "./bounds.ts";

const MAX_ALIASES = 10_000;
/** The parser needs many times a document's size in memory. */
const MAX_DOCUMENT_MIB = 16;
const OPTIONS = {
  schema: CORE_SCHEMA.withTags(mergeTag),
  maxDepth: 2 * MAX_DEPTH,
  maxAliases: MAX_ALIASES,
  maxTotalMergeKeys: 1_000_000,
};

const LIKELY_CAUSES: [sign: RegExp, cure: string][] = [
  [/^```/m, "Remove the Markdown fence (```)."],
  [/\u00a0/, "Replace its non-breaking spaces with plain ones."],
  [/^[ \t]*\/\//m, "JSON cannot have // comments."],
  [/\{\{/, "If this is a Helm template, pipe in the output of helm template."],
];

export const lineBreaks = (text: string): number => {
  let count = 0;
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) count++;
  return count;
};

/** The value of one document, which starts on `firstLine` of its file. */
export function parseYaml(text: string, where: string, firstLine: number): unknown {
  if (text.length > MAX_DOCUMENT_MIB * 2 ** 20) return parseLongList(text, where, firstLine);
  try {
    return loadAll(text, OPTIONS)[0] ?? null;
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    if (/maxDepth/.test(error.reason)) throw tooDeep(where);
    if (/maxAliases|maxTotalMergeKeys/.test(error.reason)) throw tooManyAliases(where);
    const cure = LIKELY_CAUSES.find(([sign]) => sign.test(text))?.[1] ?? "";
    const line = firstLine + (error.mark?.line ?? 0);
    throw new UsageError(`${where}, line ${line}: not valid YAML or JSON: ${error.reason}. ${cure}`.trim());
  }
}

/** kubectl prints a whole cluster as one List, whose items each start at the margin and can be read apart. */
function parseLongList(text: string, where: string, firstLine: number): unknown {
  const start = /^items:\n(?=- )/m.exec(text);
  if (!start) {
    throw new UsageError(
      `${where}: not JSON, and larger than the ${MAX_DOCUMENT_MIB} MiB that one YAML document or item of a List may be; split it with ---`,
    );
  }
  const head = text.slice(0, start.index + start[0].length);
  const rest = text.slice(head.length);
  const end = rest.search(/^[a-z]/m);
  let line = firstLine + lineBreaks(head);
  const items = (end < 0 ? rest : rest.slice(0, end)).split(/^(?=- )/m).flatMap((item) => {
    const value = parseYaml(item, where, line);
    line += lineBreaks(item);
    return value;
  });
  // A dump that was cut short has no kind, which comes last.
  const others = text.slice(0, start.index) + (end < 0 ? "" : rest.slice(end));
  return { ...(parseYaml(others, where, firstLine) as object), items };
}
