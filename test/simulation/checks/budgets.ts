// Whenever the app deletes a working claim that nothing forces it to, the pool's budget must allow that.
import { HOUR, MINUTE } from "../../../sandbox/simulate/clock.ts";
import { conditionOf, isTrue } from "../../../shared/api/core/conditions.ts";
import type { Node } from "../../../shared/api/core/kubernetes.ts";
import { ANNOTATION, TAINT } from "../../../shared/api/names.ts";
import type { NodeClaim } from "../../../shared/api/resources/node-claim.ts";
import { isGoing, poolNameOf, type Witness } from "./witness.ts";

/** A drain that its pods have held up for this long no longer keeps a node from going for that reason. */
const STUCK_AFTER_MS = { Empty: MINUTE, Underutilized: 10 * MINUTE, other: HOUR };

const isTainted = (node: Node | undefined) => node?.spec.taints?.some(({ key }) => key === TAINT.disrupted.key);

export function checkBudgets(witness: Witness): void {
  const { stage } = witness;
  const { world, cluster } = stage;
  const allowances = new Map<string, { most: number; untilMs: number }[]>();
  /** By Node name: the start of the pass that tainted it. */
  const decidedAtMs = new Map<string, number>();
  const chosen = new Map<string, number>();
  const deletedBefore = new Set<string>();
  const inPool = (name: string) => cluster.claims().filter((claim) => poolNameOf(claim) === name);
  const isRunning = (claim: NodeClaim) => witness.machine(claim.status?.providerID)?.state === "running";
  const hasWork = (claim: NodeClaim) => witness.workOn(claim.status?.nodeName ?? "").length > 0;

  function noteAllowance(name: string): void {
    const nodes = cluster.api.get("NodePool", name)?.spec.disruption.budgets[0]?.nodes ?? "0";
    const atWork = inPool(name).filter((claim) => isTrue(claim, "Initialized")).length;
    const most = nodes.endsWith("%") ? Math.ceil((parseInt(nodes) * atWork) / 100) : Number(nodes);
    const history = allowances.get(name) ?? [];
    const last = history.at(-1);
    if (last?.most === most) return;
    if (last) last.untilMs = world.nowMs;
    allowances.set(name, [...history, { most, untilMs: Infinity }]);
  }

  /** A move is decided before it is carried out, so the budget is the most that it has been since then. */
  function allowedSince(name: string, sinceMs: number): number {
    return Math.max(...allowances.get(name)!.map(({ most, untilMs }) => (untilMs >= sinceMs ? most : 0)));
  }

  cluster.api.watch("Node", (node, before) => {
    if (node && witness.isApp() && isTainted(node) && !isTainted(before))
      decidedAtMs.set(node.metadata.name, world.calls.performing!.invocation.startedAtMs);
  });
  cluster.api.watch("NodePool", (pool) => pool && noteAllowance(pool.metadata.name));
  cluster.api.watch("NodeClaim", (claim) => {
    if (!claim) return;
    const [pool, uid] = [poolNameOf(claim), claim.metadata.uid!];
    noteAllowance(pool);
    if (!isGoing(claim) || deletedBefore.has(uid)) return;
    deletedBefore.add(uid);
    if (!witness.isApp() || !isTrue(claim, "Initialized") || witness.hasToGo(claim)) return;

    if (claim.metadata.annotations?.[ANNOTATION.terminationTimestamp] && stage.restoredAtMs < 0)
      return stage.violate("budgets", `Claim ${claim.metadata.name} was repaired, though that had to wait`);
    // A restore can lose a taint, or bring back a claim whose machine has been condemned as an orphan.
    if (!isTainted(cluster.api.get("Node", claim.status?.nodeName ?? ""))) {
      // The replacement of a move that is called off goes outside the budget, if no pod has come to it.
      const { startedAtMs } = world.calls.performing!.invocation;
      const work = witness.workOn(claim.status?.nodeName ?? "");
      if (stage.restoredAtMs < 0 && work.some(({ status }) => Date.parse(status!.startTime!) < startedAtMs))
        stage.violate("only unwanted", `Claim ${claim.metadata.name} was deleted for no reason`);
      return;
    }
    chosen.set(uid, world.nowMs);
    const isChosen = (each: NodeClaim) => (chosen.get(each.metadata.uid!) ?? -Infinity) > stage.restoredAtMs;
    const patienceMs =
      STUCK_AFTER_MS[conditionOf(claim, "DisruptionReason")?.reason ?? "other"] ?? STUCK_AFTER_MS.other;
    const isStuck = (each: NodeClaim) =>
      hasWork(each) && world.nowMs + stage.skewMs >= (decidedAtMs.get(each.status!.nodeName!) ?? 0) + patienceMs;
    const going = inPool(pool).filter(
      (each) => isChosen(each) && isRunning(each) && (each === claim || !isStuck(each)),
    );
    const allowed = allowedSince(pool, Math.min(...going.map(({ status }) => decidedAtMs.get(status!.nodeName!) ?? 0)));
    if (going.length > allowed) {
      const names = going.map(({ metadata }) => metadata.name).join(", ");
      stage.violate("budgets", `${names} are going by choice, and the budget allows ${allowed}`);
    }
  });
}
