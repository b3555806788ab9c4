// All that the command prints goes through here, so that users' text cannot steer a terminal.
import { stripVTControlCharacters, styleText } from "node:util";
import stringWidth from "string-width";
import wrapAnsi from "wrap-ansi";
import { STATE_WORDS, TONES, type Tone } from "../shared/report/status/states.ts";

/** Control characters could move the cursor or forge a line, and the others reorder what is shown. */
const UNSAFE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

export const plain = (text: string): string => text.replace(UNSAFE, (found) => (/\s/.test(found) ? " " : "\uFFFD"));

/** The same characters as escapes, which JSON and quoted YAML read back unchanged. */
export const escaped = (text: string): string =>
  text.replace(UNSAFE, (found) => (found === "\n" ? found : `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`));

export const hasUnsafe = (text: string): boolean => text.replace(/[\n\t]/g, "").search(UNSAFE) >= 0;

function cleaned(value: unknown): unknown {
  if (typeof value === "string") return plain(value);
  if (Array.isArray(value)) return value.map(cleaned);
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [plain(key), cleaned(child)]));
}

export const printJson = (answer: unknown): void => console.log(escaped(JSON.stringify(answer, null, 2)));

/** Prints an answer as JSON, or through its view, which never sees a string that could steer the terminal. */
export function print<T>(output: "text" | "table" | "json", answer: T, view: (answer: T) => string): void {
  if (output === "json") printJson(answer);
  else console.log(view(cleaned(answer) as T));
}

const plainLines = (text: string) => text.split("\n").map((line) => line.split("\t").map(plain).join("\t"));

/** Later lines are indented, so that a line break in a name cannot forge a message. */
export const printError = (message: string): void => console.error(plainLines(message.trimEnd()).join("\n  "));

/** What a command has to say beside the file that it prints. Users' text in it must be `plain` already. */
export const printNotes = (text: string): void =>
  console.error(process.stderr.isTTY ? text : stripVTControlCharacters(text));

/** A file that is piped stays exactly as it is. Only a terminal is protected from it. */
export const printFile = (text: string): void =>
  void process.stdout.write(process.stdout.isTTY ? plainLines(text).join("\n") : text);

const styled = (style: Parameters<typeof styleText>[0]) => (text: string) => styleText(style, text);

export const paint = {
  bold: styled("bold"),
  dim: styled("dim"),
  cyan: styled("cyan"),
  green: styled("green"),
  red: styled("red"),
  yellow: styled("yellow"),
};

const PAINTS: Record<Tone, (text: string) => string> = {
  good: paint.green,
  busy: paint.cyan,
  warn: paint.yellow,
  bad: paint.red,
  quiet: paint.dim,
};

/** A newer app may know states that this command does not. */
export const stateText = (state: keyof typeof TONES): string =>
  PAINTS[TONES[state] ?? "quiet"](STATE_WORDS[state] ?? state);

type Row = (string | number)[];

/** Pads each cell to its column's width. A cell of several lines makes its row as many. */
export function aligned(rows: Row[], alignRightFrom = Infinity): string[][] {
  const lines = rows.flatMap((row) => {
    const cells = row.map((cell) => String(cell).split("\n"));
    const length = Math.max(...cells.map((cell) => cell.length));
    return Array.from({ length }, (_, line) => cells.map((cell) => cell[line] ?? ""));
  });
  const widths: number[] = [];
  for (const line of lines) line.forEach((cell, at) => (widths[at] = Math.max(widths[at] ?? 1, stringWidth(cell))));
  return lines.map((line) =>
    widths.map((width, at) => {
      const cell = line[at] ?? "";
      const padding = " ".repeat(width - stringWidth(cell));
      return at < alignRightFrom ? cell + padding : padding + cell;
    }),
  );
}

/** Columns as kubectl sets them. */
export function columns(rows: Row[], head?: string[]): string[] {
  const titled = head && rows.length > 0 ? [head.map(paint.dim), ...rows] : rows;
  return aligned(titled).map((cells) => cells.join("  ").trimEnd());
}

/** A table in a frame. `alignRightFrom` is the index of the first column of figures. */
export function framedTable(head: string[], rows: Row[], alignRightFrom?: number): string {
  const [titles = [], ...body] = aligned([head, ...rows], alignRightFrom);
  const line = (cells: string[]) => `│ ${cells.join(" │ ")} │`;
  const rule = (left: string, joint: string, right: string) =>
    left + titles.map((title) => "─".repeat(stringWidth(title) + 2)).join(joint) + right;
  return [rule("┌", "┬", "┐"), line(titles), rule("├", "┼", "┤"), ...body.map(line), rule("└", "┴", "┘")].join("\n");
}

const WIDEST = 120;

/** Breaks long text between words, for a terminal only: what is piped stays whole for grep. */
export function wrapped(texts: string | string[], indent = 2): string[] {
  const width = Math.min(process.stdout.columns, WIDEST) - indent;
  return [texts].flat().flatMap((text) => (width > 20 ? wrapAnsi(text, width).split("\n").filter(Boolean) : text));
}

export const indented = (lines: string[], by = 2): string[] => lines.map((line) => " ".repeat(by) + line);

/** A title over its lines, or nothing where there are none. */
export const section = (title: string, lines: string[]): string[] =>
  lines.length > 0 ? ["", paint.bold(title), ...indented(lines)] : [];
