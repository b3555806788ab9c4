// While Karpenter holds its Lease, the app makes no claim and buys no machine.
import { SECOND } from "../../../sandbox/simulate/clock.ts";
import { isOperators } from "../../scenario/as-operator.ts";
import type { Witness } from "./witness.ts";

export function checkStandingBy(witness: Witness): void {
  const { stage } = witness;
  const { world, cluster } = stage;
  let held = { fromMs: Infinity, untilMs: 0 };

  cluster.api.watch("Lease", (lease) => {
    const renewedAtMs = Date.parse(lease?.spec.renewTime ?? "");
    held = { fromMs: world.nowMs, untilMs: renewedAtMs + (lease?.spec.leaseDurationSeconds ?? 0) * SECOND };
  });
  world.calls.observe((call) => {
    const { name, target, invocation } = call;
    if (name !== "kube.create.NodeClaim" && !name.startsWith("azure.create")) return;
    // A pass that began before Karpenter did does not know of it.
    const isKnown = invocation.startedAtMs > Math.max(held.fromMs, stage.restoredAtMs);
    if (!isOperators(call) && isKnown && world.nowMs + stage.skewMs < held.untilMs)
      stage.violate("stands by", `${name} on ${target}, while Karpenter runs`);
  });
}
