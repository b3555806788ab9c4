/** Unlike `localeCompare`, the same on every machine. */
export const compareText = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);

export const shellQuoted = (text: string): string => `'${text.replaceAll("'", `'\\''`)}'`;

/** Quoted if need be, so that a shell takes it as one word and expands nothing in it. */
export const shellWord = (word: string): string => (/^[\w./:=-]+$/.test(word) ? word : shellQuoted(word));

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
