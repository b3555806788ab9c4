// What `joinery spend` says that the machines cost is what Azure bills for them, machine by machine.
import { HOUR } from "../../../sandbox/simulate/clock.ts";
import { conditionOf } from "../../../shared/api/core/conditions.ts";
import { nameIn } from "../../../shared/api/resource-id.ts";
import { readSpend } from "../../../shared/reconcile/operator/spend.ts";
import { readHeartbeat } from "../../../shared/reconcile/store/heartbeat.ts";
import { spendFolder } from "../../../shared/reconcile/store/spend.ts";
import { NOT_OURS } from "../../../shared/report/spend/lives.ts";
import type { Life, Lives } from "../../../shared/report/spend/stored.ts";
import { sumOf } from "../../../shared/util/figures.ts";
import { cached } from "../../../shared/util/memo.ts";
import { priceOf, Violation, type Stage } from "../stage.ts";
import { BilledTime } from "./billed-time.ts";
import { isOurs } from "./witness.ts";

const RULE = "spend is the bill";
const METER = `${spendFolder("main")}meter.json`;
/** Kubernetes cuts its times to the second. */
const ROUNDING = { ms: 1000, dollars: 1e-5 };

/** A name can be used again, and the meter then holds only its newest machine. */
const isAnother = (old: Life, life: Life): boolean =>
  (old.toMs !== undefined && (life.toMs === undefined || life.fromMs > old.toMs)) ||
  (old.createdAtMs !== undefined && life.createdAtMs !== old.createdAtMs);

/** The meter forgets a machine an hour after its end. Gives the way to get every life that it has held, by machine. */
function followMeter({ world }: Stage): () => Map<string, Life[]> {
  const history = new Map<string, Life[]>();
  let last: Lives = {};
  const look = () => {
    const text = world.blobs.read(METER)?.text;
    const lives: Lives = text ? JSON.parse(text).value.lives : {};
    for (const [key, life] of Object.entries(lives)) {
      const all = cached(history, key, () => []);
      const old = last[key] && all.pop();
      if (old && isAnother(old, life)) all.push({ toMs: Math.max(old.fromMs, life.fromMs), ...old });
      all.push(life);
    }
    last = lives;
    return history;
  };
  world.calls.observe(({ name, target }) => void (name === "blob.write" && target === METER && look()));
  return look;
}

/** Gives the check to make when the story is over. */
export function checkSpend(stage: Stage): () => Promise<void> {
  const { world, cluster } = stage;
  const meteredLives = followMeter(stage);
  const silences = new Map<string, number>();
  cluster.api.watch("Node", (node) => {
    if (node && conditionOf(node, "Ready")?.status === "Unknown")
      cached(silences, node.metadata.name, () => world.nowMs);
  });

  return async () => {
    const ports = { blobs: world.blobs.asOperator(), cache: new Map(), nowMs: () => world.nowMs };
    const { startedAtMs, durationMs } = await readHeartbeat(ports.blobs, "main");
    const untilMs = startedAtMs + durationMs;
    const [lives, billed] = [meteredLives(), new BilledTime(stage, silences)];
    const machines = Map.groupBy(world.azure.machinesEverMade().filter(isOurs), ({ id }) => id.toLowerCase());

    // The meter starts on the hour of its first write, or of the launches that the ledger then holds.
    const sinceMs = stage.amnesiaAtMs > 0 ? JSON.parse(world.blobs.read(METER)!.text).value.sinceMs : 0;
    let bill = 0;
    for (const id of new Set([...machines.keys(), ...lives.keys()])) {
      const [real, own] = [machines.get(id) ?? [], lives.get(id)?.filter(({ pool }) => !pool.endsWith(NOT_OURS)) ?? []];
      const lengthOf = ({ fromMs, toMs = untilMs }: Life) => toMs - fromMs;
      const ranges = real.map((machine) => billed.of(machine, sinceMs, untilMs));
      const [meteredMs, leastMs, mostMs] = [
        sumOf(own, lengthOf),
        sumOf(ranges, ([ms]) => ms),
        sumOf(ranges, ([, ms]) => ms),
      ];
      if (meteredMs < leastMs - ROUNDING.ms || meteredMs > mostMs + ROUNDING.ms) {
        throw new Violation(RULE, `${nameIn(id)} is metered for ${meteredMs} ms, and ran for ${leastMs} to ${mostMs}`);
      }
      if (real.length > 0) stage.count(`spend: ${leastMs === mostMs ? "exact" : "within what faults left unknown"}`);
      const machineOf = ({ fromMs }: Life) =>
        real.toSorted((a, b) => Math.abs(a.createdAtMs - fromMs) - Math.abs(b.createdAtMs - fromMs))[0];
      if (real.length > 0) bill += sumOf(own, (life) => (priceOf(machineOf(life)) * lengthOf(life)) / HOUR);
    }

    const { rows } = await readSpend(ports, { by: "pool", since: { agoMs: 48 * HOUR } });
    const spent = sumOf(rows, ({ name, dollars, idle }) => (name.endsWith(NOT_OURS) ? 0 : dollars + idle));
    if (Math.abs(spent - bill) > ROUNDING.dollars)
      throw new Violation(RULE, `Spend is $${spent.toFixed(5)}, and its machines' time costs $${bill.toFixed(5)}`);
  };
}
