import { decideOpenings } from "../../lifecycle/join/open-nodes.ts";
import { isCordonedByUs, isHeld } from "../../model/nodes/held-nodes.ts";
import { applyInTurn } from "../apply/in-turn.ts";
import { update, warning, type Pass } from "../pass-state.ts";

/** For the tolerations, for the Nodes, and for a Node that had changed since it was read. */
const ROUNDS = 3;

/** Lets pods onto new Nodes. It follows the plan, so that it knows whose room each is, and the launches, which it never delays. */
export async function openNodes(pass: Pass): Promise<void> {
  const held = [...pass.facts.nodes.values()].filter(isHeld);
  if (held.length === 0) return;
  if (held.some(isCordonedByUs)) {
    await pass
      .workloads()
      .then(({ daemonSets }) => update(pass, { daemonSets }), warning(pass, "Could not read the DaemonSets"));
  }
  for (let round = 0; round < ROUNDS; round++) if (!(await applyInTurn(pass, decideOpenings(update(pass))))) return;
}
