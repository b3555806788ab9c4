import { nodeOf } from "../../model/claims.ts";
import type { Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { warning, type Pass } from "../pass-state.ts";
import { refreshPods } from "../read/fresh-pods.ts";
import { apply } from "./apply.ts";

/** The Nodes whose claims these effects delete, and whose pods are known only from the index. */
const unreadNodes = (facts: Facts, effects: Effect[]): string[] =>
  effects.flatMap((effect) => {
    const node = effect.kind === "delete" && effect.object.kind === "NodeClaim" && nodeOf(facts, effect.object);
    return node && !facts.freshNodes.has(node.metadata.name) ? node.metadata.name : [];
  });

/** For decisions that delete a claim because of what its node runs. They are made again on a direct read of its pods. */
export async function applyOnFreshPods(pass: Pass, decide: (facts: Facts) => Effect[][]): Promise<boolean> {
  const decisions = decide(pass.facts);
  const names = unreadNodes(pass.facts, decisions.flat());
  if (names.length === 0) return apply(pass, decisions);
  await refreshPods(pass, names).catch(warning(pass, "Could not read the pods of the nodes that are to go"));
  const confirmed = decide(pass.facts).filter((effects) => unreadNodes(pass.facts, effects).length === 0);
  return apply(pass, confirmed);
}
