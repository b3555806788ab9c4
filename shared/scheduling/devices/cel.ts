// Device selectors in CEL, with what Kubernetes adds to the language. Only clusters with claims load this module.
import { Environment, type ASTNode } from "@marcbachmann/cel-js";
import { RE2JS } from "re2js";
import type { DeviceTraits } from "../../api/core/devices.ts";
import { isQuantity, parseQuantity } from "../../api/core/quantity.ts";
import { BoundedMap, memoized, perObject } from "../../util/memo.ts";
import { compareText, messageOf } from "../../util/text.ts";
import { costOf } from "./cel-cost.ts";
import type { CompileSelector, Selector } from "./types.ts";

/** As in Kubernetes. */
const MOST_CHARACTERS = 10 * 1024;
const MOST_COST = 200_000;
const MOST_KEPT = 1000;

class Quantity {
  readonly value: number;

  constructor(text: string | number) {
    // Read as CPU, a quantity keeps its thousandths.
    this.value = parseQuantity("", text) > 2 ** 40 ? parseQuantity("", text) : parseQuantity("cpu", text) / 1000;
  }
}

const SEMVER = /^(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(?:-([\w.-]+))?(?:\+[\w.-]+)?$/;

class Semver {
  readonly numbers: number[];
  readonly preRelease: string[] | undefined;

  constructor(text: string) {
    const parts = SEMVER.exec(text);
    if (!parts) throw new Error(`${JSON.stringify(text)} is not a version such as 8.0.0`);
    this.numbers = parts.slice(1, 4).map(Number);
    this.preRelease = parts[4]?.split(".");
  }
}

/** `v1.02` becomes `1.2.0`. */
const normalized = (text: string) =>
  text.replace(/^v?(\d+)(?:\.(\d+))?(?:\.(\d+))?/, (_, ...parts: (string | undefined)[]) =>
    [0, 1, 2].map((at) => Number(parts[at] ?? 0)).join("."),
  );

function compareVersions(a: Semver, b: Semver): number {
  const byNumber = a.numbers.map((number, at) => number - b.numbers[at]!).find(Boolean);
  const [mine, other] = [a.preRelease, b.preRelease];
  if (byNumber || !mine || !other) return byNumber ?? Number(!mine) - Number(!other);
  const byPart = mine.slice(0, other.length).map((part, at) => {
    const [isNumber, isOtherNumber] = [part, other[at]!].map((each) => /^\d+$/.test(each));
    if (isNumber && isOtherNumber) return Number(part) - Number(other[at]);
    return Number(isOtherNumber) - Number(isNumber) || compareText(part, other[at]!);
  });
  return byPart.find(Boolean) ?? mine.length - other.length;
}

const patternOf = memoized((pattern: string) => RE2JS.compile(pattern), new BoundedMap<RE2JS>(MOST_KEPT));

interface Has {
  target: ASTNode;
  field: string;
}

/** The library's `has` refuses a path with an index in it, which every path to an attribute has. */
function hasField({ args: [path] }: { args: ASTNode[] }) {
  if (path?.op !== ".") throw new Error("has() needs a field, as in has(a.b)");
  return {
    target: path.args[0],
    field: path.args[1],
    async: false,
    typeCheck(
      checker: { check(node: ASTNode, scope: unknown): void; getType(name: string): unknown },
      has: Has,
      scope: unknown,
    ) {
      checker.check(has.target, scope);
      return checker.getType("bool");
    },
    evaluate(evaluator: { run(node: ASTNode, scope: unknown): unknown }, has: Has, scope: unknown) {
      const target = evaluator.run(has.target, scope);
      return target instanceof Map ? target.has(has.field) : Object.hasOwn(target as object, has.field);
    },
  };
}

const environment = new Environment({ enableOptionalTypes: true, limits: { maxAstNodes: 2000, maxDepth: 100 } })
  .registerType("Quantity", Quantity)
  .registerType("Semver", Semver)
  .registerVariable("device", "map")
  .registerFunction("hasField(ast): bool", hasField)
  .registerFunction("string.matchesRe2(string): bool", (text: string, pattern: string) =>
    patternOf(pattern).matcher(text).find(),
  )
  .registerFunction("quantity(string): Quantity", (text: string) => new Quantity(text))
  .registerFunction("isQuantity(string): bool", isQuantity)
  .registerFunction("Quantity.sign(): int", ({ value }: Quantity) => BigInt(Math.sign(value)))
  .registerFunction("Quantity.isInteger(): bool", ({ value }: Quantity) => Number.isInteger(value))
  .registerFunction("Quantity.asInteger(): int", ({ value }: Quantity) => BigInt(value))
  .registerFunction("Quantity.asApproximateFloat(): double", ({ value }: Quantity) => value)
  .registerFunction("semver(string): Semver", (text: string) => new Semver(text))
  .registerFunction(
    "semver(string, bool): Semver",
    (text: string, loose: boolean) => new Semver(loose ? normalized(text) : text),
  )
  .registerFunction("isSemver(string): bool", (text: string) => SEMVER.test(text));

for (const [at, name] of ["major", "minor", "patch"].entries())
  environment.registerFunction(`Semver.${name}(): int`, ({ numbers }: Semver) => BigInt(numbers[at]!));

for (const [name, sign] of Object.entries({ add: 1, sub: -1 })) {
  for (const type of ["Quantity", "int"]) {
    const sum = (a: Quantity, b: Quantity | bigint) => a.value + sign * (typeof b === "bigint" ? Number(b) : b.value);
    environment.registerFunction(
      `Quantity.${name}(${type}): Quantity`,
      (a: Quantity, b: Quantity | bigint) => new Quantity(sum(a, b)),
    );
  }
}

function registerOrder<T>(type: string, compare: (a: T, b: T) => number): void {
  environment
    .registerFunction(`${type}.compareTo(${type}): int`, (a: T, b: T) => BigInt(Math.sign(compare(a, b))))
    .registerFunction(`${type}.isGreaterThan(${type}): bool`, (a: T, b: T) => compare(a, b) > 0)
    .registerFunction(`${type}.isLessThan(${type}): bool`, (a: T, b: T) => compare(a, b) < 0)
    .registerOperator(`${type} == ${type}`, (a: T, b: T) => compare(a, b) === 0);
}
registerOrder<Quantity>("Quantity", (a, b) => a.value - b.value);
registerOrder("Semver", compareVersions);

/** By domain and then by name. A domain that the device lacks is empty, and no error. */
function byDomain<T>(driver: string, entries: Record<string, T> | undefined, valueOf: (entry: T) => unknown) {
  const domains = new Map<string, Map<string, unknown>>();
  const inDomain = (domain: string) => (Map.prototype.get.call(domains, domain) ?? new Map()) as Map<string, unknown>;
  for (const [key, entry] of Object.entries(entries ?? {})) {
    const [name = "", domain = driver] = key.split("/").reverse();
    domains.set(domain, inDomain(domain).set(name, valueOf(entry)));
  }
  return Object.assign(domains, { get: inDomain });
}

const variablesOf = perObject(({ driver, attributes, capacity }: DeviceTraits) => ({
  device: {
    driver,
    attributes: byDomain(driver, attributes, ({ string, bool, int, version }) =>
      version === undefined ? (string ?? bool ?? BigInt(int ?? 0)) : new Semver(version),
    ),
    capacity: byDomain(driver, capacity, ({ value }) => new Quantity(value)),
  },
}));

/** The library lets no function of its own be replaced, so calls are renamed. Text in quotes is stepped over. */
const OWN_CALLS = /[rR]'[^']*'|[rR]"[^"]*"|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\/\/.*|\b(has|matches)(?=\s*\()/g;
const renamed = (expression: string) =>
  expression.replace(OWN_CALLS, (whole, name?: string) =>
    name ? (name === "has" ? "hasField" : "matchesRe2") : whole,
  );

const firstLineOf = (error: unknown) => messageOf(error).split("\n")[0]!.replace("matchesRe2", "matches");

function compile(expression: string): Selector | { problem: string } {
  if (expression.length > MOST_CHARACTERS) return { problem: `it has over ${MOST_CHARACTERS} characters` };
  try {
    const run = environment.parse(renamed(expression));
    if (costOf(run.ast) > MOST_COST) return { problem: "it could take too long; use fewer nested loops" };
    const { error } = run.check();
    if (error) throw error;
    return perObject((device: DeviceTraits) => {
      try {
        const result: unknown = run(variablesOf(device));
        return typeof result === "boolean" ? result : { error: "Its result is not true or false" };
      } catch (error) {
        return { error: firstLineOf(error) };
      }
    });
  } catch (error) {
    return { problem: firstLineOf(error) };
  }
}

export const compileSelector: CompileSelector = memoized(compile, new BoundedMap(MOST_KEPT));
