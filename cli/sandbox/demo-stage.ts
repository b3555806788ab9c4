import { readFileSync } from "node:fs";
import type { AzureMachine } from "../../sandbox/azure/types.ts";
import { pricesIn, skusIn } from "../../sandbox/catalog/catalog.ts";
import { operatorOf } from "../../sandbox/operator.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import { buildCatalog } from "../../shared/catalog/catalog.ts";
import { memoized } from "../../shared/util/memo.ts";
import { paint } from "../terminal.ts";

export type Stage = ReturnType<typeof stageFor>;

const catalogIn = memoized((location: string) => buildCatalog(location, skusIn(location), pricesIn(location)));

export function priceOf({ location, size, spot }: AzureMachine): number {
  const { sizes } = catalogIn(location);
  return sizes.find(({ name }) => name === size.name)?.prices[spot ? "spot" : "on-demand"] ?? NaN;
}

export const perHour = (price: number) => `$${price.toFixed(3)}/h`;

/** Without the parts that name the installation, the cluster and AKS's pool. */
const short = (machineName: string) => machineName.replace(/^jy\w{6}-|^aks-jynode-|-jy\w{10}-\d+-vm$/g, "");

function describe(machine: AzureMachine): string {
  const { state, size, spot, location, zone, createdBy, deletedBy } = machine;
  const name = short(machine.name);
  if (state === "deleted")
    return `${name} ${deletedBy === "app" ? "deleted" : spot ? "evicted" : "deleted by its owner"}`;
  if (createdBy !== "app") return `${name} appears`;
  const place = zone ? `${location}-${zone}` : location;
  return `${name}  ${paint.bold(size.name)}${spot ? " spot" : ""}  ${place}  ${paint.bold(perHour(priceOf(machine)))}`;
}

/** The consolidations that the app has logged so far, in its own words. */
function movesIn(logFile: string): string[] {
  const lines = readFileSync(logFile, "utf8").match(/\{.*"action":"disrupt".*\}$/gm) ?? [];
  return lines.map((line) => (JSON.parse(line) as { detail: string }).detail);
}

/** What a scene of the demo works with. Whatever happens in the cluster or in Azure is printed meanwhile. */
export function stageFor(sandbox: Sandbox) {
  const operator = operatorOf(sandbox.cluster, sandbox.azure);
  const startedMs = Date.now();
  let closed = false;

  function print(source: string, text: string): void {
    const seconds = `${((Date.now() - startedMs) / 1000).toFixed(1)}s`;
    if (!closed) console.log(`${paint.dim(seconds.padStart(7))}  ${paint.cyan(source.padEnd(7))} ${text}`);
  }

  const shown = new Map<string, string>();
  function show(source: string, key: string, text: string): void {
    if (shown.get(`${source} ${key}`) !== text) print(source, text);
    shown.set(`${source} ${key}`, text);
  }

  async function look(): Promise<void> {
    const [pods, nodes, warnings] = await Promise.all([
      operator.list("Pod"),
      operator.list("Node"),
      sandbox.cluster.kube.list("Event", { fieldSelector: "type=Warning,involvedObject.kind=NodeClaim" }),
    ]);
    for (const [app, group] of Map.groupBy(pods, ({ metadata }) => metadata.labels?.app ?? metadata.name)) {
      const running = group.filter(({ status }) => status?.phase === "Running").length;
      const pending = group.length - running;
      const text = `${app}: ${running} running${pending > 0 ? `, ${paint.yellow(`${pending} pending`)}` : ""}`;
      // Only a state that lasts for two looks, since a rollout passes through many.
      if (shown.get(`last ${app}`) === text || pending === 0) show("pods", app, text);
      shown.set(`last ${app}`, text);
    }
    for (const { metadata, reason, message } of warnings.items) {
      show("event", metadata.name, `${paint.yellow(reason)} ${message}`);
    }
    for (const [index, move] of movesIn(sandbox.app.logFile).entries()) show("joinery", String(index), move);
    for (const machine of sandbox.azure.machinesEverMade()) show("azure", machine.id, describe(machine));
    for (const { metadata } of nodes) show("node", metadata.name, `${short(metadata.name)} joined`);
  }

  let looking = Promise.resolve();
  const lookInTurn = () => (looking = looking.then(look).catch(() => undefined));
  const timer = setInterval(() => void lookInTurn(), 300);

  return {
    ...operator,
    sandbox,
    async running(app: string, count: number) {
      const pods = await operator.running(app, count);
      await lookInTurn();
      return pods;
    },
    /** What the person at the keyboard does. */
    say: (text: string) => print("you", text),
    /** What a command printed. */
    quote: (output: string) => console.log(`\n${output.trimEnd().replace(/^(?=.)/gm, "    ")}\n`),
    /** Ends the demo unless the statement holds. */
    async check(holds: boolean, statement: string) {
      await lookInTurn();
      if (!holds) throw new Error(`This is not so: ${statement}`);
      print("checked", paint.green(statement));
    },
    close() {
      closed = true;
      clearInterval(timer);
    },
  };
}
