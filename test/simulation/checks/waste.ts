// No machine bills for long without serving a pod, and few are bought for any one pod, whatever stays broken.
import type { AzureMachine } from "../../../sandbox/azure/types.ts";
import { MINUTE } from "../../../sandbox/simulate/clock.ts";
import { isReady } from "../../../sandbox/simulate/kube/conditions.ts";
import { hasFinished } from "../../../sandbox/simulate/kube/server.ts";
import { isTrue } from "../../../shared/api/core/conditions.ts";
import { parseDuration } from "../../../shared/util/duration.ts";
import type { Stage } from "../stage.ts";
import { areNodesBooked, requestedPods } from "./requests.ts";
import { isNeededForRoom, sparePods } from "./room.ts";
import {
  DATA_KEPT_MS,
  DEAD_AFTER_MS,
  INITIALIZATION_TTL_MS,
  isDaemon,
  isGoing,
  isOurs,
  notReadySinceMs,
  poolNameOf,
  registrationTtlMs,
  type Witness,
} from "./witness.ts";

const RULE = "no waste";
/** Time enough to notice, drain and delete, one node after another. */
const REMOVAL_MS = 15 * MINUTE;
/** A first machine, and one more after each of two failures, which is what it takes to tell their cause. */
const TRIES = 3;
/** A claim that Azure refuses costs nothing, but a loop of them is a runaway too. */
const CLAIMS_PER_MACHINE = 3;
/** Renewal may come half-way through a life, and a shorter life than this is of no use. */
const SHORTEST_LIFE_MS = 2 * MINUTE;

export function checkIdleMachines(witness: Witness): void {
  const { stage } = witness;
  const { world, cluster } = stage;
  const spareSinceMs = new Map<AzureMachine, number>();

  /** Until when a machine that serves no pod has a reason to stay. */
  function excusedUntilMs(machine: AzureMachine, isDemand: boolean): number {
    const { claim, goneAtMs } = witness.historyOf(machine) ?? {};
    const node = witness.nodeOf(machine);
    // An orphan may be waiting for the operator, and AKS gives up an upgrade by itself.
    if (!claim || goneAtMs !== undefined || machine.isUpgrading) return Infinity;
    const pool = cluster.api.get("NodePool", poolNameOf(claim));
    if (!node) return machine.createdAtMs + registrationTtlMs(pool);
    const isAskedFor = !pool || pool.spec.replicas !== undefined;
    if (!isTrue(claim, "Initialized"))
      return isDemand || isAskedFor ? witness.joinedAtMs.get(node.metadata.uid!)! + INITIALIZATION_TTL_MS : 0;
    const holdsData = witness.localVolumesOn(machine.name).length > 0;
    if (!isReady(node)) return notReadySinceMs(node) + (holdsData ? DATA_KEPT_MS : DEAD_AFTER_MS);
    if (isGoing(claim)) return 0;
    const { consolidateAfter, budgets } = pool?.spec.disruption ?? {};
    const isKept = isAskedFor || consolidateAfter === "Never" || budgets?.[0]?.nodes === "0";
    if (isKept || holdsData || isNeededForRoom(stage, machine.name) || areNodesBooked(stage)) return Infinity;
    // A move that buys several nodes goes ahead only once all of them work.
    const awaitsFellow = cluster
      .claims()
      .some(
        (other) =>
          other.metadata.creationTimestamp === claim.metadata.creationTimestamp &&
          !isTrue(other, "Initialized") &&
          !isGoing(other),
      );
    return isDemand && awaitsFellow ? machine.createdAtMs + registrationTtlMs(pool) + INITIALIZATION_TTL_MS : 0;
  }

  witness.regularly(() => {
    const isDemand =
      sparePods(stage) + requestedPods(stage) > 0 ||
      cluster.list("Pod").some((pod) => !isDaemon(pod) && !hasFinished(pod));
    for (const machine of world.azure.machines()) {
      if (machine.state !== "running" || !isOurs(machine) || stage.isOutOfReach(machine)) continue;
      const isExcused = witness.workOn(machine.name).some(isReady) || excusedUntilMs(machine, isDemand) > world.nowMs;
      if (isExcused || !spareSinceMs.has(machine)) spareSinceMs.set(machine, world.nowMs);
      if (world.nowMs > Math.max(spareSinceMs.get(machine)!, stage.faultsUntilMs) + REMOVAL_MS)
        stage.violate(RULE, `${machine.name} still bills, though it serves no pod and has had its time`);
    }
  });
}

/** Counted afresh whenever a user or a passing fault stirs the world, since that may rightly call for machines. */
export function checkPurchases({ stage }: Witness): void {
  const { world, cluster } = stage;
  let spell = { sinceMs: -1, machines: 0, claims: 0, wanted: 0 };

  /** As if each pod needed a machine to itself. */
  function wanted(): number {
    const pods = cluster.list("Pod").filter((pod) => !isDaemon(pod) && !hasFinished(pod) && !isGoing(pod));
    const replicas = cluster.list("NodePool").reduce((sum, { spec }) => sum + (spec.replicas ?? 0), 0);
    return (
      pods.length +
      replicas +
      sparePods(stage) +
      requestedPods(stage) +
      cluster.claims().filter((claim) => !cluster.api.get("NodePool", poolNameOf(claim))).length
    );
  }

  function count(what: "machines" | "claims", allowance: number): void {
    const sinceMs = Math.max(stage.stirredAtMs, stage.faultsUntilMs);
    if (sinceMs > world.nowMs) return;
    if (sinceMs !== spell.sinceMs) spell = { sinceMs, machines: 0, claims: 0, wanted: 1 };
    spell.wanted = Math.max(spell.wanted, wanted());
    const forMs = world.nowMs - sinceMs;
    const lives = cluster.list("NodePool").map(({ spec }) => parseDuration(spec.template.spec.expireAfter ?? "Never")!);
    const renewals = forMs / (Math.max(SHORTEST_LIFE_MS, Math.min(...lives)) / 2);
    // Waits that double from a minute leave room for this many probes, in each pool and for claims in none.
    const probes = (lives.length + 1) * Math.log2(1 + forMs / MINUTE);
    if (++spell[what] <= allowance * Math.ceil(spell.wanted * (TRIES + renewals) + probes)) return;
    const minutes = Math.round(forMs / MINUTE);
    stage.violate(RULE, `${spell[what]} ${what} were made for ${spell.wanted} pods in ${minutes} minutes`);
  }

  world.azure.onMachine(({ change, machine }) => {
    if (change === "started" && machine.createdBy === "app") count("machines", 1);
  });
  cluster.api.watch("NodeClaim", (_, before) => {
    if (!before && world.calls.performing) count("claims", CLAIMS_PER_MACHINE);
  });
}

/** For a pool with one size and zone: once it has backed off, it buys one machine at a time until a node works. */
export function checkOneTryAtATime(stage: Stage): void {
  const { world, cluster } = stage;
  world.calls.observe(({ name }) => {
    const backOff = name === "azure.createVm" && world.host.logs.findLast(({ fields }) => fields?.action === "backOff");
    if (!backOff || cluster.claims().some((claim) => isTrue(claim, "Initialized"))) return;
    const other = world.azure
      .machines()
      .find(({ createdAtMs, state }) => createdAtMs > backOff.atMs && state !== "deleting");
    if (other) stage.violate(RULE, `A machine was bought after a back-off, while ${other.name} was being tried`);
  });
}
