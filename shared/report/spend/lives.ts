// When each machine began and ended, and its price, from all that a pass has learnt of it.
import { isDeepStrictEqual } from "node:util";
import type { Node } from "../../api/core/kubernetes.ts";
import { LABEL } from "../../api/names.ts";
import { looksOurs } from "../../lifecycle/restore-attempt.ts";
import { isRegistered, openLaunchOf, poolNameOf } from "../../model/claims.ts";
import type { Facts } from "../../model/facts.ts";
import { machineBehind, mayReach } from "../../model/kinds/kinds.ts";
import { keyOf, type Attempt } from "../../model/ledger/ledger.ts";
import { TAG, tagNamed } from "../../model/machines/machines.ts";
import { ownedBy } from "../../model/machines/ownership.ts";
import { sizeIn } from "../../model/machines/sizes.ts";
import { perObject } from "../../util/memo.ts";
import { createdAtMs, HOUR } from "../../util/time.ts";
import { anyNodeCapacityType, isLinux } from "../status/node-rows.ts";
import { withEnd } from "./ends.ts";
import { claimed, type Claimed, type Evidence } from "./evidence.ts";
import { priced } from "./priced.ts";
import type { Life, Lives, Meter } from "./stored.ts";

const NO_POOL = "(no pool)";
/** Ends the name of a pool whose machines someone else made. */
export const NOT_OURS = "(not Joinery's)";
const ENDED_KEPT_MS = HOUR;

/** A restore can bring back the claim and the Node of a machine which was paid for and forgotten long ago. */
const isNews = (meter: Meter, { recordedAtMs }: Attempt): boolean =>
  meter.atMs === meter.sinceMs || recordedAtMs > meter.atMs - ENDED_KEPT_MS / 2;

/** Where Azure's answer was lost, a Node shows it too. */
const acceptedAttempts = (meter: Meter, { ledger, nodesByMachine }: Facts): Attempt[] =>
  Object.values(ledger.launches).flatMap(({ current }) => {
    if (!current) return [];
    const { attempt, state } = current;
    return state !== "recorded" || (nodesByMachine.has(keyOf(attempt.machineId)) && isNews(meter, attempt))
      ? attempt
      : [];
  });

/** A claim alone does not show that its machine exists, since it may be a restored copy. */
const isBelieved = (meter: Meter, { claim, attempt }: Claimed): boolean =>
  isRegistered(claim) && isNews(meter, attempt);

/** The machines that only a direct read can account for, and that nothing else is going to read. */
export function unaccountedFor(meter: Meter, { facts, sightings }: Pick<Evidence, "facts" | "sightings">): string[] {
  const { removals, orphans } = facts.ledger;
  const lost = Object.entries(meter.lives).flatMap(([key, { toMs, isOthers }]) => {
    const isGoing = key in removals && removals[key]!.goneAtMs === undefined;
    const isFollowed = claimed(facts).has(key) || isGoing || key in orphans || facts.nodesByMachine.has(key);
    return toMs === undefined && !isOthers && !isFollowed ? key : [];
  });
  const unknown = [...claimed(facts)].flatMap(([key, each]) =>
    key in meter.lives || openLaunchOf(facts, each.claim) || isBelieved(meter, each) ? [] : key,
  );
  return [...lost, ...unknown].filter((key) => !sightings.has(key) && mayReach(facts.cluster, key));
}

type Offer = Pick<Life, "size" | "location" | "capacityType">;

const newLife = (fromMs: number, { size, location, capacityType }: Offer, pool = NO_POOL, list = 0): Life => ({
  fromMs,
  pool,
  size,
  location,
  capacityType,
  list,
  net: list,
});

const startingAt = ({ sinceMs }: Meter, { isStartUnknown, ...life }: Life, atMs: number): Life => ({
  ...life,
  fromMs: Math.min(Math.max(atMs, sinceMs), life.toMs ?? Infinity),
});

/** The lives as they are being brought up to date. */
interface Book {
  meter: Meter;
  lives: Map<string, Life>;
  begin: (key: string, life: Life) => void;
}

function beginLaunched({ meter, lives, begin }: Book, { facts, opened, creates }: Evidence): void {
  const believed = [...new Map([...claimed(opened), ...claimed(facts)]).values()].flatMap((each) =>
    isBelieved(meter, each) ? each.attempt : [],
  );
  for (const attempt of [...acceptedAttempts(meter, opened), ...acceptedAttempts(meter, facts), ...believed]) {
    const key = keyOf(attempt.machineId);
    const life = lives.get(key);
    const isKnown = life && attempt.recordedAtMs <= (life.toMs ?? Infinity);
    if (isKnown && !life.isStartUnknown) continue;
    // An instance's clock may be slow, and no machine is older than its claim.
    const claim = facts.claims.get(attempt.claim);
    const sentAtMs = creates.get(key)?.sentAtMs ?? attempt.recordedAtMs;
    const fromMs = Math.max(sentAtMs, claim && !isRegistered(claim) ? createdAtMs(claim, 0) : 0);
    if (isKnown) lives.set(key, startingAt(meter, life, Math.min(fromMs, life.fromMs)));
    else begin(key, newLife(fromMs, attempt, claim && poolNameOf(claim), attempt.pricePerHour));
  }
}

/** A pass that has stalled may get its machine after another has given the attempt up. */
function beginUnwanted({ lives, begin }: Book, { creates }: Evidence): void {
  for (const [key, { spec, sentAtMs, acceptedAtMs }] of creates) {
    const life = lives.get(key);
    if (life && sentAtMs <= (life.toMs ?? Infinity)) continue;
    const { size, capacityType, tags } = spec;
    begin(key, newLife(acceptedAtMs, { ...spec, size: size.name }, tags[TAG.nodePool], size.prices[capacityType]));
  }
}

