import { isDeepStrictEqual } from "node:util";
import { Command } from "commander";
import { Document, parseDocument, visit } from "yaml";
import {
  documentsIn,
  isFields,
  listItems,
  withoutNulls,
  type Fields,
  type SourceDocument,
} from "./manifests/documents.ts";
import { readFiles, type SourceFile } from "./manifests/files.ts";
import { isV1beta1, upgraded } from "./manifests/upgrade.ts";
import { escaped, hasUnsafe, printFile } from "./terminal.ts";

// Kubernetes reads YAML 1.1, where text such as `on` or `no` needs quotes.
export const YAML_OPTIONS = { compat: "yaml-1.1", aliasDuplicateObjects: false };

export function convertCommand(): Command {
  return new Command("convert")
    .description("Print manifests with their v1beta1 NodePools and NodeClaims rewritten as v1")
    .requiredOption("-f, --filename <path...>", "YAML or JSON files, folders of them, or - for standard input")
    .action(async ({ filename }: { filename: string[] }) => {
      printFile(convertFiles(await readFiles(filename)));
    });
}

/** Documents that need no change keep their text. */
export function convertFiles(files: SourceFile[]): string {
  const texts = files.flatMap(documentsIn).map((document) => rewritten(document).replace(/^ *\n/, ""));
  return texts
    .filter((text) => text.trim())
    .map((text) => (text.endsWith("\n") ? text : `${text}\n`))
    .join("---\n");
}

function converted(value: unknown, where: string): unknown {
  const items = listItems(value);
  if (!items) return isFields(value) && isV1beta1(value) ? upgraded(withoutNulls(value) as Fields, where) : value;
  const after = items.map((item, index) => converted(item, `${where}, item ${index + 1}`));
  if (isDeepStrictEqual(after, items)) return value;
  return Array.isArray(value) ? after : { apiVersion: "v1", kind: "List", items: after };
}

function rewritten({ text, value, where }: SourceDocument): string {
  const after = converted(value, where);
  if (after === value) return text;
  if (/^\s*[{[]/.test(text)) return escaped(JSON.stringify(after, null, 2));

  // Editing in place keeps comments, but an edit under an anchor would reach its aliases too.
  let document: Document = parseDocument(text, { ...YAML_OPTIONS, uniqueKeys: false });
  if (hasAliases(document)) document = new Document(after, YAML_OPTIONS);
  else edit(document, [], value, after);
  // The library would write out what the file had as escapes, and only double quotes can hold those.
  visit(document, {
    Scalar(_, scalar) {
      if (typeof scalar.value === "string" && hasUnsafe(scalar.value)) scalar.type = "QUOTE_DOUBLE";
    },
  });
  return document.toString({ lineWidth: 0, flowCollectionPadding: false }).split("\t").map(escaped).join("\t");
}

function hasAliases(document: Document): boolean {
  let found = false;
  visit(document, { Alias: () => void (found = true) });
  return found;
}

function edit(document: Document, path: string[], before: unknown, after: unknown): void {
  if (isDeepStrictEqual(before, after)) return;
  if (after === undefined) return void document.deleteIn(path);
  if (!isFields(before) || !isFields(after)) return document.setIn(path, document.createNode(after));
  for (const key of Object.keys({ ...before, ...after })) edit(document, [...path, key], before[key], after[key]);
}
