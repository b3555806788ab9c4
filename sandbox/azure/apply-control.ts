import * as z from "zod";
import { nameIn, sameId } from "../../shared/api/resource-id.ts";
import { setMaintenanceWindow } from "./aks/releases.ts";
import { upgradePools } from "./aks/upgrade.ts";
import { setUserPool } from "./aks/user-pools.ts";
import { systemTopicId } from "./arm/subscription.ts";
import { setReservation } from "./compute/reservation-groups.ts";
import { controlSchema } from "./control.ts";
import { catchUp } from "./graph/lag.ts";
import { leakVm } from "./leak.ts";
import { beginDelete, deallocate, evict, heal, stopInside } from "./lifecycle.ts";
import {
  type ControlOf,
  type CreateFault,
  instances,
  matches,
  nextGuid,
  type Pool,
  type State,
  type Vm,
} from "./state.ts";

function find(state: State, wanted: string): Vm | Pool {
  const instance = instances(state).find(({ machine }) =>
    [machine.name, machine.id, machine.providerID, nameIn(machine.id)].some((name) => sameId(name, wanted)),
  );
  if (!instance) throw new Error(`There is no machine ${wanted}. Give its name, its ARM ID or its provider ID.`);
  return instance;
}

function evictSpot(state: State, { machine, count, noticeMs = 0 }: ControlOf<"evictSpot">): void {
  const running = instances(state).filter((each) => each.machine.spot && each.machine.state === "running");
  for (const instance of machine ? [find(state, machine)] : running.slice(0, count)) {
    if (!instance.machine.spot) throw new Error(`${machine} is not a spot machine.`);
    const policy =
      "vmId" in instance ? instance.body.properties.evictionPolicy : instance.properties.scaleSetEvictionPolicy;
    evict(state, instance, policy, noticeMs);
  }
}

function addCreateFault(state: State, fault: CreateFault): void {
  if (fault.count === 0) state.createFaults = state.createFaults.filter((each) => each.kind !== fault.kind);
  else state.createFaults.push({ ...fault, count: fault.count ?? 1 });
}

function setSecret(state: State, { name, value }: ControlOf<"secret">): void {
  if (value === undefined) state.secrets.delete(name.toLowerCase());
  else state.secrets.set(name.toLowerCase(), { value, version: nextGuid(state).replaceAll("-", "") });
}

/** Periods may overlap. One of no length lifts the others. */
function withPeriod<T extends ControlOf<"throttle" | "outage">>(
  periods: (T & { untilMs: number })[],
  period: T,
  nowMs: number,
) {
  if (period.forMs === 0) return periods.filter((each) => !matches(period.subscriptionID, each.subscriptionID));
  return [...periods.filter((each) => each.untilMs > nowMs), { ...period, untilMs: nowMs + period.forMs }];
}

/** Copies the settings that the control gives. */
function adjust(settings: object, { kind, ...given }: { kind: string }): void {
  Object.assign(settings, Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined)));
}

export function applyControl(state: State, input: unknown): unknown {
  const { data: control, error } = controlSchema.safeParse(input);
  if (!control) throw new Error(`That is not a valid control.\n${z.prettifyError(error)}`);
  const subscriptionID = "subscriptionID" in control ? control.subscriptionID : undefined;
  if (subscriptionID && !state.subscriptions.includes(subscriptionID.toLowerCase())) {
    throw new Error(`There is no subscription ${subscriptionID}. There are: ${state.subscriptions.join(", ")}.`);
  }
  const { nowMs } = state.agenda;
  switch (control.kind) {
    case "bootTime": {
      const { ms, spread = 0.3, deleteMs = Math.min(state.timing.deleteMs, ms) } = control;
      return (state.timing = { bootMs: ms, spread, deleteMs });
    }
    case "neverJoin":
    case "refuseCreate":
    case "failCreate":
      return addCreateFault(state, control);
    case "capacity":
      return state.capacity.push(control);
    case "quota":
      return state.quotas.push(control);
    case "capacityReservation":
      return setReservation(state, control);
    case "restrictSize":
      return state.restrictions.push(control);
    case "image":
      return state.images.push(control);
    case "role":
      return state.roles.push(control);
    case "throttle":
      return (state.throttles = withPeriod(state.throttles, control, nowMs));
    case "outage":
      return (state.outages = withPeriod(state.outages, control, nowMs));
    case "events":
      return adjust(state.events, control);
    case "graph":
      // What the old lag had already let through stays visible.
      catchUp(state);
      return adjust(state.graph, control);
    case "prices":
      return adjust(state.prices, control);
    case "computeProvider":
      return state.unregistered[control.registered ? "delete" : "add"](control.subscriptionID.toLowerCase());
    case "partialSkus":
      return (state.omittedSkus = new Set(control.omit.map((name) => name.toLowerCase())));
    case "hideCreationTime":
      return (state.creationTimeHidden = control.hidden);
    case "evictSpot":
      return evictSpot(state, control);
    case "deleteMachine":
      return beginDelete(state, find(state, control.machine), "outside", true);
    case "deallocateMachine":
      return deallocate(state, find(state, control.machine), "outside");
    case "stopMachine":
      return stopInside(state, find(state, control.machine));
    case "healMachine":
      return heal(state, find(state, control.machine));
    case "leakVm":
      return leakVm(state, control, control.like ? find(state, control.like).machine : undefined);
    case "otherAgentPools":
      return (state.foreignPools = control.count);
    case "userPool":
      return setUserPool(state, control);
    case "aksBusy":
      return (state.aksBusyUntilMs = nowMs + control.forMs);
    case "aksMachines":
      return adjust(state.machinesApi, control);
    case "aksUpgradePools":
      return upgradePools(state, control.keepsSurge);
    case "aksNodeImage": {
      const { version, listedOnly } = control;
      return (state.nodeImages = { listed: version, given: listedOnly ? state.nodeImages.given : version });
    }
    case "aksKubernetesVersion":
      return (state.upgradedTo = control.version);
    case "aksMachineDrift":
      return (state.machinesDriftedUntilMs = control.newOnesToo ? Infinity : nowMs);
    case "aksMaintenanceWindow":
      return setMaintenanceWindow(state, control);
    case "commitments":
      return adjust(Object.assign(state.commitments, { setAtMs: nowMs }), control);
    case "secret":
      return setSecret(state, control);
    case "systemTopic":
      return state.systemTopics.set(systemTopicId(state, control).toLowerCase(), control);
  }
}
