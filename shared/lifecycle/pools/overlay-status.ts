import type { NodeOverlay } from "../../api/resources/node-overlay.ts";
import { judgeOverlays } from "../../catalog/overlays.ts";
import { ourPools } from "../../model/claims.ts";
import { setStatus, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { resolvePool } from "./pool-status.ts";

export function decideOverlays(
  facts: Facts,
  overlays: NodeOverlay[],
): { accepted: NodeOverlay[]; decisions: Effect[][] } {
  if (overlays.length === 0) return { accepted: [], decisions: [] };
  const pools = ourPools(facts).flatMap((pool) => {
    const ready = resolvePool({ ...facts, overlays: [] }, pool);
    const labels = pool.spec.template.metadata?.labels ?? {};
    return "problem" in ready ? [] : [{ name: pool.metadata.name, labels, instanceTypes: ready.instanceTypes }];
  });
  const { accepted, rejected } = judgeOverlays(overlays, pools);
  const type = "ValidationSucceeded";
  const decisions = [
    ...accepted.map((overlay) => setStatus(overlay, [{ type, status: "True" }], facts.nowMs)),
    ...rejected.map(({ overlay, reason, message }) =>
      setStatus(overlay, [{ type, status: "False", reason, message }], facts.nowMs),
    ),
  ];
  return { accepted, decisions };
}