/** A listing may still show an earlier machine of that name, so its word is not the last. */
function correctStarts({ meter, lives }: Book, { starts }: Evidence): void {
  for (const [key, atMs] of starts) {
    const life = lives.get(key);
    if (life && !life.isOthers && !life.createdAtMs && atMs <= (life.toMs ?? Infinity))
      lives.set(key, startingAt(meter, life, atMs));
  }
}

/** The price of another such machine, for a size that the catalog lacks. */
const priceOfLike = (lives: Book["lives"], { size, location, capacityType }: Offer): number | undefined =>
  [...lives.values()].findLast(
    (life) => life.size === size && life.location === location && life.capacityType === capacityType,
  )?.list;

/** A direct read also corrects what a launch had recorded. */
function beginFound({ meter, lives, begin }: Book, { facts, sightings }: Evidence): void {
  for (const [key, { found }] of sightings) {
    if (!found || !ownedBy(facts, found.tags)) continue;
    const { createdAtMs: madeAtMs, size, location, capacityType } = found;
    const life = lives.get(key);
    const isAnother = life && madeAtMs && madeAtMs > (life.createdAtMs ?? life.toMs ?? Infinity);
    if (!life || isAnother) {
      const [node] = facts.nodesByMachine.get(key) ?? [];
      const seenAtMs = madeAtMs ?? (node ? createdAtMs(node, facts.nowMs) : facts.nowMs);
      const seen = newLife(seenAtMs, found, tagNamed(found.tags, TAG.nodePool), priceOfLike(lives, found));
      begin(key, { ...seen, isStartUnknown: true });
    }
    const known = lives.get(key)!;
    if (!madeAtMs || known.createdAtMs) continue;
    lives.set(key, { ...startingAt(meter, known, madeAtMs), size, location, capacityType, createdAtMs: madeAtMs });
  }
}

function beginOthers({ meter, lives, begin }: Book, facts: Facts, nodes: Map<string, Node>): void {
  for (const [key, node] of nodes) {
    const life = lives.get(key);
    if (life && !(life.isOthers && life.toMs !== undefined)) continue;
    const { labels = {} } = node.metadata;
    const offer = {
      size: labels[LABEL.instanceType] ?? "",
      location: (labels[LABEL.region] ?? facts.cluster.defaults.location).toLowerCase(),
      capacityType: anyNodeCapacityType(labels),
    };
    const fromMs = Math.max(createdAtMs(node, facts.nowMs), meter.atMs);
    const pool = `${labels[LABEL.nodePool] ?? labels[LABEL.agentPool] ?? ""} ${NOT_OURS}`.trim();
    // The catalog has Linux prices only.
    if (isLinux(node) && sizeIn(facts, offer.location, offer.size))
      begin(key, { ...newLife(fromMs, offer, pool), isOthers: true });
  }
}

/** A life that is `replaced` has given its name to a new machine. */
export function livesAfter(meter: Meter, evidence: Evidence): { lives: Lives; replaced: Map<string, Life> } {
  const { facts } = evidence;
  const lives = new Map(Object.entries(meter.lives));
  const replaced = new Map<string, Life>();
  const begin = (key: string, life: Life) => {
    const old = meter.lives[key];
    if (old) replaced.set(key, { ...old, toMs: old.toMs ?? Math.max(old.fromMs, life.fromMs) });
    lives.set(key, { ...life, fromMs: Math.max(life.fromMs, meter.sinceMs) });
  };

  const book = { meter, lives, begin };
  beginLaunched(book, evidence);
  beginUnwanted(book, evidence);
  beginFound(book, evidence);
  correctStarts(book, evidence);
  const nodes = nodesByKey(facts, lives);
  beginOthers(book, facts, nodes);

  const next: Lives = {};
  for (const [key, life] of lives) {
    const isOpen = life.toMs === undefined || life.list === 0;
    const current = isOpen ? priced(facts, key, life, claimed(facts).get(key)?.claim, nodes.get(key)) : life;
    const updated = withEnd(meter, evidence, key, current, nodes.get(key));
    const old = meter.lives[key];
    next[key] = old && isDeepStrictEqual(old, updated) ? old : updated;
  }
  return { lives: next, replaced };
}

/** Only once they are stored as ended, and the ledger has let go of them too. */
export const withoutOldLives = (lives: Lives, meter: Meter, { ledger }: Facts): Lives =>
  Object.fromEntries(
    Object.entries(lives).filter(
      ([key, life]) =>
        life !== meter.lives[key] || (life.toMs ?? Infinity) > meter.atMs - ENDED_KEPT_MS || key in ledger.removals,
    ),
  );

const machineKeys = perObject((cluster: Facts["cluster"]) =>
  perObject((node: Node) => {
    const id = machineBehind(node, cluster);
    return id && keyOf(id);
  }),
);

/** A second Node of one machine is AKS's surge during an upgrade, which bills too. */
function nodesByKey(facts: Facts, lives: Map<string, Life>): Map<string, Node> {
  const nodes = new Map<string, Node>();
  for (const node of facts.nodes.values()) {
    const [key, own] = [machineKeys(facts.cluster)(node), `node/${node.metadata.name}`];
    const life = key ? lives.get(key) : undefined;
    const holder = life?.node?.name ?? node.metadata.name;
    const isSecond = !!key && (nodes.has(key) || (holder !== node.metadata.name && facts.nodes.has(holder)));
    // Ours are counted by what Azure says, since a Node can outlive its machine.
    if (
      key &&
      (life ? life.toMs !== undefined && !life.isOthers : claimed(facts).has(key) || looksOurs(facts, node, key))
    )
      continue;
    nodes.set(key && !isSecond ? key : own, node);
  }
  return nodes;
}
