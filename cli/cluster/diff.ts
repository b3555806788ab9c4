import type { Cluster } from "../../shared/api/cluster.ts";
import { digest } from "../../shared/util/digest.ts";
import { isFields } from "../manifests/documents.ts";
import { paint } from "../terminal.ts";
import { scopeWords, type Draft } from "./draft.ts";

/** One field, or one item of a list. */
export interface Change {
  field: string;
  from?: unknown;
  to?: unknown;
}

const inWords = ({ scopes, ...rest }: Draft): Draft => ({
  ...rest,
  scopes: (scopes as Cluster["scopes"] | undefined)?.map(scopeWords),
});

function compare(field: string, from: unknown, to: unknown): Change[] {
  if (isFields(from) || isFields(to)) {
    const [before, after] = [(from ?? {}) as Draft, (to ?? {}) as Draft];
    return Object.keys({ ...before, ...after }).flatMap((key) =>
      compare(field ? `${field}.${key}` : key, before[key], after[key]),
    );
  }
  if (!Array.isArray(from) && !Array.isArray(to)) return from === to ? [] : [{ field, from, to }];
  const onlyIn = (items: unknown = [], others: unknown = []) => {
    const known = new Set((others as unknown[]).map((item) => JSON.stringify(item)));
    return (items as unknown[]).filter((item) => !known.has(JSON.stringify(item)));
  };
  return [
    ...onlyIn(from, to).map((item) => ({ field, from: item })),
    ...onlyIn(to, from).map((item) => ({ field, to: item })),
  ];
}

/** The order of a list means nothing. */
export const changesBetween = (before: Draft, after: Draft): Change[] => compare("", inWords(before), inWords(after));

function shown(field: string, value: unknown): string {
  if (field === "ca") return `(PEM ${digest(8, value)})`;
  return typeof value === "string" ? value : JSON.stringify(value);
}

export const diffLines = (changes: Change[]): string[] =>
  changes.flatMap(({ field, from, to }) => [
    ...(from === undefined ? [] : [paint.red(`- ${field}: ${shown(field, from)}`)]),
    ...(to === undefined ? [] : [paint.green(`+ ${field}: ${shown(field, to)}`)]),
  ]);
