import * as z from "zod";
import type { Note } from "../../model/effects.ts";
import type { Blobs } from "../ports.ts";
import { defineDocument, readDocument, updateDocument } from "./documents.ts";

export type JournalEntry = Note & { atMs: number };

const entrySchema = z.looseObject({ atMs: z.number(), action: z.string(), reason: z.string(), message: z.string() });
const PAGE = defineDocument<JournalEntry[]>({ name: "journal", version: 1, schema: z.array(entrySchema) });

const folderOf = (cluster: string) => `journal/${cluster}/`;

/** One page for each ten minutes in which something was decided, so that adding to it stays cheap. */
const pathOf = (cluster: string, atMs: number) =>
  `${folderOf(cluster)}${new Date(atMs).toISOString().slice(0, 15).replace(":", "")}0.json`;

export async function appendToJournal(blobs: Blobs, cluster: string, entries: JournalEntry[]): Promise<void> {
  for (const [path, added] of Map.groupBy(entries, ({ atMs }) => pathOf(cluster, atMs))) {
    await updateDocument(blobs, PAGE, path, (page = []) => [...page, ...added]);
  }
}

export interface JournalQuery {
  limit: number;
  /** Pages that begin after this time are not read. */
  untilMs?: number;
  /** The most pages to read. */
  pages?: number;
  matches?: (entry: JournalEntry) => boolean;
  /** The `older` of an earlier read. */
  before?: string;
}

/**
 * Newest first. `older` says where to go on, if anything is left. It is `PAGE.INDEX`, since a pass gives many entries
 * one time, and a page only grows at its end.
 */
export async function readJournalPart(blobs: Blobs, cluster: string, query: JournalQuery) {
  const { limit, untilMs, pages = 50, matches = () => true, before } = query;
  const [lastPage, end] = before?.split(".") ?? [];
  const pageOf = (path: string) => path.slice(folderOf(cluster).length, -".json".length);
  const paths = (await blobs.list(folderOf(cluster)))
    .filter((path) => (!untilMs || path <= pathOf(cluster, untilMs)) && (!lastPage || pageOf(path) <= lastPage))
    .sort()
    .reverse();
  const entries: JournalEntry[] = [];
  for (const [read, path] of paths.entries()) {
    const page = pageOf(path);
    if (read >= pages || entries.length >= limit) return { entries, older: page };
    const { value = [] } = await readDocument(blobs, PAGE, path);
    const unread = page === lastPage && end ? value.slice(0, Number(end)) : value;
    for (const [index, entry] of [...unread.entries()].reverse()) {
      if (!matches(entry)) continue;
      if (entries.length >= limit) return { entries, older: `${page}.${index + 1}` };
      entries.push(entry);
    }
  }
  return { entries };
}

export const readJournal = async (blobs: Blobs, cluster: string, query: JournalQuery): Promise<JournalEntry[]> =>
  (await readJournalPart(blobs, cluster, query)).entries;
