import { boundsChecker } from "./bounds.ts";
import type { SourceFile } from "./files.ts";
import { lineBreaks, parseYaml } from "./yaml.ts";

/** One YAML or JSON document, as written. */
export interface SourceDocument {
  /** The file and the document's number, to start a message with. */
  where: string;
  text: string;
  /** Null for a document that is empty or all comments. */
  value: unknown;
}

export type Fields = Record<string, unknown>;

export const isFields = (value: unknown): value is Fields =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export function documentsIn({ name, text }: SourceFile): SourceDocument[] {
  const documents: SourceDocument[] = [];
  const checkBounds = boundsChecker(text.length);
  let line = 1;
  let count = 0;
  // A marker at the start of a line always ends a document. Splitting first lets JSON skip the far slower YAML parser.
  for (const part of text.replace(/^%YAML .*/gm, "").split(/^(?:---|\.\.\.)(?=\s|$)/m)) {
    const where = `${name}, document ${count + 1}`;
    for (const { text, value } of parseJson(part) ?? [{ text: part, value: parseYaml(part, where, line) }]) {
      if (value !== null) count += 1;
      checkBounds(value, where);
      documents.push({ where: `${name}, document ${count}`, text, value });
    }
    line += lineBreaks(part);
  }
  return documents;
}

/** One JSON value, or several objects in a row as `jq` prints them. */
function parseJson(part: string): { text: string; value: unknown }[] | undefined {
  if (!/^\s*[{[]/.test(part)) return undefined;
  // The brace is tested first, or each line break would look back over all those before it.
  for (const texts of [() => [part], () => part.split(/(?=\{)(?<=\}\n+)/)]) {
    try {
      return texts().map((text) => ({ text, value: JSON.parse(text) as unknown }));
    } catch {
      // YAML reads flow style too, and gives the line of a mistake.
    }
  }
  return undefined;
}

/** The members of a `List`, a typed list such as `PodList`, or a bare array. Nothing for any other value. */
export function listItems(value: unknown): unknown[] | undefined {
  if (Array.isArray(value)) return value as unknown[];
  if (!isFields(value) || typeof value.kind !== "string" || !value.kind.endsWith("List")) return undefined;
  if (!Array.isArray(value.items)) return value.kind === "List" && !value.items ? [] : undefined;
  // The API server leaves the kind off the members of a typed list.
  const implied = value.kind === "List" ? {} : { apiVersion: value.apiVersion, kind: value.kind.slice(0, -4) };
  return value.items.map((item: unknown) => (isFields(item) ? { ...implied, ...item } : item));
}

/** To Kubernetes a null field is an absent one. This also gives each use of an anchor its own copy. */
export function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isFields(value)) return value;
  const copy: Fields = {};
  for (const key in value) if (value[key] !== null && key !== "__proto__") copy[key] = withoutNulls(value[key]);
  return copy;
}
