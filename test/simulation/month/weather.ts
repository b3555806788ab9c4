// What happens to the fleet as a whole: patching, commitments, preemptions, and the seeds' faults and mishaps.
import { HOUR } from "../../../sandbox/simulate/clock.ts";
import { FAULTS, TRAPS } from "../faults.ts";
import { HOME, SIZES, type Stage } from "../stage.ts";
import { USERS } from "../users.ts";
import { DAY } from "./churn.ts";
import type { Fleet } from "./fleet.ts";

const WEEK_HOURS = 7 * 24;
/** A restore brings back names that had gone, so that their age cannot be told. */
const LEFT_OUT = /restored/;
/** These empty the ledger or a cache, which would hide its growth. So they strike on two days in ten. */
const WIPES = /the ledger|every instance/;
const MISHAPS = /^(deletes a (claim|Node|bootstrap)|strips|leaves a VM|edits a pool's template)/;

function patch({ world }: Stage, week: number): void {
  world.azure.control({ kind: "image", name: "general", version: `1.${week + 1}.0` });
  world.azure.control({ kind: "aksNodeImage", version: `202604.${10 + week}.0` });
}

function renewCommitments({ world }: Stage, week: number): void {
  const expiresAtMs = world.nowMs + 6 * DAY;
  world.applyCommitments([
    { kind: "reservation", name: `week-${week}`, quantity: 2, size: SIZES[0], location: HOME.location, expiresAtMs },
    { kind: "savingsPlan", name: `plan-${week}`, quantity: 0.1, discount: 0.3, expiresAtMs },
  ]);
}

function pause(stage: Stage): void {
  const { world } = stage;
  world.setPaused(true);
  stage.pausedAtMs = world.nowMs;
  world.clock.after(5 * HOUR, () => {
    world.setPaused(false);
    stage.pausedAtMs = Infinity;
  });
}

function strike(stage: Stage, kind: string, table: typeof FAULTS, isAllowed: (name: string) => boolean): void {
  const name = stage.world.random.pick(Object.keys(table).filter(isAllowed))!;
  if (table[name][1](stage) !== false) stage.count(`${kind}: ${name}`);
}

function goWrong(stage: Stage, fleet: Fleet, mayWipe: boolean): void {
  const { random } = stage.world;
  strike(stage, "fault", FAULTS, (name) => !LEFT_OUT.test(name) && (mayWipe || !WIPES.test(name)));
  strike(random.pick(fleet.managed())!.stage, "user", USERS, (name) => MISHAPS.test(name));
  random.pick(mayWipe ? TRAPS : TRAPS.slice(1))!(stage);
}

export function weatherAnHour(stage: Stage, fleet: Fleet, hour: number): void {
  const { world } = stage;
  const [week, hourOfWeek] = [Math.floor(hour / WEEK_HOURS), hour % WEEK_HOURS];
  if (hourOfWeek === 0) renewCommitments(stage, week);
  if (hourOfWeek === 2) patch(stage, week);
  if (hourOfWeek === 48) pause(stage);
  if (hour % 12 === 1 && world.azure.machines().some(({ spot }) => spot))
    world.azure.control({ kind: "evictSpot", count: 1 });
  if (hour % 6 === 1) goWrong(stage, fleet, hour % 240 < 48);
}
