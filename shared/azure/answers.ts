// How to read ARM's answers: what is found, absent or unknown, and what was accepted, refused or throttled.
import type { Read, Unknown } from "../api/read.ts";
import { regionName } from "../api/resource-id.ts";
import type { AzureError, Machine, WriteResult } from "../model/machines/machines.ts";
import type { ArmAnswer, ArmCall } from "./arm.ts";

/** An answer, or our own decision not to ask yet, which looks like Azure's 429. */
export interface Outcome extends ArmAnswer {
  retryAtMs?: number;
  /** It waits for its turn in one of AKS's buckets. */
  isQueued?: boolean;
}

export type Ask = (call: ArmCall) => Promise<Outcome>;

export interface WireError {
  target?: string;
  code?: string;
  message?: string;
  details?: WireError[] | null;
}

const flatten = (error: WireError | null | undefined): WireError[] =>
  error ? [error, ...(Array.isArray(error.details) ? error.details.flatMap(flatten) : [])] : [];

export function azureErrorFrom(wire: WireError | undefined, status?: number): AzureError {
  const all = flatten(wire);
  const codes = all.map(({ code }) => code).filter((code) => typeof code === "string" && code !== "Unspecified");
  const messages = new Set(all.map(({ message }) => message).filter((text) => typeof text === "string" && text));
  return {
    code: codes.findLast(Boolean) ?? (status ? `HTTP${status}` : "Unknown"),
    message: [...messages].join(" ") || "Azure gave no reason.",
    ...(status && { status }),
  };
}

/** AKS leaves out the `error` wrapper. */
export function wireErrorOf({ body }: ArmAnswer): WireError | undefined {
  return typeof body === "object" && body !== null ? ((body as { error?: WireError }).error ?? body) : undefined;
}

export const errorOf = (answer: ArmAnswer) => azureErrorFrom(wireErrorOf(answer), answer.status);

const hasCode = (answer: ArmAnswer, codes: RegExp) =>
  flatten(wireErrorOf(answer)).some(({ code }) => codes.test(code ?? ""));

export const succeeded = ({ status }: ArmAnswer) => status >= 200 && status < 300;

/** A 404 for a subscription that we can no longer see, or from a proxy, says nothing about the resource. */
export const saysAbsent = (answer: ArmAnswer) =>
  answer.status === 404 &&
  /^(Resource|ResourceGroup|ParentResource|AgentPool)?NotFound$/.test(wireErrorOf(answer)?.code ?? "");

/** Compute uses `OperationNotAllowed` for both throttling and quota, so the code alone cannot tell. */
export const isThrottle = (answer: ArmAnswer) => answer.status === 429 || hasCode(answer, /^TooManyRequests$/);

/** Another operation holds this one resource, or its AKS cluster. */
export function isBusy(answer: ArmAnswer): boolean {
  if (![400, 409, 429].includes(answer.status)) return false;
  if (hasCode(answer, /AnotherOperation|^EtagMismatch$|^AKSOperationPreempted/)) return true;
  return hasCode(answer, /^(OperationNotAllowed|Conflict)$/) && /\bin[ -]progress\b/i.test(errorOf(answer).message);
}

export function unknownFrom(outcome: Outcome): Unknown {
  const { code, message } = errorOf(outcome);
  const reason = outcome.status === 0 ? `No answer from Azure: ${message}` : `${code}: ${message}`;
  return { state: "unknown", reason, ...(outcome.retryAtMs !== undefined && { retryAtMs: outcome.retryAtMs }) };
}

export const unreadable = (what: string): Unknown => ({
  state: "unknown",
  reason: `Azure's answer for ${what} was incomplete.`,
});

/** For what must exist, such as a region's sizes or a machine's cluster: a 404 is then no more than a failure. */
export const required = <T>(read: Read<T>, what: string): Exclude<Read<T>, { state: "absent" }> =>
  read.state === "absent" ? { state: "unknown", reason: `Azure could not find ${what}.` } : read;

export function writeResultFrom(outcome: Outcome): WriteResult {
  const { status, retryAtMs, isQueued } = outcome;
  if (succeeded(outcome)) return { state: "accepted" };
  if (retryAtMs !== undefined && (isThrottle(outcome) || isBusy(outcome))) {
    return { state: "throttled", reason: unknownFrom(outcome).reason, retryAtMs, ...(isQueued && { isQueued }) };
  }
  // A 401 is about our token, and says nothing about the request.
  const isRefusal = status >= 400 && status < 500 && ![401, 408, 499].includes(status);
  return isRefusal ? { state: "refused", error: errorOf(outcome) } : unknownFrom(outcome);
}

/** For what has no ID, such as a public image. */
export async function readBody<T>(ask: Ask, call: ArmCall): Promise<Read<T>> {
  const outcome = await ask(call);
  if (saysAbsent(outcome)) return { state: "absent" };
  return outcome.status === 200 ? { state: "found", value: outcome.body as T } : unknownFrom(outcome);
}

export async function readResource<T>(ask: Ask, call: ArmCall): Promise<Read<T>> {
  const read = await readBody<T & { id?: unknown }>(ask, call);
  return read.state === "found" && typeof read.value?.id !== "string" ? unreadable(call.path) : read;
}

/** Far beyond any real list: it only ends a chain of links that loops. */
export const MOST_PAGES = 2000;

interface Page {
  value?: unknown;
  nextLink?: string | null;
  /** The price list's names for the same two. */
  Items?: unknown;
  NextPageLink?: string | null;
}

export async function readPage<T>(ask: Ask, call: ArmCall): Promise<Read<{ rows: T[]; link?: string }>> {
  const outcome = await ask(call);
  if (!call.link && saysAbsent(outcome)) return { state: "absent" };
  if (outcome.status !== 200) return unknownFrom(outcome);
  const page = (outcome.body ?? {}) as Page;
  const rows = page.value ?? page.Items;
  const link = (page.nextLink ?? page.NextPageLink) || undefined;
  if (!Array.isArray(rows) || (link && !URL.canParse(link))) return unreadable(call.path);
  return { state: "found", value: { rows: rows as T[], link } };
}

/** All of a list or none of it. */
export async function readList<T>(ask: Ask, call: ArmCall): Promise<Read<T[]>> {
  const pages: T[][] = [];
  let link: string | undefined;
  while (pages.length < MOST_PAGES) {
    const page = await readPage<T>(ask, { ...call, link });
    if (page.state !== "found") return page;
    pages.push(page.value.rows);
    link = page.value.link;
    if (!link) return { state: "found", value: pages.flat() };
  }
  return unreadable(call.path);
}

export const mapRead = <T, U>(read: Read<T>, change: (value: T) => U): Read<U> =>
  read.state === "found" ? { state: "found", value: change(read.value) } : read;

/** What a provisioning state says of any kind of machine, unless its last operation succeeded. */
export function unsettledState(provisioningState: string | undefined): Machine["state"] | undefined {
  const state = provisioningState?.toLowerCase();
  if (state === "creating" || state === "deleting") return state;
  return state === "failed" || state === "canceled" ? "failed" : undefined;
}

export async function readLocation(ask: Ask, call: ArmCall): Promise<Read<string>> {
  return mapRead(await readResource<{ location: string }>(ask, call), ({ location }) => regionName(location));
}
