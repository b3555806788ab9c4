import type { Effect } from "../../model/effects.ts";
import { digest } from "../../util/digest.ts";
import { SECOND } from "../../util/time.ts";
import type { Pass } from "../pass-state.ts";
import { startTurn } from "../turns.ts";
import { apply, isNewAction } from "./apply.ts";

const CHUNK = 128;
/** Long enough to finish the nodes that were begun. Then others come first, so that none waits behind one that is stuck. */
const SAME_START_MS = 15 * SECOND;

/**
 * Like `apply`, for decisions that are independent and that a later pass would make again. Those that there is no time
 * for are neither recorded nor carried out.
 */
export async function applyInTurn(pass: Pass, decisions: Effect[][], isOver = startTurn(pass)): Promise<boolean> {
  const acting = decisions.filter((effects) => effects.some((effect) => isNewAction(pass, effect)));
  if (acting.length <= CHUNK) return apply(pass, decisions);

  const start = parseInt(digest(6, Math.floor(pass.startedAtMs / SAME_START_MS)), 36) % acting.length;
  const queue = [...acting.slice(start), ...acting.slice(0, start)];
  const later = new Set(queue.slice(CHUNK));
  let hasChanged = await apply(
    pass,
    decisions.filter((effects) => !later.has(effects)),
  );
  for (let at = CHUNK; at < queue.length && !isOver(); at += CHUNK)
    hasChanged = (await apply(pass, queue.slice(at, at + CHUNK))) || hasChanged;
  return hasChanged;
}
