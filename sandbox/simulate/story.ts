import type { CallRecord } from "./calls.ts";
import type { Host } from "./host.ts";

const LONGEST_DETAIL = 240;
const ROUTINE = /^(blob\.(lease|release)|queue\.send)$/;
const BOOKKEEPING = /\/(heartbeat|report|history|pods|vm-events)\.json$|\/(hints|demand|spend)\/|^journal\//;

export interface Remark {
  atMs: number;
  /** How many calls had been made, which places it among those of the same instant. */
  afterCalls: number;
  text: string;
}

function describeCall({ name, target, invocation, fault, sent }: CallRecord): string {
  const { id, trigger } = invocation;
  const what = name.startsWith("azure.") ? target.split("/").at(-1) : target;
  const trouble = fault ? ` [${fault.kind} ${fault.when}]` : "";
  return `${trigger} #${id} ${name} ${what}${trouble} ${detailOf(name, sent).slice(0, LONGEST_DETAIL)}`;
}

function detailOf(name: string, sent: unknown): string {
  const { reason, message } = (sent ?? {}) as { reason?: string; message?: string };
  if (name === "kube.create.Event") return `${reason}: ${message}`;
  return name.startsWith("kube.patch") ? JSON.stringify(sent) : "";
}

/** Leases, wake-ups and what is stored only to be shown: every pass has these, whatever it decides. */
export const isBookkeeping = ({ name, target }: CallRecord): boolean => ROUTINE.test(name) || BOOKKEEPING.test(target);

const isTold = (call: CallRecord) => call.fault ?? (call.sideEffect && !isBookkeeping(call));

/** Side effects, faults, remarks, warnings and failed invocations, in order, each with the time since the start. */
export function storyOf(
  calls: CallRecord[],
  { logs, invocations }: Host,
  remarks: Remark[],
  startMs: number,
): string[] {
  const lines = remarks.map(({ atMs, afterCalls, text }) => ({ atMs, order: afterCalls - 0.5, text }));
  const add = (atMs: number, text: string, order = calls.length) => lines.push({ atMs, order, text });
  for (const [index, call] of calls.entries()) if (isTold(call)) add(call.atMs, describeCall(call), index);
  for (const { atMs, level, message, fields } of logs) {
    if (level !== "info") add(atMs, `${level}: ${message} ${JSON.stringify(fields ?? {})}`);
  }
  for (const { id, trigger, outcome, error, endedAtMs = 0 } of invocations) {
    if (outcome === "failed") add(endedAtMs, `${trigger} #${id} failed: ${String(error)}`);
  }
  const clockTime = (atMs: number) => new Date(atMs - startMs).toISOString().slice(11, 21);
  return lines
    .sort((a, b) => a.atMs - b.atMs || a.order - b.order)
    .map(({ atMs, text }) => `${clockTime(atMs)} ${text}`.trimEnd());
}
