// Nodes that a budget, an annotation or a pool's settings keep.
import { ANNOTATION } from "../../api/names.ts";
import { closedBudgetBlocker, contentsBlocker } from "../../disruption/candidates/blockers.ts";
import { type DisruptableNode } from "../../disruption/candidates/disruptable-nodes.ts";
import { wasteOn } from "../../disruption/consolidation/ranking.ts";
import { whyNoMethod } from "../../disruption/why-kept.ts";
import { type Facts, type Workloads } from "../../model/facts.ts";
import { protectionOf } from "../../model/nodes/node-protection.ts";
import { fullName } from "../../model/objects.ts";
import { budgetRefusal, budgetsOver, isNeverEvictable, protectedUntil } from "../../model/workloads/pods.ts";
import { counted, sumOf } from "../../util/figures.ts";
import type { Steps } from "../../util/steps.ts";
import { compareText } from "../../util/text.ts";
import type { Saving } from "../answers.ts";
import { methodToRemove, opensThisWeek } from "../observe/fixed-nodes.ts";
import { someOf } from "../words.ts";
import { workloadName } from "../spend/shares.ts";
import { consolidated, MOST, type Found } from "./consolidated.ts";

interface Obstacle {
  kind: Saving["kind"];
  /** It completes "held by ...". */
  words: string;
}

/** All that keeps a node for good. Undefined if one of them is not the user's to lift. */
export function obstaclesOn(facts: Facts, { budgets }: Workloads, candidate: DisruptableNode): Obstacle[] | undefined {
  const method = methodToRemove(candidate);
  const pool = `pool ${candidate.pool.metadata.name}`;
  const unprotected = {
    ...candidate,
    annotated: [],
    irreplaceable: [],
    node: { ...candidate.node, metadata: { name: candidate.node.metadata.name } },
  };
  if (candidate.irreplaceable.length > 0 || contentsBlocker(facts, unprotected, method)) return undefined;

  const obstacles: Obstacle[] = [];
  const add = (kind: Obstacle["kind"], words: string) => obstacles.push({ kind, words });
  const { reason } = method.appliesTo(facts, candidate) ? { reason: "" } : whyNoMethod(facts, candidate);
  if (reason === "ConsolidationOff") add("poolSettings", `${pool}'s consolidateAfter: Never`);
  if (reason === "NotEmpty") add("poolSettings", `${pool}'s consolidationPolicy: WhenEmpty`);
  if (closedBudgetBlocker(facts, candidate, method) && !opensThisWeek(facts)(candidate.pool)(method))
    add("budget", `${pool}'s disruption budget`);
  const key = protectionOf(candidate.node);
  if (key) add("doNotDisrupt", `the Node annotation ${key}`);
  for (const pod of candidate.annotated) {
    const annotation = pod.metadata.annotations?.[ANNOTATION.doNotDisrupt] ? "do-not-disrupt" : "safe-to-evict";
    if (protectedUntil(pod) === Infinity) add("doNotDisrupt", `${workloadName(pod)}'s ${annotation} annotation`);
  }
  // A budget that is used up for the moment, as in a rollout, holds nothing for a month.
  for (const pod of candidate.movable.filter((each) => budgetRefusal(each, budgets) && isNeverEvictable(each, budgets)))
    for (const budget of budgetsOver(pod, budgets)) add("budget", `${fullName(budget)}'s disruption budget`);
  return [...new Map(obstacles.map((each) => [each.words, each])).values()].sort((a, b) =>
    compareText(a.words, b.words),
  );
}

export function* heldNodes(
  facts: Facts,
  workloads: Workloads,
  held: { candidate: DisruptableNode; obstacles: Obstacle[] }[],
): Steps<Found[]> {
  // Lifting one of a node's two obstacles saves nothing, so nodes are grouped by all of theirs.
  const groups = [...Map.groupBy(held, ({ obstacles }) => obstacles.map(({ words }) => words).join()).values()]
    .map((group) => ({ obstacles: group[0]!.obstacles, nodes: group.map(({ candidate }) => candidate) }))
    .sort((a, b) => sumOf(b.nodes, (node) => wasteOn(facts, node)) - sumOf(a.nodes, (node) => wasteOn(facts, node)));
  const found: Found[] = [];
  for (const { obstacles, nodes: candidates } of groups.slice(0, MOST.obstacles)) {
    const { nodes, perHour, isCutShort } = yield* consolidated(facts, workloads, candidates);
    const names = obstacles.map(({ words }) => words);
    const words = names.length === 2 ? names.join(" and ") : someOf(names);
    found.push({
      kind: obstacles[0]!.kind,
      nodes,
      perHour,
      obstacle: `${isCutShort ? "at least " : ""}${counted(nodes, "node")} ${nodes === 1 ? "is" : "are"} held by ${words}`,
    });
  }
  return found;
}
