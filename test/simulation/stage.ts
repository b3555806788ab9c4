import { APP_ROLES } from "../../sandbox/app-role.ts";
import { aksClusterIn, DEFAULT_SCOPES } from "../../sandbox/azure/layout.ts";
import type { AzureMachine } from "../../sandbox/azure/types.ts";
import { pricesIn, skusIn } from "../../sandbox/catalog/catalog.ts";
import type { ClusterSettings, SimulatedCluster } from "../../sandbox/simulate/cluster.ts";
import { simulate, type World } from "../../sandbox/simulate/world.ts";
import type { Pod } from "../../shared/api/core/kubernetes.ts";
import { groupId } from "../../shared/api/resource-id.ts";

/** The cluster may use two subscriptions. The app's identity can reach a third, which the registry does not allow. */
export const [HOME, FORBIDDEN, AWAY] = DEFAULT_SCOPES;

export const SIZES = ["Standard_D2as_v5", "Standard_D4as_v5", "Standard_D4s_v5", "Standard_D8as_v5"];
export const GPU_SIZE = "Standard_NC4as_T4_v3";

// A few sizes in two families are enough to fall back and to consolidate, and they keep a seed cheap.
const isSold = (size: string) => size === GPU_SIZE || SIZES.includes(size);
const skus = skusIn(HOME.location).filter(({ name }) => isSold(name));
const prices = pricesIn(HOME.location).filter((row) => row.serviceName === "Storage" || isSold(row.armSkuName));
const catalog = { skusIn: () => skus, pricesIn: () => prices };

/** What Azure bills for a machine, from the price list itself. */
export function priceOf({ size, spot }: AzureMachine): number {
  const isItsRow = ({ armSkuName, meterName, productName, type }) =>
    armSkuName === size.name &&
    type === "Consumption" &&
    !/Windows|Low Priority/.test(productName + meterName) &&
    meterName.endsWith("Spot") === spot;
  return prices.find(isItsRow)!.retailPrice;
}

export const reservationGroupId = (name: string) =>
  `${groupId(HOME)}/providers/Microsoft.Compute/capacityReservationGroups/${name}`;

export const scopeOf = ({ subscriptionID, resourceGroup }) => ({ subscriptionID, resourceGroup });

/** Where AKS puts its machines' VMs. `cluster add` makes it a scope. */
export const AKS_GROUP = { ...scopeOf(HOME), resourceGroup: aksClusterIn(HOME).nodeResourceGroup.toLowerCase() };

export class Violation extends Error {
  readonly rule: string;

  constructor(rule: string, message: string) {
    super(message);
    this.rule = rule;
  }
}

/** Whether a story has the named part: by chance, or because it was asked for. */
export type Focus = (name: string, byChance?: boolean) => boolean;

export const focusOn =
  (names: string[]): Focus =>
  (name, byChance = false) =>
    byChance || names.includes(name);

/** One simulated world, and what the story has done to it that the checks must allow for. */
export class Stage {
  readonly world: World;
  readonly cluster: SimulatedCluster;
  /** What really happened, by name. */
  readonly counts: Record<string, number> = {};
  /** Until when the app cannot be expected to get anything done. */
  troubleUntilMs = 0;
  /** Until when any fault lasts. */
  faultsUntilMs = 0;
  /** The most that any two clocks have differed by. */
  skewMs = 0;
  /** When the ledger was last lost or the cluster restored. */
  amnesiaAtMs = -Infinity;
  /** Until when Resource Graph may leave machines out. */
  blindUntilMs = 0;
  restoredAtMs = -Infinity;
  /** Infinity while disruption is not paused. */
  pausedAtMs = Infinity;
  awayRetiredAtMs = Infinity;
  orphansConfirmedAtMs = -Infinity;
  /** When a user or a fault last changed what the app has to do. */
  stirredAtMs: number;
  /** What is wrong for good: how long a machine takes to show it, and which pods have no way round it. */
  breakage?: { showsAfterMs: number; blocks(pod: Pod): boolean };
  /** Whether Azure will never again take a call about this machine. */
  isOutOfReach: (machine: AzureMachine) => boolean = () => false;
  /** The Nodes whose start-up taint nothing lifts. */
  readonly agentFailsOn = new Set<string>();
  /** Whether Karpenter made some of the machines. */
  hasInherited = false;
  /** Whether a claim has lost all that showed it to be ours. */
  needsAdoption = false;
  caps: NonNullable<ClusterSettings["caps"]>;
  /** What undoes the traps that were set and the holds that users keep, when faults stop. */
  readonly atCalm: (() => void)[] = [];

  readonly has: Focus;

  constructor(seed: number, settings: ClusterSettings = {}, has = focusOn([])) {
    this.has = has;
    const allowed = [HOME, AWAY];
    this.caps = settings.caps ?? {};
    this.world = simulate({
      seed,
      nodeClasses: [],
      azure: { catalog },
      settings: {
        scopes: [...allowed.map(scopeOf), ...(settings.aksNodes ? [AKS_GROUP] : [])],
        allowedIDs: allowed.map(
          (scope) => `/subscriptions/${scope.subscriptionID}/resourceGroups/${scope.resourceGroup}`,
        ),
        ...settings,
      },
    });
    // A command dies alone, with no instance around it.
    const { calls } = this.world;
    const crashInstance = calls.onCrash;
    calls.onCrash = (invocation) => {
      invocation.crashedAtMs = this.world.nowMs;
      crashInstance(invocation);
    };
    this.world.azure.control({ kind: "role", actions: [...APP_ROLES.group], ...AKS_GROUP });
    this.cluster = this.world.cluster;
    this.stirredAtMs = this.world.nowMs;
  }

  stir(what: string): void {
    this.stirredAtMs = this.world.nowMs;
    this.world.remark(`* ${what}`);
  }

  count(name: string): void {
    this.counts[name] = (this.counts[name] ?? 0) + 1;
  }

  /** Ends the run at the next step. */
  violate(rule: string, message: string): void {
    if (this.world.calls.halted) return;
    this.world.remark(`VIOLATION of "${rule}": ${message}`);
    this.world.calls.halted = { error: new Violation(rule, message) };
  }

  /** A fault that lasts, but that the app should be able to work through. */
  spell(forMs: number, end: () => void = () => undefined): void {
    this.faultsUntilMs = Math.max(this.faultsUntilMs, this.world.nowMs + forMs);
    this.world.clock.after(forMs, end);
  }

  /** A fault that keeps the app from its work while it lasts. */
  trouble(forMs: number, end?: () => void): void {
    this.troubleUntilMs = Math.max(this.troubleUntilMs, this.world.nowMs + forMs);
    this.spell(forMs, end);
  }
}
