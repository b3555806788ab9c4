import type { ResourceList } from "./kubernetes.ts";

/** `cpu` in millicores, everything else in whole units or bytes. */
export type Resources = Record<string, number>;

const QUANTITY = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d+))?$/;
const POWERS_OF_TEN: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
const BINARY = "KMGTPE";

/** Kubernetes caps amounts here too. Sums of them stay finite, and so can be stored. */
export const LARGEST_AMOUNT = 2 ** 63;

export const isQuantity = (text: string | number): boolean => QUANTITY.test(String(text));

/** Rounds away from zero, as Kubernetes does. Throws on text that the API server would have refused. */
export function parseQuantity(resource: string, text: string | number): number {
  const match = QUANTITY.exec(String(text));
  if (!match) throw new Error(`${resource}: ${JSON.stringify(text)} is not a quantity such as 500m, 2 or 4Gi`);
  const [, sign, whole = "", fraction = "", binary, decimal, exponent] = match;
  const power =
    (POWERS_OF_TEN[decimal ?? ""] ?? Number(exponent ?? 0)) - fraction.length + (resource === "cpu" ? 3 : 0);
  const factor = binary ? 1024 ** (BINARY.indexOf(binary) + 1) : 1;
  const size = Math.min(scale(whole + fraction, factor, power), LARGEST_AMOUNT);
  return sign === "-" && size > 0 ? -size : size;
}

// Floating point would round 1.1 CPUs up to 1101m, so anything inexact goes through BigInt.
function scale(digits: string, factor: number, power: number): number {
  const quick = Number(digits) * factor * 10 ** power;
  if (power >= 0 && Number.isSafeInteger(quick)) return quick;
  const value = BigInt(digits) * BigInt(factor);
  // An exponent may have any size, but beyond this the result is capped or rounds up to 1.
  const tens = 10n ** BigInt(Math.min(Math.abs(power), digits.length + 20));
  return Number(power >= 0 ? value * tens : (value + tens - 1n) / tens);
}

export function parseResources(list: ResourceList | undefined): Resources {
  const resources: Resources = {};
  for (const name in list) resources[name] = parseQuantity(name, list[name] ?? 0);
  return resources;
}

export function formatQuantity(resource: string, amount: number): string {
  const whole = Math.ceil(amount);
  if (resource === "cpu") return whole % 1000 === 0 ? String(whole / 1000) : `${whole}m`;
  if (whole === 0 || !/memory|storage|hugepages|fs\.available/.test(resource)) return String(whole);
  const step = [...BINARY].findLastIndex((_, index) => whole % 1024 ** (index + 1) === 0);
  return step < 0 ? String(whole) : `${whole / 1024 ** (step + 1)}${BINARY[step]}i`;
}

export function formatResources(resources: Resources): Record<string, string> {
  return Object.fromEntries(Object.entries(resources).map(([name, amount]) => [name, formatQuantity(name, amount)]));
}

export function addResources(a: Resources, b: Resources): Resources {
  const sum = { ...a };
  for (const name in b) sum[name] = (sum[name] ?? 0) + (b[name] ?? 0);
  return sum;
}
