// When a stall has lasted too long. infra/prometheus/alerts.yaml has the same names and limits.
import { MINUTE } from "../../util/time.ts";
import { figure, span } from "../words.ts";
import type { Stall } from "./stored.ts";

export const ALERT_AFTER_MS = { PodsWaitLong: 15 * MINUTE, DrainStuck: 30 * MINUTE, MachinesUnused: 30 * MINUTE };
export type Alert = keyof typeof ALERT_AFTER_MS;

export const alertFor = ({ kind }: Stall): Alert =>
  kind === "pod" ? "PodsWaitLong" : kind === "drain" ? "DrainStuck" : "MachinesUnused";

const WORDS: Record<Stall["kind"], (name: string, time: string) => string> = {
  pod: (name, time) => `Pod ${name} has waited ${time} for a node`,
  drain: (name, time) => `No pod has left the draining node ${name} for ${time}`,
  starting: (name, time) => `Claim ${name} has billed for ${time}, and its node is still not initialized`,
  notReady: (name, time) => `The node of claim ${name} has not been Ready for ${time}, and still bills`,
  empty: (name, time) => `The node of claim ${name} is empty, and still bills ${time} after it was due to go`,
  undeleted: (name, time) => `Machine ${name} still bills ${time} after its removal was ordered`,
  orphaned: (name, time) => `Machine ${name} has billed for ${time} with no NodeClaim`,
};

/** One for each alert, naming its oldest stall. */
export function dueAlerts(stalls: Stall[] = [], nowMs: number): { alert: Alert; detail: string }[] {
  const overdue = stalls.filter((stall) => nowMs - stall.sinceMs > ALERT_AFTER_MS[alertFor(stall)]);
  return [...Map.groupBy(overdue, alertFor)].map(([alert, [oldest, ...others]]) => {
    const { kind, name, sinceMs } = oldest!;
    const more = others.length > 0 ? ` ${figure(others.length)} more ${others.length > 1 ? "are" : "is"} overdue.` : "";
    return { alert, detail: `${WORDS[kind](name, span(nowMs - sinceMs))}.${more}` };
  });
}
