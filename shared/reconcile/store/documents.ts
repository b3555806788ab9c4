// Blobs as versioned JSON, checked against a schema and written under an ETag.
import * as z from "zod";
import { digest } from "../../util/digest.ts";
import type { Blobs, StoredText } from "../ports.ts";

/** One kind of blob. Stored as `{"version": N, "value": ...}`. */
export interface DocumentKind<T> {
  name: string;
  version: number;
  schema: z.ZodType<T>;
  /** Nothing can rebuild it, so a corrupt one is an error instead of a fresh start. */
  irreplaceable?: boolean;
  /** How many keys lead to an entry, where one that is not valid can be left out. A list's entries are its items. */
  entryDepth?: number;
  /** Gives the form in which a value is stored, if that differs. The schema turns it back. */
  pack?(value: T): unknown;
}

/** An entry that is not valid. */
export interface Dropped {
  keys: string[];
  entry: unknown;
  problem: string;
}

export interface Document<T> {
  /** Undefined when there is no blob, or none that can be trusted. */
  value: T | undefined;
  /** The condition under which to write it back. */
  etag: string;
  /** What the blob holds, and the value lacks. */
  dropped?: Dropped[];
}

const MAX_WRITE_RACES = 8;
const envelope = z.object({ version: z.int(), value: z.unknown() });

/** By name. Each has a sample in test/fixtures, which later releases must open. */
export const DOCUMENT_KINDS = new Map<string, DocumentKind<unknown>>();

export function defineDocument<T>(kind: DocumentKind<T>): DocumentKind<T> {
  DOCUMENT_KINDS.set(kind.name, kind);
  return kind;
}

type Cache = Map<string, unknown>;
type Cached<T> = { stored: StoredText; value: T; dropped?: Dropped[] };

/** With a cache, an unchanged blob gives the very same value, so callers must not change it. */
export async function readDocument<T>(
  blobs: Blobs,
  kind: DocumentKind<T>,
  path: string,
  cache?: Cache,
): Promise<Document<T>> {
  const known = cache?.get(`blob:${path}`) as Cached<T> | undefined;
  const stored = await blobs.read(path, known?.stored);
  if (stored !== known?.stored) cache?.delete(`blob:${path}`);
  if (!stored) return { value: undefined, etag: "absent" };
  if (stored === known?.stored) return { value: known.value, etag: stored.etag, dropped: known.dropped };

  const parsed = parse(kind, path, stored.text);
  if ("value" in parsed) {
    if (parsed.dropped) await keepCopy(blobs, path, stored.text, parsed.dropped);
    cache?.set(`blob:${path}`, { stored, ...parsed });
    return { ...parsed, etag: stored.etag };
  }
  if (kind.irreplaceable) {
    const cure = "Restore it or delete it, as docs/clusters.md describes.";
    throw new Error(`Blob ${path} is corrupt (${parsed.problem}). ${cure}`);
  }
  await blobs.write(`corrupt/${path}`, stored.text, "any");
  blobs.onDamage?.(`${path} is corrupt (${parsed.problem.slice(0, 200)}), and starts afresh. See corrupt/${path}.`);
  return { value: undefined, etag: stored.etag };
}

/** Named by its content, so that a later copy replaces no earlier one. */
async function keepCopy(blobs: Blobs, path: string, text: string, dropped: Dropped[]): Promise<void> {
  const copy = `corrupt/${path}.${digest(8, dropped)}`;
  await blobs.write(copy, text, "absent");
  blobs.onDamage?.(`${droppedWords(dropped)} of ${path}. The rest stands. See ${copy}.`);
}

export function droppedWords([first, ...others]: Dropped[]): string {
  const more = others.length > 0 ? ` and ${others.length} more` : "";
  return `Left out entry ${first?.keys.join("/").slice(0, 300)} (${first?.problem})${more}`;
}

type Parsed<T> = { value: T; dropped?: Dropped[] } | { problem: string };

