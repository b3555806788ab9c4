import { cached, memoized } from "../../util/memo.ts";
import type { Selection } from "../pods/pod-terms.ts";
import type { ExistingNode } from "../supply/existing-node.ts";

export type NodeIndex = ReturnType<typeof nodeIndex>;

/** Lets all the counters of a plan share their walks over its nodes. */
export function nodeIndex(nodes: ExistingNode[]) {
  const wanted = new Map<string, Set<string | undefined>>();
  const domainsByName = new Map<string, string[]>();

  /** For each wanted value of a label, the nodes where a pod has it. */
  const holdersOf = memoized((key: string) => {
    const holders = new Map<string | undefined, ExistingNode[]>();
    const values = wanted.get(key)!;
    for (const node of nodes) {
      const here = node.bound.valuesOf(key);
      const [fewer, more] = here.size < values.size ? [here, values] : [values, here];
      for (const value of fewer) if (more.has(value)) cached(holders, value, () => []).push(node);
    }
    return holders;
  });

  return {
    /** Every selection must be announced before the first call of `mayHold`. */
    expect({ needed }: Selection): void {
      if (needed) cached(wanted, needed.key, () => new Set()).add(needed.value);
    },
    mayHold: ({ needed }: Selection): ExistingNode[] =>
      needed ? (holdersOf(needed.key).get(needed.value) ?? []) : nodes,
    /** The domains that have a node. Callers with the same `name` must mean the same by a domain. */
    domains: (name: string, domainOf: (node: ExistingNode) => string | undefined): string[] =>
      cached(domainsByName, name, () => [...new Set(nodes.map(domainOf))].filter((domain) => domain !== undefined)),
  };
}
