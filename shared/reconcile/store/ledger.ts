import { isDeepStrictEqual } from "node:util";
import { annotatedAttempt } from "../../model/claims.ts";
import { record, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { AKS_MACHINE } from "../../model/kinds/aks-machine.ts";
import { kindOf } from "../../model/kinds/kinds.ts";
import { emptyLedger, ledgerSchema, type Ledger } from "../../model/ledger/ledger.ts";
import { perObject } from "../../util/memo.ts";
import { Superseded, update, type Pass } from "../pass-state.ts";
import type { Blobs } from "../ports.ts";
import { versionsSeen } from "../read/followed-lists.ts";
import { isTooOldToAct } from "../read/overrun.ts";
import { defineDocument, droppedWords, readDocument, writeDocument } from "./documents.ts";
import { LEASE_KEPT_FOR_MS } from "./lease.ts";
import { packLedger, storedLedgerSchema } from "./packed-sections.ts";
import { clusterPath } from "./registry.ts";

const LEDGER = defineDocument({
  name: "ledger",
  version: 2,
  schema: storedLedgerSchema,
  entryDepth: 2,
  pack: packLedger,
});
const pathOf = (cluster: string) => clusterPath(cluster, "ledger.json");

const isAksMachine = (id: string | undefined) => id !== undefined && kindOf(id) === AKS_MACHINE;
const claimsAksMachine = perObject((claims: Facts["claims"]) =>
  [...claims.values()].some((claim) => isAksMachine(annotatedAttempt(claim)?.machineId)),
);

/**
 * Format 2 differs only in that it may concern AKS machines. A release that knows only format 1 would take their Nodes
 * for gone and delete their claims, so it must refuse such a cluster. Any other can be rolled back to it.
 */
function formatFor({ claims }: Facts, { launches, removals }: Ledger): typeof LEDGER {
  const isNeeded =
    claimsAksMachine(claims) ||
    Object.values(launches).some(({ current }) => isAksMachine(current?.attempt.machineId)) ||
    Object.values(removals).some(({ machineId, goneAtMs }) => !goneAtMs && isAksMachine(machineId));
  return isNeeded ? LEDGER : { ...LEDGER, version: 1 };
}

/** A pass that may have lost its lease asks before it acts. */
const TRUSTED_FOR_MS = LEASE_KEPT_FOR_MS;

export async function readLedger(blobs: Blobs, cluster: string, cache?: Map<string, unknown>) {
  const { value, etag, dropped = [] } = await readDocument(blobs, LEDGER, pathOf(cluster), cache);
  return { ledger: value ?? emptyLedger(), etag, dropped };
}

/** Why the ledger could not be read back with this record in it. Only the entry is checked, however large the ledger. */
export function problemWith(effect: Effect): string | undefined {
  if (effect.kind !== "record" || effect.value === undefined) return undefined;
  const { section, key, value } = effect;
  const [issue] = ledgerSchema.shape[section].safeParse({ [key]: value }).error?.issues ?? [];
  return issue && `The ledger refused ${section}/${issue.path.join(".")}: ${issue.message}`;
}

export function withRecords(ledger: Ledger, effects: Effect[]): Ledger {
  const changed: Partial<Record<keyof Ledger, Record<string, unknown>>> = {};
  for (const effect of effects) {
    if (effect.kind !== "record") continue;
    const { section, key } = effect;
    // Stored as JSON, so a field that is undefined and one that is missing are the same.
    const value: unknown = effect.value === undefined ? undefined : JSON.parse(JSON.stringify(effect.value));
    if (isDeepStrictEqual((changed[section] ?? ledger[section])[key], value)) continue;
    const entries = (changed[section] ??= { ...ledger[section] });
    if (value === undefined) delete entries[key];
    else entries[key] = value;
  }
  return Object.keys(changed).length > 0 ? ({ ...ledger, ...changed } as Ledger) : ledger;
}

/** Writes the records among the effects, on the condition that no other pass has written. Says if there were any. */
export async function commit(pass: Pass, effects: Effect[]): Promise<boolean> {
  const ledger = withRecords(pass.facts.ledger, effects);
  if (ledger === pass.facts.ledger) return false;
  await store(pass, ledger);
  return true;
}

async function store(pass: Pass, recorded: Ledger): Promise<void> {
  const { ports, cluster, stored } = pass;
  const ledger = { ...recorded, versions: versionsSeen(pass.facts, pass.kube) };
  const sentAtMs = ports.nowMs();
  // Until the answer comes, nobody knows what the ledger holds. If none does, this pass must not go on.
  pass.stored = undefined;
  const format = formatFor(pass.facts, ledger);
  const etag =
    stored && (await writeDocument(ports.blobs, format, pathOf(cluster.name), ledger, stored.etag, ports.cache));
  if (!etag) throw new Superseded();
  pass.stored = { etag, checkedAtMs: sentAtMs };
  update(pass, { ledger });
}

/** The ledger can do without any entry, as it can be lost whole. But an orphan that was on hold must stay so. */
async function storeWithoutDamage(pass: Pass): Promise<void> {
  const { dropped, facts } = pass;
  const holds = dropped.flatMap(({ keys: [section, id], entry }) =>
    section === "orphans" && id && (entry as { held?: unknown } | null)?.held !== false
      ? record("orphans", id, { id, sinceMs: facts.nowMs, running: true, held: true })
      : [],
  );
  await store(pass, withRecords(facts.ledger, holds));
  const message = `${droppedWords(dropped)} of the ledger. A copy is under corrupt/`;
  pass.notes.push({ action: "dropEntry", reason: "LedgerDamaged", message, atMs: facts.nowMs });
}

/** A ledger that is lost twice is absent both times, which would fence no pass. So each pass acts on one that exists. */
export async function establish(pass: Pass): Promise<void> {
  const { ports, cluster, facts, stored } = pass;
  if (pass.dropped.length > 0) return storeWithoutDamage(pass);
  if (stored?.etag !== "absent") return;
  const format = formatFor(facts, facts.ledger);
  const etag = await writeDocument(ports.blobs, format, pathOf(cluster.name), facts.ledger, "absent", ports.cache);
  if (!etag || ports.nowMs() >= stored.checkedAtMs + TRUSTED_FOR_MS) throw new Superseded();
  stored.etag = etag;
}

/** Stops a pass that has stalled while another went on, before it acts on what it read long ago. */
export async function fence(pass: Pass): Promise<void> {
  const { ports, cluster, stored } = pass;
  const nowMs = ports.nowMs();
  if (!stored || isTooOldToAct(pass)) throw new Superseded();
  if (nowMs < stored.checkedAtMs + TRUSTED_FOR_MS) return;
  const { etag } = await readLedger(ports.blobs, cluster.name, ports.cache);
  if (etag !== stored.etag) throw new Superseded();
  stored.checkedAtMs = nowMs;
}
