// The part of the disrupt step that carries on with the moves that have begun.
import { nodeNamesOf } from "../../disruption/candidates/disruptable-nodes.ts";
import { commitCommands, readyCommands } from "../../disruption/commands/commit.ts";
import { followCommands, spareReplacementNodes } from "../../disruption/commands/follow.ts";
import { apply } from "../apply/apply.ts";
import { update, type Pass } from "../pass-state.ts";
import { refreshPods } from "../read/fresh-pods.ts";
import { readLocalVolumes } from "../read/local-volumes.ts";
import { surge } from "./surge.ts";

const MOST_ROUNDS = 5;

/** Says whether the facts have changed. */
async function followOnce(pass: Pass): Promise<boolean> {
  // The index may miss a pod that has just come to a replacement.
  await refreshPods(pass, spareReplacementNodes(pass.facts));
  return apply(pass, followCommands(pass.facts));
}

/** Takes every command as far as it can go now. */
export async function followUp(pass: Pass): Promise<void> {
  const follow = async () => {
    for (let round = 0; round < MOST_ROUNDS; round++) if (!(await followOnce(pass))) return;
  };
  await follow();
  await surge(pass);
  const names = readyCommands(pass.facts).flatMap(({ candidates }) => nodeNamesOf(candidates));
  if (names.length === 0) return;
  // A read from before the taint could miss a pod that must not be disrupted.
  update(pass, { freshNodes: new Map([...pass.facts.freshNodes].filter(([name]) => !names.includes(name))) });
  await refreshPods(pass, names);
  await readLocalVolumes(pass, true);
  await apply(pass, [commitCommands(pass.facts)]);
  await follow();
}
