import type { Pod } from "../../api/core/kubernetes.ts";
import { HostCounts, type HostRule } from "../topology/host-rules.ts";
import { plus, type Need } from "./need.ts";
import type { Choice, Supply } from "./supply.ts";
import type { VariantSet } from "./variants.ts";

/** What one pod, or one set of pods that must stay together, asks of a new node. */
export interface Demand {
  need: Need;
  variants: VariantSet;
  hostRules: HostRule[];
}

/** A node that the plan would buy. */
export class NewNode {
  choice: Choice;
  /** The variants that suit all its pods. */
  variants: VariantSet;
  need: Need;
  /** Whether it may still become a larger size, to take more pods. */
  mayGrow = true;
  readonly counts = new HostCounts();
  readonly pods: Pod[] = [];
  readonly #supply: Supply;

  constructor(choice: Choice, first: Demand, supply: Supply) {
    this.choice = choice;
    this.variants = first.variants;
    this.need = first.need.map(() => 0);
    this.#supply = supply;
  }

  /** Whether it could take one more without becoming another size. Host rules are for the caller to check. */
  hasRoomFor(demand: Demand): boolean {
    const { variant, offer } = this.choice;
    if (!demand.variants.members.has(variant)) return false;
    const supply = this.#supply;
    const need = plus(this.need, demand.need);
    if (!supply.fits(variant, offer, need)) return false;
    return supply.keepsMinValues(variant, supply.variants.shared(this.variants, demand.variants), need);
  }

  add(demand: Demand, pods: Pod[], copies = 1): void {
    this.variants = this.#supply.variants.shared(this.variants, demand.variants);
    this.need = plus(this.need, demand.need, copies);
    this.counts.add(demand.hostRules, copies);
    this.pods.push(...pods);
  }
}
