// All clusters share the app, so a selector's cost is bounded before it runs.
import type { ASTNode } from "@marcbachmann/cel-js";

/** A device has at most 32 attributes, of at most 64 characters each. */
const DEVICE = 64;
const LOOPS = ["all", "exists", "exists_one", "filter", "map"];
/** Their work or their result grows with the product of their operands. */
const PRODUCTS = ["join", "matchesRe2"];

/** An upper estimate of both the steps that an expression takes and the size of its value. */
export function costOf(node: ASTNode, variables = new Map<string, number>()): number {
  if (node.op === "value") return 1 + String(node.args).length;
  if (node.op === "id") return variables.get(node.args) ?? DEVICE;
  const sum = (nodes: ASTNode[], scope = variables) => nodes.reduce((total, each) => total + costOf(each, scope), 1);
  if (node.op !== "rcall") return sum(([node.args].flat(2) as unknown[]).filter(isNode));

  const [name, receiver, args] = node.args;
  const [variable, ...rest] = args;
  const scopeWith = (size: number) => new Map(variables).set(variable?.op === "id" ? variable.args : "", size);
  // The library's own would backtrack.
  if (name === "matches") return Infinity;
  if (name === "bind") {
    const value = sum(rest.slice(0, 1));
    return value + sum(rest.slice(1), scopeWith(value));
  }
  const own = costOf(receiver, variables);
  const length = receiver.op === "list" ? receiver.args.length : own;
  if (LOOPS.includes(name)) return own + length * sum(rest, scopeWith(own));
  return PRODUCTS.includes(name) ? own * sum(args) : own + sum(args);
}

const isNode = (value: unknown): value is ASTNode => typeof value === "object" && value !== null && "op" in value;
