// Which VMs the commitments pay for, by Azure's rules: reservations before savings plans, the narrowest scope first,
// and each commitment to the VMs on which it saves most. A VM may be covered in part.
import { sumOf } from "../util/figures.ts";
import { perObject } from "../util/memo.ts";
import { compareText } from "../util/text.ts";
import { drawOf, prepaidShareOf, whyNotInForce, type BilledVm, type Commitment } from "./commitment.ts";

/** Less than this of a commitment is an error of rounding. */
const ROUNDING = 1e-9;

/** Some equal VMs. */
export interface Usage {
  vm: BilledVm;
  count: number;
}

/** The commitments in force, in the order in which they apply, and what is left of each. */
export interface Balance {
  commitments: Commitment[];
  left: number[];
}

const breadthOf = ({ scopes }: Commitment) =>
  !scopes ? 2 : Number(scopes.some((scope) => !scope.includes("/resourcegroups/")));

/** Within a scope, a reservation for one size goes first, and so does the plan with the longer term. */
const precedenceOf = (commitment: Commitment) =>
  breadthOf(commitment) * 2 +
  (commitment.kind === "reservation" ? Number(!!commitment.flexible) : 10 + Number(commitment.term !== "P3Y"));

const discountOf = (commitment: Commitment) => (commitment.kind === "savingsPlan" && commitment.discount) || 0;

export function balanceAt(all: Commitment[], nowMs: number): Balance {
  const commitments = all
    .filter((commitment) => !whyNotInForce(commitment, nowMs))
    .sort((a, b) => precedenceOf(a) - precedenceOf(b) || discountOf(b) - discountOf(a) || compareText(a.name, b.name));
  return {
    commitments,
    left: commitments.map(({ quantity, usedByOthers = 0 }) => Math.max(0, quantity - usedByOthers)),
  };
}

const drawsBy = perObject((commitments: Commitment[]) =>
  perObject((vm: BilledVm) => commitments.map((commitment) => drawOf(commitment, vm))),
);

/** How much of each commitment would pay for all of the VM. */
export const drawsOn = ({ commitments }: Balance, vm: BilledVm): number[] => drawsBy(commitments)(vm);

interface Cover {
  /** For each usage, from 0 to 1: the share of its price that is still to be paid. */
  uncovered: number[];
  balance: Balance;
}

/** `onCovered` is told how many of which VM each commitment pays for. */
export function cover(
  balance: Balance,
  usages: Usage[],
  onCovered?: (commitment: Commitment, vm: BilledVm, count: number) => void,
): Cover {
  const open = usages.map(({ vm, count }) => ({ vm, price: vm.listPrice, draws: drawsOn(balance, vm), count }));
  const left = balance.left.map((amount, at) => {
    if (amount === 0) return 0;
    const takers = open.filter(({ draws, count }) => draws[at]! > 0 && count > 0);
    for (const taker of takers.sort((a, b) => b.price / b.draws[at]! - a.price / a.draws[at]!)) {
      const covered = Math.min(taker.count, amount / taker.draws[at]!);
      taker.count = taker.count - covered < ROUNDING ? 0 : taker.count - covered;
      onCovered?.(balance.commitments[at]!, taker.vm, covered);
      amount -= covered * taker.draws[at]!;
      if (amount < ROUNDING) return 0;
    }
    return amount;
  });
  return {
    uncovered: usages.map(({ count }, at) => (count > 0 ? open[at]!.count / count : 0)),
    balance: { commitments: balance.commitments, left },
  };
}

/** Shares of a VM's list price: what is still to be paid, and what its part of the commitments costs. */
export interface PriceShares {
  uncovered: number;
  prepaid: number;
}

export const NOT_COVERED: PriceShares = { uncovered: 1, prepaid: 0 };

/** Like `cover`, but answers by VM. Equal VMs get equal shares. Spot, and a VM that was not given, is not covered. */
export function coverByVm(
  before: Balance,
  given: Usage[],
): { balance: Balance; sharesOf: (vm: BilledVm | undefined) => PriceShares } {
  const [usages, prepaid] = [merged(given), new Map<BilledVm, number>()];
  const { uncovered, balance } = cover(before, usages, (commitment, vm, count) =>
    prepaid.set(vm, (prepaid.get(vm) ?? 0) + count * prepaidShareOf(commitment, vm)),
  );
  const shares = new Map<BilledVm | undefined, PriceShares>(
    usages.map(({ vm, count }, at) => [
      vm,
      { uncovered: uncovered[at]!, prepaid: (prepaid.get(vm) ?? 0) / (count || 1) },
    ]),
  );
  return { balance, sharesOf: (vm) => shares.get(vm) ?? NOT_COVERED };
}

/** VMs that are equal must be one object. */
export function usagesOf(vms: (BilledVm | undefined)[]): Usage[] {
  const counts = new Map<BilledVm, number>();
  for (const vm of vms) if (vm) counts.set(vm, (counts.get(vm) ?? 0) + 1);
  return [...counts].map(([vm, count]) => ({ vm, count }));
}

/** Like `cover`, for single VMs. Undefined stands for one that no commitment could cover. Equal VMs get equal shares. */
export function coverEach(balance: Balance, vms: (BilledVm | undefined)[]): Cover {
  const usages = usagesOf(vms);
  const covered = cover(balance, usages);
  const shares = new Map(usages.map(({ vm }, at) => [vm, covered.uncovered[at]!]));
  return { ...covered, uncovered: vms.map((vm) => (vm ? shares.get(vm)! : 1)) };
}

/** Equal VMs of all clusters together, in an order that every cluster agrees on. */
export function merged(usages: Usage[]): Usage[] {
  const byVm = Map.groupBy(usages, ({ vm }) => vm);
  const keyOfVm = ({ vm }: Usage) => `${vm.size} ${vm.location} ${vm.scope}`;
  return [...byVm]
    .map(([vm, alike]) => ({ vm, count: sumOf(alike, ({ count }) => count) }))
    .sort((a, b) => compareText(keyOfVm(a), keyOfVm(b)));
}

/** The share of its price that one more VM would pay. */
export const uncoveredShareOf = (balance: Balance | undefined, vm: BilledVm | undefined): number =>
  balance && vm ? cover(balance, [{ vm, count: 1 }]).uncovered[0]! : 1;
