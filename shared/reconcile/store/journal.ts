import * as z from "zod";
import type { Note } from "../../model/effects.ts";
import type { Blobs } from "../ports.ts";
import { defineDocument, readDocument, updateDocument } from "./documents.ts";

export type JournalEntry = Note & { atMs: number };

const entrySchema = z.looseObject({ atMs: z.number(), action: z.string(), reason: z.string(), message: z.string() });
const PAGE = defineDocument<JournalEntry[]>({ name: "journal", version: 1, schema: z.array(entrySchema) });

const folderOf = (cluster: string) => `journal/${cluster}/`;

/** A page with this many entries is full, so that adding to the journal stays cheap. */
const FULL_PAGE = 500;

/** Ten minutes. Its first page has this name, and a large cluster's further ones add `_001` and so on. */
const periodAt = (atMs: number) => `${new Date(atMs).toISOString().slice(0, 15).replace(":", "")}0`;
const periodOf = (page: string) => page.split("_")[0]!;

export async function appendToJournal(blobs: Blobs, cluster: string, entries: JournalEntry[]): Promise<void> {
  for (const [period, added] of Map.groupBy(entries, ({ atMs }) => periodAt(atMs))) {
    const stem = folderOf(cluster) + period;
    const tookThem = async (page: string) => {
      const add = (old: JournalEntry[] = []) => (old.length < FULL_PAGE ? [...old, ...added] : old);
      return (await updateDocument(blobs, PAGE, `${page}.json`, add)).at(-1) === added.at(-1);
    };
    if (await tookThem(stem)) continue;
    let number = Math.max(1, (await blobs.list(`${stem}_`)).length);
    while (!(await tookThem(`${stem}_${String(number).padStart(3, "0")}`))) number++;
  }
}

export interface JournalQuery {
  limit: number;
  /** Pages that begin after this time are not read. */
  untilMs?: number;
  /** The most ten-minute periods to read. */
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
  const newestFirst = (await blobs.list(folderOf(cluster)))
    .map((path) => path.slice(folderOf(cluster).length, -".json".length))
    .filter((page) => (!untilMs || periodOf(page) <= periodAt(untilMs)) && (!lastPage || page <= lastPage))
    .sort()
    .reverse();
  const entries: JournalEntry[] = [];
  const periods = new Set<string>();
  for (const page of newestFirst) {
    if (periods.add(periodOf(page)).size > pages || entries.length >= limit) return { entries, older: page };
    const { value = [] } = await readDocument(blobs, PAGE, `${folderOf(cluster)}${page}.json`);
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
