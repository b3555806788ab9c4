import type { MachineRecord } from "../../sandbox/replay/records.ts";
import type { Catalog } from "../../shared/catalog/types.ts";
import { billedVm } from "../../shared/commitments/billed-vms.ts";
import type { Commitment } from "../../shared/commitments/commitment.ts";
import { balanceAt, coverByVm } from "../../shared/commitments/cover.ts";
import { sumOf } from "../../shared/util/figures.ts";
import type { Manifests } from "../manifests/manifests.ts";
import { usableCommitments } from "../plan/commitments.ts";
import { pricedCatalog } from "../plan/pools.ts";
import type { PreparedDay } from "./day.ts";

const HOUR_S = 3600;

/** Those that would apply today. They hold for the whole day, which is played in a subscription of its own. */
export function commitmentsForDay(all: Commitment[], { objects }: Manifests, day: PreparedDay): Commitment[] {
  const setting = { objects, pools: day.pools, catalog: pricedCatalog(day.catalog, []), nowMs: Date.now() };
  return usableCommitments(all, setting, day.notes).map(({ scopes, startsAtMs, expiresAtMs, ...rest }) => rest);
}

interface InvoicedHour {
  lengthS: number;
  /** In dollars. */
  uncovered: number;
  /** For each commitment, by name: the share of it that was used. */
  used: Map<string, number>;
}

/** Azure matches each hour on its own: parts of hours add up, and what is unused is lost. */
export function invoiceByHour(
  machines: MachineRecord[],
  commitments: Commitment[],
  { location, sizes }: Catalog,
  lengthS: number,
): InvoicedHour[] {
  const named = new Map(sizes.map((size) => [size.name, size]));
  const before = balanceAt(commitments, 0);
  return Array.from({ length: Math.ceil(lengthS / HOUR_S) }, (_, hour) => {
    const [fromS, toS] = [hour * HOUR_S, Math.min(lengthS, (hour + 1) * HOUR_S)];
    const running = machines.map(({ size, capacityType, pricePerHour, createdS, deletedS = lengthS }) => ({
      vm: billedVm(named.get(size)!, { capacityType }, { location }),
      count: Math.max(0, Math.min(deletedS, toS) - Math.max(createdS, fromS)) / (toS - fromS),
      pricePerHour,
    }));
    const usages = running.flatMap(({ vm, count }) => (vm ? { vm, count } : []));
    const { balance, sharesOf } = coverByVm(before, usages);
    const perHour = sumOf(running, ({ vm, count, pricePerHour }) => count * pricePerHour * sharesOf(vm).uncovered);
    return {
      lengthS: toS - fromS,
      uncovered: (perHour * (toS - fromS)) / HOUR_S,
      used: new Map(before.commitments.map(({ name }, at) => [name, 1 - balance.left[at]! / before.left[at]! || 0])),
    };
  });
}
