import type { Selection } from "../pods/pod-terms.ts";

/** Something that is counted on each node: the pods that a hostname rule selects, or the users of a host port. */
export interface Counter {
  id: number;
  selection?: Selection;
}

/** One pod's part in a counter. Anti-affinity, hostname spread and host ports all come down to this. */
export interface HostRule {
  counter: Counter;
  adds: number;
  /** The highest count, its own part included, that the pod accepts on its node. */
  max: number;
  /** The same without its preferences, which do not bind the pods that come after it. */
  requiredMax: number;
}

export class HostCounts {
  readonly #planned = new Map<Counter, HostRule>();
  readonly #bound: ((counter: Counter) => number) | undefined;

  /** `bound` counts the pods that are on the node already. */
  constructor(bound?: (counter: Counter) => number) {
    this.#bound = bound;
  }

  count(counter: Counter): number {
    return (this.#planned.get(counter)?.adds ?? 0) + (this.#bound?.(counter) ?? 0);
  }

  /** How many more pods with these rules the node can take. `heed` says which limit of the earlier pods holds. */
  room(rules: HostRule[], heed: "max" | "requiredMax"): number {
    let room = Infinity;
    for (const { counter, adds, max } of rules) {
      const limit = adds > 0 ? Math.min(max, this.#planned.get(counter)?.[heed] ?? Infinity) : max;
      if (limit === Infinity) continue;
      const spare = limit - this.count(counter);
      if (spare < adds) return 0;
      if (adds > 0) room = Math.min(room, Math.floor(spare / adds));
    }
    return room;
  }

  add(rules: HostRule[], copies = 1): void {
    for (const { counter, adds, max, requiredMax } of rules) {
      const before = this.#planned.get(counter);
      this.#planned.set(counter, {
        counter,
        adds: (before?.adds ?? 0) + adds * copies,
        max: Math.min(max, before?.max ?? Infinity),
        requiredMax: Math.min(requiredMax, before?.requiredMax ?? Infinity),
      });
    }
  }

  /** All that was added, as if it were one pod. */
  rules(): HostRule[] {
    return [...this.#planned.values()];
  }
}

export const meetsHostRules = ({ hostRules }: { hostRules: HostRule[] }, { counts }: { counts: HostCounts }): boolean =>
  counts.room(hostRules, "requiredMax") > 0;