/** Only a value that fails is looked at twice. It is not changed. */
function validated<T>(kind: DocumentKind<T>, value: unknown): Parsed<T> {
  const { data, error } = kind.schema.safeParse(value);
  if (!error) return { value: data };
  const depth = kind.entryDepth ?? (Array.isArray(value) ? 1 : 0);
  const problem = z.prettifyError(error).replaceAll("\n", " ");
  if (depth === 0 || error.issues.some(({ path }) => path.length === 0)) return { problem };

  const rest = structuredClone(value);
  const dropped: Dropped[] = [];
  for (const { path, message } of error.issues) {
    const keys = path.slice(0, depth).map(String);
    const holder = keys.slice(0, -1).reduce((object, key) => (object as Record<string, unknown>)[key], rest) as object;
    const key = keys.at(-1)!;
    if (!Object.hasOwn(holder, key)) continue;
    const field = path.slice(depth).join(".");
    dropped.push({ keys, entry: Reflect.get(holder, key), problem: field ? `${field}: ${message}` : message });
    Reflect.deleteProperty(holder, key);
  }
  const again = kind.schema.safeParse(Array.isArray(rest) ? Object.values(rest) : rest);
  return again.success ? { value: again.data, dropped } : { problem };
}

function parse<T>(kind: DocumentKind<T>, path: string, text: string): Parsed<T> {
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    return { problem: "not JSON" };
  }
  const outer = envelope.safeParse(json);
  if (!outer.success) return { problem: "no format version" };
  if (outer.data.version > kind.version) {
    throw new Error(
      `Blob ${path} has format ${outer.data.version}, and this Joinery knows only ${kind.version}. Deploy the newer release.`,
    );
  }
  return validated(kind, outer.data.value);
}

/** Gives the new ETag, or undefined if another writer came first. A list is stored without the items that are not valid. */
export async function writeDocument<T>(
  blobs: Blobs,
  kind: DocumentKind<T>,
  path: string,
  given: T,
  etag: string,
  cache?: Cache,
): Promise<string | undefined> {
  const checked = Array.isArray(given) ? validated(kind, given) : { value: given };
  if ("problem" in checked) throw new Error(`Blob ${path} was not written: ${checked.problem}`);
  const { value, dropped } = checked;
  if (dropped) await keepCopy(blobs, path, JSON.stringify(dropped), dropped);
  const stored = await blobs.write(
    path,
    JSON.stringify({ version: kind.version, value: kind.pack?.(value) ?? value }),
    etag,
  );
  if (stored) cache?.set(`blob:${path}`, { stored, value });
  return stored?.etag;
}

/** Writes whatever the blob holds, unless that is a newer format. `etag` is a guess, and a right one saves a read. */
export async function replaceDocument<T>(
  blobs: Blobs,
  kind: DocumentKind<T>,
  path: string,
  value: T,
  etag = "absent",
  cache?: Cache,
): Promise<string | undefined> {
  const written = await writeDocument(blobs, kind, path, value, etag, cache);
  if (written) return written;
  // What is about to be replaced is not worth checking, but for its format.
  const current = await readDocument(blobs, { ...kind, schema: z.unknown() }, path);
  return writeDocument(blobs, kind, path, value, current.etag, cache);
}

/** Reads, changes and writes, starting again after a lost race. Returning the value as it came writes nothing. */
export async function updateDocument<T>(
  blobs: Blobs,
  kind: DocumentKind<T>,
  path: string,
  change: (value: T | undefined) => T,
  cache?: Cache,
): Promise<T> {
  for (let race = 0; race < MAX_WRITE_RACES; race++) {
    const { value, etag } = await readDocument(blobs, kind, path, cache);
    const changed = change(value);
    if (changed === value || (await writeDocument(blobs, kind, path, changed, etag, cache))) return changed;
  }
  throw new Error(`Blob ${path} kept changing under ${MAX_WRITE_RACES} tries to write it.`);
}
