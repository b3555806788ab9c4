// While the relay runs, no Node stays under Joinery's cordon or taint for long, whatever becomes of the app.
import { MINUTE } from "../../../sandbox/simulate/clock.ts";
import { ANNOTATION, TAINT } from "../../../shared/api/names.ts";
import type { Witness } from "./witness.ts";

/** The longest cordon, the longest taint, and the relay's grace after each. */
const LONGEST_MS = 2.25 * MINUTE;

const isClosed = ({ metadata, spec }) =>
  (spec.unschedulable && metadata.annotations?.[ANNOTATION.heldSince]) ||
  spec.taints?.some(({ key }) => key === TAINT.nominated.key);

/** A ProvisioningRequest's taint lasts as long as the app renews it, for a few minutes at a time. */
function isRenewed({ metadata, spec }, nowMs: number, skewMs: number): boolean {
  const leftMs = Date.parse(metadata.annotations?.[ANNOTATION.heldUntil]) - nowMs;
  return spec.taints?.some(({ value }) => value?.startsWith("request_")) && leftMs > 0 && leftMs <= 4 * MINUTE + skewMs;
}

export function checkOpenings(witness: Witness): void {
  const { stage } = witness;
  const { world, cluster } = stage;
  let sinceMs = new Map<string, number>();

  witness.regularly(() => {
    const closed = world.host.switches.relay
      ? cluster.nodes().filter((node) => isClosed(node) && !isRenewed(node, world.nowMs, stage.skewMs))
      : [];
    sinceMs = new Map(closed.map(({ metadata: { name } }) => [name, sinceMs.get(name) ?? world.nowMs]));
    for (const [name, atMs] of sinceMs)
      if (world.nowMs > atMs + LONGEST_MS + stage.skewMs)
        stage.violate("no node stays closed", `${name} is still closed`);
  });
}
