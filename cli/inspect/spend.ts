import { Option, type Command } from "commander";
import { stringify } from "csv-stringify/sync";
import { timestampOf } from "../../shared/api/core/conditions.ts";
import type { Savings, Spend, SpendRow } from "../../shared/report/answers.ts";
import {
  bufferName,
  ESTIMATE,
  moneyIn,
  NO_SAVINGS,
  percentOf,
  rowName,
  rowsWithIdle,
  savingAmount,
  SAVINGS_OVERLAP,
} from "../../shared/report/spend/words.ts";
import { counted, figure, sumOf } from "../../shared/util/figures.ts";
import { messageOf } from "../../shared/util/text.ts";
import { aligned, indented, paint, print, printError, printFile, wrapped } from "../terminal.ts";
import { ask, askingCommand, type AskOptions } from "./call.ts";

interface Options extends Omit<AskOptions, "output"> {
  output: "table" | "text" | "json" | "csv";
  by?: string;
  since?: string;
  until?: string;
  savings?: boolean;
}

/** The rows that would print as nothing become one, so that the column still adds up. */
function withTinyRowsJoined(spend: Spend): Spend {
  const money = moneyIn(spend);
  const isTiny = ({ dollars, net, idle = 0 }: SpendRow) => money(Math.max(dollars, net, idle)) === money(0);
  const tiny = spend.rows.filter(isTiny);
  if (tiny.length < 2) return spend;
  const joined = {
    name: `(${figure(tiny.length)} smaller, which -o csv lists)`,
    dollars: sumOf(tiny, ({ dollars }) => dollars),
    net: sumOf(tiny, ({ net }) => net),
  };
  return { ...spend, rows: [...spend.rows.filter((row) => !isTiny(row)), joined] };
}

export function spendText(spend: Spend): string {
  const { by, clusters, fromMs, toMs, total, net, notes } = spend;
  const money = moneyIn(spend);
  const hasIdle = spend.rows.some(({ idle }) => idle !== undefined);
  const rows = [
    ...rowsWithIdle(withTinyRowsJoined(spend)),
    ...spend.buffers.map((row) => ({ ...row, name: `  ${bufferName(row)}` })),
    { name: "Total", dollars: total, net: net.total },
  ].map((row) => [
    rowName(row),
    money(row.dollars),
    money(row.net),
    percentOf(row.dollars, total),
    ...(hasIdle ? [row.idle === undefined ? "" : money(row.idle)] : []),
  ]);
  const title = by.startsWith("label:") ? by.slice("label:".length) : by.toUpperCase();
  const head = [title, "LIST", "NET", "SHARE", ...(hasIdle ? ["ITS IDLE"] : [])];
  const [first = "", ...lines] = aligned([head, ...rows], 1).map((cells) => cells.join("  ").trimEnd());
  const whose = clusters.length === 1 ? `cluster ${clusters[0]}` : counted(clusters.length, "cluster");
  return [
    `${paint.bold(`Spend of ${whose}`)}  ${paint.dim(`${timestampOf(fromMs)} to ${timestampOf(toMs)}`)}`,
    ...indented([paint.dim(first), ...lines.slice(0, -1), paint.bold(lines.at(-1) ?? "")]),
    "",
    ...wrapped(notes, 0).map(paint.yellow),
    ...wrapped(ESTIMATE, 0).map(paint.dim),
  ].join("\n");
}

function savingsText({ savings, notes }: Savings): string {
  const isFleet = new Set(savings.flatMap(({ cluster }) => cluster ?? [])).size > 1;
  const lines = savings.map((saving) => {
    const where = isFleet && saving.cluster ? ` (${saving.cluster})` : "";
    return `${paint.bold(savingAmount(saving))}: ${saving.obstacle}${where}`;
  });
  const footer =
    savings.length > 1 ? [paint.dim(SAVINGS_OVERLAP)] : savings.length + notes.length > 0 ? [] : [NO_SAVINGS];
  return [
    paint.bold("What could be saved"),
    ...indented(wrapped([...lines, ...footer, ...notes.map(paint.yellow)])),
  ].join("\n");
}

/** A spreadsheet would run a name that starts as a formula does. */
const csv = (rows: (string | number)[][]) =>
  stringify(rows, {
    escape_formulas: true,
    cast: {
      number: (value) =>
        Math.max(0, value)
          .toFixed(9)
          .replace(/\.?0+$/, ""),
    },
  });

export const spendCsv = (spend: Spend): string =>
  csv([[spend.by, "dollars", "net"], ...rowsWithIdle(spend).map(({ name, dollars, net }) => [name, dollars, net])]);

const savingsCsv = ({ savings }: Savings): string =>
  csv([
    ["cluster", "kind", "dollarsPerMonth", "nodes", "obstacle"],
    ...savings.map(({ cluster = "", kind, dollarsPerMonth, nodes, obstacle }) => [
      cluster,
      kind,
      dollarsPerMonth,
      nodes,
      obstacle,
    ]),
  ]);

function show<T extends { notes: string[] }>(
  { output }: Options,
  answer: T,
  text: (answer: T) => string,
  file: (answer: T) => string,
): void {
  if (output !== "csv") return print(output, answer, text);
  printFile(file(answer));
  answer.notes.forEach(printError);
}

async function spend(options: Options): Promise<void> {
  const { by, since, until, output } = options;
  if (options.savings) return show(options, await ask<Savings>(options, "savings"), savingsText, savingsCsv);
  show(options, await ask<Spend>(options, "spend", { by, since, until }), spendText, spendCsv);
  if (output === "json" || output === "csv" || until) return;

  // It reads the clusters themselves, so it comes after the table, which stands without it.
  const savings = await ask<Savings>(options, "savings").catch((error) => ({ savings: [], notes: [messageOf(error)] }));
  print(output, savings, (answer) => `\n${savingsText(answer)}`);
}

export const spendCommand = (): Command =>
  askingCommand(
    "spend",
    "Show what the machines cost and whose pods used them, and what could still be saved",
    {
      examples: [
        "",
        "--by label:team --since 30d",
        "--since 2026-02-01 --until 2026-03-01 -o csv",
        "--savings -o json",
      ],
      exits: "0, or 1 if the app does not answer; 2 for bad usage.",
    },
    new Option("-o, --output <format>", "how to print").choices(["table", "text", "json", "csv"]).default("table"),
  )
    .option("--by <group>", "namespace, workload, pool, cluster or label:KEY (default: namespace)")
    .option("--since <time>", "a length such as 30d, a date or a time (default: 24h)")
    .option("--until <time>", "a date, a time, or how long ago (default: now)")
    .addOption(new Option("--savings", "only what could be saved now").conflicts(["by", "since", "until"]))
    .action(spend);
