// At most one machine per claim registers, strays go soon, and no limit is exceeded but by strays.
import type { AzureMachine } from "../../../sandbox/azure/types.ts";
import { MINUTE } from "../../../sandbox/simulate/clock.ts";
import { isTrue } from "../../../shared/api/core/conditions.ts";
import { LABEL } from "../../../shared/api/names.ts";
import type { NodeClaim } from "../../../shared/api/resources/node-claim.ts";
import { nameIn, sameId } from "../../../shared/api/resource-id.ts";
import { TAG } from "../../../shared/model/machines/machines.ts";
import { priceOf } from "../stage.ts";
import { isGoing, poolNameOf, stampOf, type Witness } from "./witness.ts";

const STRAY_GONE_MS = 5 * MINUTE;

export function checkRegistration({ stage, drainedByAks }: Witness): void {
  const registered = new Map<string, { providerID?: string; atMs: number }>();
  const notice = (claimUid: string, providerID: string | undefined) => {
    if (!stage.world.calls.performing) return;
    const first = registered.get(claimUid);
    // A restore takes the claim back to before its registration, and AKS's upgrade may give its machine another VM.
    if (!first || first.atMs <= stage.restoredAtMs || drainedByAks.has(first.providerID!))
      registered.set(claimUid, { providerID, atMs: stage.world.calls.performing.invocation.startedAtMs });
    else if (!sameId(first.providerID, providerID))
      stage.violate("one machine per claim", `${providerID} registered after ${first.providerID}`);
  };
  stage.cluster.api.watch("Node", (node, before) => {
    const owner = node?.metadata.ownerReferences?.find(({ kind }) => kind === "NodeClaim");
    if (owner && !before?.metadata.labels?.[LABEL.registered]) notice(owner.uid, node!.spec.providerID);
  });
  stage.cluster.api.watch("NodeClaim", (claim) => {
    if (isTrue(claim, "Registered")) notice(claim!.metadata.uid!, claim!.status?.providerID);
  });
}

export function checkStrays(witness: Witness): void {
  const { stage } = witness;
  const { world } = stage;
  const sinceMs = new Map<AzureMachine, number>();

  function isStray(machine: AzureMachine): boolean {
    const history = witness.historyOf(machine);
    if (!history || machine.createdBy !== "app") return false;
    // With its claim gone and the record of it lost, a machine is an orphan, which waits longer on purpose.
    if (history.goneAtMs !== undefined) return Boolean(history.wasReleased) && stage.amnesiaAtMs < history.bornAtMs;
    const stamp = stampOf(history.claim);
    if (!stamp || sameId(stamp.machineId, machine.id)) return false;
    return isTrue(history.claim, "Registered") || stamp.number > Number(machine.tags[TAG.attempt]);
  }

  witness.regularly(() => {
    for (const machine of world.azure.machines()) {
      if (!isStray(machine)) {
        sinceMs.delete(machine);
        continue;
      }
      if (!sinceMs.has(machine)) stage.count("path: a stray attempt's machine exists");
      // An agent pool's node takes pods as soon as it joins, and a drain takes as long as they need.
      if (!sinceMs.has(machine) || witness.workOn(machine.name).length > 0) sinceMs.set(machine, world.nowMs);
      const isForgotten = stage.amnesiaAtMs >= witness.historyOf(machine)!.bornAtMs;
      const fromMs = Math.max(sinceMs.get(machine)!, stage.troubleUntilMs, isForgotten ? stage.blindUntilMs : 0);
      if (world.nowMs > fromMs + STRAY_GONE_MS) stage.violate("strays go", `${machine.name} is still there`);
    }
  });
}

/** Checked when a machine becomes its claim's. One that never does is a stray. */
export function checkLimits(witness: Witness): void {
  const { stage } = witness;
  const { cluster } = stage;
  const machinesOf = (claims: NodeClaim[]) =>
    claims
      .flatMap((claim) => witness.machine(stampOf(claim)?.machineId) ?? [])
      .filter(({ createdBy, state }) => createdBy === "app" && (state === "running" || state === "creating"));
  /** A machine that has registered counts against the caps even without its claim, unless the ledger has been lost. */
  function isRemembered(machine: AzureMachine): boolean {
    const history = witness.historyOf(machine);
    if (machine.state !== "running" || !history || history.bornAtMs <= stage.amnesiaAtMs) return false;
    return isTrue(history.claim, "Registered") && sameId(history.claim.status?.providerID, machine.providerID);
  }

  // A restore adds claims whatever the limits, and a pass that began before it cannot have counted them.
  const decidedBeforeRestore = new Set<string>();
  stage.world.calls.observe(({ name, target, invocation }) => {
    if (/^azure\.create/.test(name) && invocation.startedAtMs <= stage.restoredAtMs)
      decidedBeforeRestore.add(nameIn(target));
  });

  cluster.api.watch("NodeClaim", (claim, before) => {
    if (!claim || !before || !witness.isApp() || stampOf(claim)?.machineId === stampOf(before)?.machineId) return;
    const all = [...new Set([...machinesOf(cluster.claims()), ...stage.world.azure.machines().filter(isRemembered)])];
    if (all.length > (stage.caps.nodes ?? Infinity))
      stage.violate("limits", `${all.length} machines exceed the cluster's cap of ${stage.caps.nodes}`);
    const price = all.reduce((sum, machine) => sum + priceOf(machine), 0);
    if (price > (stage.caps.pricePerHour ?? Infinity) + 1e-9)
      stage.violate("limits", `$${price} an hour exceeds the cluster's cap of $${stage.caps.pricePerHour}`);

    if (decidedBeforeRestore.has(nameIn(stampOf(claim)?.machineId ?? ""))) return;
    const pool = cluster.api.get("NodePool", poolNameOf(claim));
    const staying = cluster.claims().filter((each) => poolNameOf(each) === poolNameOf(claim) && !isGoing(each));
    const cpus = machinesOf(staying).reduce((sum, { size }) => sum + size.vcpus, 0);
    if (cpus > Number(pool?.spec.limits?.cpu ?? Infinity))
      stage.violate("limits", `${cpus} CPUs exceed pool ${poolNameOf(claim)}'s limit of ${pool?.spec.limits?.cpu}`);
  });
}
