import { deployment, onDemandPool } from "../../../sandbox/simulate/builders.ts";
import { HOUR } from "../../../sandbox/simulate/clock.ts";
import { simulate } from "../../../sandbox/simulate/world.ts";
import { result } from "../sandbox.ts";

const HOURS = 730;
const INSTANCE_GB = 2;
/** Dollars, as docs/cost.md gives them. */
export const PRICE = {
  gbSecond: 0.000026,
  run: 0.4e-6,
  blobWrite: 0.055e-4,
  blobOther: 0.0044e-4,
  queueCall: 0.004e-4,
  logGb: 2.76,
};
const GRANT = { gbSeconds: 100_000, runs: 250_000 };
/** The host's own calls in an hour: it polls the queue every 2 s, and renews two leases, every 12 s and 30 s. */
const HOST = { queuePolls: 1800, leaseRenewals: 420 };
/** Application Insights bills each line's envelope too. */
const LOG_LINE_BYTES = 1000;

/** Calls are counted over a simulated day. Durations come from the real control plane. */
export async function monthlyCost({ durationMs, firstMs }) {
  const disruption = { consolidateAfter: "0s" };
  const world = simulate({ nodePools: [onDemandPool({ disruption })], objects: [deployment("web", 20)] });
  await world.runUntilQuiet();
  const startMs = world.nowMs;
  await world.runFor(24 * HOUR);

  const monthly = (items) => (items.length / 24) * HOURS;
  const calls = (pattern) => monthly(world.calls.made(({ atMs, name }) => atMs >= startMs && pattern.test(name)));
  const invocations = world.host.invocations.filter(({ startedAtMs }) => startedAtMs >= startMs);
  const [runs, ticks] = [monthly(invocations), monthly(invocations.filter(({ trigger }) => trigger === "tick"))];
  const lines = monthly(world.host.logs.filter(({ atMs }) => atMs >= startMs)) + 2 * runs;

  const compute = (passMs) => {
    const seconds = ticks + (runs - ticks) * Math.max(1, Math.ceil(passMs / 100) / 10);
    return (
      Math.max(0, seconds * INSTANCE_GB - GRANT.gbSeconds) * PRICE.gbSecond + Math.max(0, runs - GRANT.runs) * PRICE.run
    );
  };
  const storage =
    calls(/^blob\.(write|list)/) * PRICE.blobWrite +
    (calls(/^blob\.(read|lease|release)/) + HOST.leaseRenewals * HOURS) * PRICE.blobOther +
    (3 * calls(/^queue\./) + HOST.queuePolls * HOURS) * PRICE.queueCall;
  const telemetry = ((lines * LOG_LINE_BYTES) / 1e9) * PRICE.logGb;

  for (const [instances, passMs] of [
    ["warm", durationMs],
    ["always new", firstMs],
  ]) {
    const total = compute(passMs) + storage + telemetry;
    const parts = `compute $${compute(passMs).toFixed(2)}, storage $${storage.toFixed(2)}, telemetry $${telemetry.toFixed(2)}`;
    result(`An idle month, instances ${instances}`, `$${total.toFixed(2)}: ${parts}`, "under $5", total < 5);
  }
}
