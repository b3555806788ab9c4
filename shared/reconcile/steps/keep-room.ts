import type { Pod } from "../../api/core/kubernetes.ts";
import { roomFingerprint } from "../../lifecycle/room/fingerprint.ts";
import { placeRoom, turnsOf } from "../../lifecycle/room/place-room.ts";
import { shortRequests } from "../../lifecycle/room/standing.ts";
import { decideYields } from "../../lifecycle/room/yielding.ts";
import { forgetWhere } from "../../model/effects.ts";
import { inTurn, refusedRequests, type RoomSource } from "../../model/room/room.ts";
import { MINUTE } from "../../util/time.ts";
import { apply } from "../apply/apply.ts";
import { update, type Pass } from "../pass-state.ts";
import { readQuota } from "../read/quota.ts";
import { readRoomSources } from "../read/room-sources.ts";
import { launchUncontested } from "./rivals.ts";

/** How many waiting requests are planned anew at every change. */
const FRONT_OF_QUEUE = 10;

/** Keeps room for pods that do not exist yet. It follows the launches for real pods, so it never delays or outbids them. */
export async function keepRoom(pass: Pass): Promise<void> {
  const unread = await readRoomSources(pass, true);
  const { ledger, roomSources } = pass.facts;
  await apply(pass, [
    forgetWhere(ledger, "room", (_, key) => !roomSources?.has(key) && !unread.has(key)),
    roomSources ? [] : forgetWhere(ledger, "yields"),
  ]);
  if (!roomSources) return;

  const stranded = pass.plan?.unschedulable.map(({ pod }) => pod) ?? [];
  const key = `room:${pass.cluster.name}`;
  if (pass.ports.cache.get(key) !== roomFingerprint(pass.facts, stranded)) {
    const hasBought = await placeAll(pass, stranded);
    // A claim may not have been made, or its launch may choose another size.
    if (hasBought) await launchUncontested(pass);
    else pass.ports.cache.set(key, roomFingerprint(pass.facts, stranded));
  }
  await apply(
    pass,
    [...roomSources.values()].map((source) => source.report(pass.facts)),
  );
}

async function placeAll(pass: Pass, stranded: Pod[]): Promise<boolean> {
  const hasRequest = [...pass.facts.roomSources!.values()].some(({ request }) => request?.buys);
  const quota = hasRequest ? readQuota(pass, quotaKeptMs(pass)) : stranded.length > 0 && readQuota(pass);
  const [workloads] = await Promise.all([pass.workloads(), quota]);
  await apply(pass, [decideYields(pass.facts, workloads, stranded)]);
  const earlier: RoomSource[] = [];
  let hasBought = false;
  const resting = restingRequests(pass);
  for (const sources of turnsOf(pass.facts).filter(([source]) => !resting.has(source!))) {
    const planId = pass.ports.randomText(8);
    let placed = placeRoom(update(pass), workloads, sources, earlier, planId);
    if (placed.buys) {
      await readQuota(pass);
      placed = placeRoom(pass.facts, workloads, sources, earlier, planId);
    }
    await apply(pass, placed.decisions);
    hasBought ||= placed.buys;
    earlier.push(...sources);
  }
  return hasBought;
}

/** An old reading could have a request give back all its nodes, or wait for quota that a machine has freed since. */
function quotaKeptMs({ facts }: Pass): number {
  if (shortRequests(facts).length > 0) return 0;
  return facts.nowMs - Math.max(0, ...Object.values(facts.ledger.removals).map(({ goneAtMs = 0 }) => goneAtMs));
}

/** Each costs a plan, so those far back in a long queue get one only once a minute. */
function restingRequests({ facts, ports, cluster }: Pass): Set<RoomSource> {
  const [key, minute] = [`queue:${cluster.name}`, Math.floor(facts.nowMs / MINUTE)];
  const isDue = ports.cache.get(key) !== minute;
  ports.cache.set(key, minute);
  const behind = isDue ? [] : refusedRequests(facts).sort(inTurn).slice(FRONT_OF_QUEUE);
  return new Set(
    behind.filter(({ key, edition }) => facts.ledger.room[key]!.edition === edition && !facts.ledger.room[key]!.queued),
  );
}
