// What `joinery spend` says that the machines cost is what Azure bills for them.
import type { AzureMachine } from "../../../sandbox/azure/types.ts";
import { HOUR } from "../../../sandbox/simulate/clock.ts";
import { readSpend } from "../../../shared/reconcile/operator/spend.ts";
import { readHeartbeat } from "../../../shared/reconcile/store/heartbeat.ts";
import { NOT_OURS } from "../../../shared/report/spend/lives.ts";
import { sumOf } from "../../../shared/util/figures.ts";
import { priceOf, Violation, type Stage } from "../stage.ts";
import { isOurs } from "./witness.ts";

const TOLERANCE = 0.005;

/** Azure keeps no record of a deleted machine. If no event told of its end, only a later read can. */
function unknownForMs({ world, skewMs }: Stage, { id, deletedAtMs }: AzureMachine): number {
  const name = Buffer.from(id.toLowerCase()).toString("base64url");
  const notes = world.calls.made((call) => call.name === "blob.write" && call.target.endsWith(`.${name}`));
  if (deletedAtMs === undefined || notes.some(({ fault }) => !fault)) return 0;
  const reads = world.azure
    .calls()
    .filter(
      ({ path, status, atMs }) => status === 404 && atMs >= deletedAtMs && path.toLowerCase() === id.toLowerCase(),
    );
  return (reads.at(-1)?.atMs ?? world.nowMs) - deletedAtMs + skewMs;
}

/** A VM's own time is read. An AKS node's start may be known only by the clock of the pass that launched it. */
const startUnknownForMs = ({ skewMs }: Stage, { kind }: AzureMachine): number => (kind === "vm" ? 0 : skewMs / 2);

export async function checkSpend(stage: Stage): Promise<void> {
  const { world } = stage;
  const ports = { blobs: world.blobs.asOperator(), cache: new Map(), nowMs: () => world.nowMs };
  const { rows } = await readSpend(ports, { by: "pool", since: { agoMs: 48 * HOUR } });
  const spent = sumOf(rows, ({ name, dollars, idle }) => (name.endsWith(NOT_OURS) ? 0 : dollars + idle));

  const { startedAtMs, durationMs } = await readHeartbeat(ports.blobs, "main");
  const machines = world.azure.machinesEverMade().filter(isOurs);
  const priceOver = (timeOf) => sumOf(machines, (machine) => (priceOf(machine) * timeOf(machine)) / HOUR);
  const bill = priceOver(({ createdAtMs, deletedAtMs = startedAtMs + durationMs }) => deletedAtMs - createdAtMs);
  const excess = Math.abs(spent - bill) - TOLERANCE * bill;
  if (excess <= 0) return stage.count("spend: within 0.5% of the bill");
  stage.count("spend: further off, as no event told of a machine's end, or a clock was wrong");
  if (excess > priceOver((machine) => unknownForMs(stage, machine) + startUnknownForMs(stage, machine)))
    throw new Violation("spend is the bill", `Spend is $${spent.toFixed(5)}, and the bill $${bill.toFixed(5)}`);
}
