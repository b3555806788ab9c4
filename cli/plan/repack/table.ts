import { changeWords, counted, dollars, estimateWords, sentence, someOf } from "../../../shared/report/words.ts";
import { sumOf } from "../../../shared/util/figures.ts";
import { framedTable, indented, wrapped } from "../../terminal.ts";
import type { PresentNode, RepackResult } from "./result.ts";

type Priced = Pick<PresentNode, "instanceType" | "capacityType" | "pricePerHour">;

const MOST_ROWS = 20;

const priceOf = (nodes: Priced[]) => sumOf(nodes, ({ pricePerHour = 0 }) => pricePerHour);

export function repackTable(result: RepackResult): string {
  const { presentNodes, nodeClaims, presentUncoveredPerHour, uncoveredPerHour = 0 } = result;
  const staying = presentNodes.filter(({ stays }) => stays);
  const after = [...staying, ...nodeClaims];
  const summary = [
    presentUncoveredPerHour === undefined
      ? estimateWords({
          pods: result.pods,
          present: { nodes: presentNodes.length, pricePerHour: result.presentPricePerHour },
          joinery: { nodes: after.length, pricePerHour: result.pricePerHour },
        })
      : `The table has list prices. Beyond your commitments, which bill either way, running ${counted(result.pods, "pod")} costs ${dollars(presentUncoveredPerHour)} an hour now, and would cost ${dollars(uncoveredPerHour)} under Joinery: ${changeWords(presentUncoveredPerHour, uncoveredPerHour)}.`,
    `That is where consolidation would end if the load held: ${counted(presentNodes.length - staying.length, "node")} removed, ${nodeClaims.length} added and ${counted(result.movedPods, "pod")} moved.`,
  ];
  const sections = [[sideBySide(presentNodes, after)], wrapped(summary, 0), whyKept(staying), wrapped(result.notes, 0)];
  return sections.flatMap((lines) => lines.join("\n") || []).join("\n\n");
}

function sideBySide(now: Priced[], after: Priced[]): string {
  const kindOf = ({ instanceType = "unknown", capacityType }: Priced) => `${instanceType}\n${capacityType}`;
  const sides = [now, after].map((nodes) => Map.groupBy(nodes, kindOf));
  const figures = (nodes: Priced[]) =>
    nodes.length === 0
      ? ["", ""]
      : [nodes.length, nodes.some(({ pricePerHour }) => pricePerHour !== undefined) ? priceOf(nodes).toFixed(3) : "?"];
  const weight = (kind: string) => Math.max(...sides.map((side) => priceOf(side.get(kind) ?? [])));
  const kinds = [...new Set([...now, ...after].map(kindOf))].sort((a, b) => weight(b) - weight(a));
  const row = (title: string[], some: string[]) => [
    ...title,
    ...sides.flatMap((side) => figures(some.flatMap((kind) => side.get(kind) ?? []))),
  ];
  const rest = kinds.slice(MOST_ROWS);
  const rows = [
    ...kinds.slice(0, MOST_ROWS).map((kind) => row(kind.split("\n"), [kind])),
    ...(rest.length > 0 ? [row([`${rest.length} more`, ""], rest)] : []),
    row(["Total", ""], kinds),
  ];
  return framedTable(["Size", "Type", "Nodes now", "$/hour", "With Joinery", "$/hour"], rows, 2);
}

function whyKept(staying: PresentNode[]): string[] {
  const fixed = staying.filter(({ mustStay }) => mustStay);
  const groups = [...Map.groupBy(fixed, ({ mustStay }) => mustStay)].sort(([, a], [, b]) => priceOf(b) - priceOf(a));
  const lines = groups.flatMap(([kind, nodes]) => {
    const { name, reason = "" } = nodes[0]!;
    const head = `${counted(nodes.length, "node")} ${kind}, at ${dollars(priceOf(nodes))} an hour: ${someOf(nodes.map((node) => node.name))}`;
    const example = reason.endsWith(kind!) ? [] : sentence(nodes.length > 1 ? `${name}: ${reason}` : reason);
    return [...wrapped(head, 2), ...indented(wrapped(example, 4))];
  });
  const others = staying.length - fixed.length;
  return [
    ...(lines.length > 0 ? ["Must stay:", ...indented(lines)] : []),
    ...(others > 0
      ? [
          `No move pays for ${counted(others, fixed.length > 0 ? "other node" : "node")}. -o json has the reason for each.`,
        ]
      : []),
  ];
}
