// Weeks of churn on a fleet. Nothing that is stored may grow without bound, and nothing may leak.
import { HOUR, MINUTE } from "../../sandbox/simulate/clock.ts";
import { TAG } from "../../shared/model/machines/machines.ts";
import { takeCensus, type Item } from "./month/census.ts";
import { DAY } from "./month/churn.ts";
import { Fleet } from "./month/fleet.ts";
import { watchForLeaks } from "./month/leaks.ts";
import { bytesOf, Retention, STATE_OF_REMOVED_MS } from "./month/retention.ts";
import { weatherAnHour } from "./month/weather.ts";
import { Stage } from "./stage.ts";

const GUEST_EVERY_HOURS = 5 * 24;
const CENSUS_EVERY_HOURS = 3;
/** For the last nodes to go, and then for the ledger to forget them. */
const WIND_DOWN_HOURS = 4;

function lineOf(title: string, items: Item[]): string {
  const kinds = Map.groupBy(items, ({ kind }) => kind.replace(/^(ledger|cache)\/.*/, "$1"));
  const cells = [...kinds].map(([kind, own]) => `${kind} ${own.length}/${(bytesOf(own) / 1024).toFixed(1)}`);
  return `${title} (count/KiB): ${cells.sort().join(", ")}`;
}

function countHistory(stage: Stage): void {
  const { host } = stage.world;
  for (const { message, fields = {} } of host.logs) {
    if (fields.action) stage.count(`path: ${fields.action} (${fields.reason})`);
    else if (/^Pass (finished|failed)/.test(message)) stage.count("total: passes");
  }
}

/** The operator confirms orphans when asked to, and does nothing else. */
function answerWarnings({ world }: Stage, fleet: Fleet): void {
  for (const { cluster } of fleet.managed().map(({ stage }) => stage))
    if (cluster.events("CollectionHeld").length > 0)
      world.configure({ orphansConfirmedAt: new Date(world.nowMs).toISOString() }, cluster);
}

/** A month is long, so it goes on after a violation. Each subject is told of once. */
type Complain = (rule: string, subject: string, message: string) => void;

async function play(stage: Stage, hours: number, complain: Complain): Promise<void> {
  const { world } = stage;
  const fleet = new Fleet(stage, Math.min(GUEST_EVERY_HOURS, Math.ceil(hours / 2)));
  const retention = new Retention(stage, fleet, (kind, message) => complain("nothing grows", kind, message));
  const leaks = watchForLeaks(stage, fleet);
  const leftOver = (what: string) => complain("nothing left over", what.split(" ")[0], what);
  let hour = 0;

  async function passAnHour(): Promise<void> {
    retention.watchNewClusters();
    await world.runFor(HOUR);
    for (const undo of stage.atCalm.splice(0)) undo();
    leaks().forEach(leftOver);
    answerWarnings(stage, fleet);
    countHistory(stage);
    world.forgetHistory();
    if (++hour % CENSUS_EVERY_HOURS !== 0 && hour <= hours) return;
    const items = takeCensus(world);
    if (hour % 24 === 0 && hour <= hours) console.log(lineOf(`Day ${hour / 24}`, items));
    retention.check(items);
  }

  // Off the minute, so that a census does not always meet the timer's pass.
  await world.runFor(MINUTE / 2);
  while (hour < hours) {
    fleet.liveAnHour(hour);
    weatherAnHour(stage, fleet, hour);
    await passAnHour();
  }
  retention.checkGrowth();

  for (const member of fleet.members) fleet.giveNotice(member);
  while (hour < hours + WIND_DOWN_HOURS) await passAnHour();
  for (const { kind, id, tags } of world.azure.resources())
    if (tags[TAG.installation]) leftOver(`${kind} ${id}, which has outlived its pool`);

  for (const member of fleet.members) fleet.remove(member);
  world.host.switches.relay = false;
  await world.runFor(STATE_OF_REMOVED_MS + DAY);
  for (const { stage } of fleet.members) leftOver(`cluster ${stage.cluster.name}, which could not be removed`);
  // An instance that is never called again is ended by its host.
  world.host.restart();
  const items = takeCensus(world);
  console.log(lineOf("After the last cluster has gone", items));
  retention.check(items);
}

/** Lets through only every nth tick, for a busy machine. The relay and events still start passes. */
function thinTicks({ world }: Stage, every: number): void {
  const { host, clock } = world;
  const beforeTick = () => {
    host.switches.timer = Math.ceil(clock.nowMs / MINUTE) % every === 0;
    clock.after(MINUTE, beforeTick);
  };
  clock.after(MINUTE - 1, beforeTick);
}

export async function playMonth({ days, seed, every }: { days: number; seed: number; every: number }) {
  const stage = new Stage(seed, { aksID: undefined });
  if (every > 1) thinTicks(stage, every);
  const violations = new Map<string, { rule: string; message: string }>();
  await play(stage, Math.round(days * 24), (rule, subject, message) => {
    if (violations.has(subject)) return;
    violations.set(subject, { rule, message });
    console.log(`Hour ${Math.floor((stage.world.nowMs - stage.world.startMs) / HOUR)} breaks "${rule}": ${message}`);
  });
  for (const { kind, createdBy } of stage.world.azure.machinesEverMade())
    if (createdBy === "app")
      stage.count(`total: ${{ vm: "VMs", agentPool: "agent pools", aksMachine: "AKS machines" }[kind]} made`);
  return { violation: [...violations.values()][0], counts: stage.counts };
}
