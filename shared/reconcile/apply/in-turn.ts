import type { Effect } from "../../model/effects.ts";
import { AT_ONCE } from "../../util/concurrent.ts";
import type { Pass } from "../pass-state.ts";
import { rotated, startTurn } from "../turns.ts";
import { apply, isNewAction } from "./apply.ts";

/** A write to Azure takes about as long as this many to the cluster. */
const AZURE_WEIGHT = 8;
const CHUNK = AT_ONCE * AZURE_WEIGHT;

/**
 * Like `apply`, for decisions that are independent and that a later pass would make again. Those that there is no time
 * for are neither recorded nor carried out.
 */
export async function applyInTurn(pass: Pass, decisions: Effect[][]): Promise<boolean> {
  const acting = decisions.filter((effects) => effects.some((effect) => isNewAction(pass, effect)));
  if (acting.length <= AT_ONCE) return apply(pass, decisions);

  const inOrder = rotated(pass, acting, CHUNK);
  const [, ...later] = inChunks(inOrder);
  const isOver = startTurn(pass);
  // The first go ahead even if writing the ledger has used up the turn.
  const mayWait = new Set(inOrder.slice(AT_ONCE).filter((effects) => effects.every(({ kind }) => kind !== "record")));
  const isLeftOut = (effects: Effect[]) => mayWait.has(effects) && isOver();
  const waiting = new Set(later.flat());
  let hasChanged = await apply(
    pass,
    decisions.filter((effects) => !waiting.has(effects)),
    isLeftOut,
  );
  for (const chunk of later) {
    if (isOver()) break;
    hasChanged = (await apply(pass, chunk, isLeftOut)) || hasChanged;
  }
  return hasChanged;
}

const weightOf = (effects: Effect[]): number =>
  effects.some(({ kind }) => kind === "deleteResource" || kind === "setTags") ? AZURE_WEIGHT : 1;

function inChunks(decisions: Effect[][]): Effect[][][] {
  let before = 0;
  const chunkOf = (effects: Effect[]) => Math.ceil((before += weightOf(effects)) / CHUNK);
  return [...Map.groupBy(decisions, chunkOf).values()];
}
