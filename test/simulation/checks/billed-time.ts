// For how long a machine may be metered: exactly its life, but for what the story kept from every pass.
import type { AzureMachine } from "../../../sandbox/azure/types.ts";
import type { Invocation } from "../../../sandbox/simulate/calls.ts";
import { MINUTE } from "../../../sandbox/simulate/clock.ts";
import { cached } from "../../../shared/util/memo.ts";
import type { Stage } from "../stage.ts";

type Range = [leastMs: number, mostMs: number];

const CREATE = /^azure\.(createVm|putAgentPool|createAksMachine)/;

/** What reached the app, from the record of its calls. */
export class BilledTime {
  private readonly stage: Stage;
  /** By Node name: when Kubernetes first marked it as unknown. */
  private readonly silences: Map<string, number>;
  private readonly troubled = new Set<Invocation>();
  /** By `STATUS ID`. */
  private readonly reads = new Map<string, { atMs: number; invocation: Invocation }[]>();

  constructor(stage: Stage, silences: Map<string, number>) {
    [this.stage, this.silences] = [stage, silences];
    const { calls, azure } = stage.world;
    const gets = azure.calls().filter(({ method }) => method === "GET");
    const statuses = new Map(gets.map(({ atMs, path, status }) => [`${atMs} ${path.toLowerCase()}`, status]));
    for (const { name, target, atMs, invocation, fault, happened } of calls.log) {
      if (fault || invocation.outcome !== "succeeded") this.troubled.add(invocation);
      if (!happened || !name.startsWith("azure.get")) continue;
      const id = target.toLowerCase();
      cached(this.reads, `${statuses.get(`${atMs} ${id}`)} ${id}`, () => []).push({ atMs, invocation });
    }
  }

  /** `untilMs` is when the last pass ended. */
  of(machine: AzureMachine, sinceMs: number, untilMs: number): Range {
    const [earliestStartMs, latestStartMs] = this.start(machine).map((ms) => Math.max(ms, sinceMs));
    const [earliestEndMs, latestEndMs] = this.end(machine, untilMs);
    return [Math.max(0, earliestEndMs - latestStartMs), Math.max(0, latestEndMs - earliestStartMs)];
  }

  /** When each pass ended that got this answer between the two times, and whether a fault struck it. */
  private passesThatRead({ id }: AzureMachine, status: number, fromMs: number, toMs = Infinity) {
    return (this.reads.get(`${status} ${id.toLowerCase()}`) ?? [])
      .filter(({ atMs }) => atMs >= fromMs && atMs < toMs)
      .map(({ invocation }) => ({
        endedAtMs: invocation.endedAtMs ?? Infinity,
        isWhole: !this.troubled.has(invocation),
      }));
  }

  private foundAtMs(machine: AzureMachine): number | undefined {
    const passes = this.passesThatRead(machine, 200, machine.createdAtMs, machine.deletedAtMs);
    return passes.find(({ isWhole, endedAtMs }) => isWhole && !this.diedUnrecorded(endedAtMs))?.endedAtMs;
  }

  /** In a large cluster, only its instance holds what a pass has read until the meter is next written. */
  private diedUnrecorded(readAtMs: number): boolean {
    const { world, cluster } = this.stage;
    if (cluster.nodes().length <= 100) return false;
    const next = world.calls.log.find(
      ({ atMs, name, target, happened, fault }) =>
        atMs >= readAtMs &&
        (fault?.kind === "crash" || (happened && name === "blob.write" && target.endsWith("/meter.json"))),
    );
    return next?.fault?.kind === "crash";
  }

  /** A read gives the time of creation, but not of an agent pool. */
  private isStartRead(machine: AzureMachine): boolean {
    return machine.kind !== "agentPool" && this.foundAtMs(machine) !== undefined;
  }

  private makersOf({ createdAtMs, createdBy }: AzureMachine): Invocation[] {
    return this.stage.world.calls
      .made(({ name }) => createdBy === "app" && CREATE.test(name))
      .flatMap(({ atMs, invocation }) => (atMs === createdAtMs ? invocation : []));
  }

  /** If a fault struck the pass that made it, it began between that pass's start and the first that found it. */
  private start(machine: AzureMachine): Range {
    const { skewMs } = this.stage;
    const { createdAtMs } = machine;
    if (this.isStartRead(machine)) return [createdAtMs, createdAtMs];
    const makers = this.makersOf(machine);
    const isSeen = makers.length > 0 && !makers.some((each) => this.troubled.has(each));
    const earliestMs = Math.min(createdAtMs, ...(isSeen ? [] : makers.map(({ startedAtMs }) => startedAtMs)));
    const latestMs = isSeen ? createdAtMs : (this.foundAtMs(machine) ?? Infinity);
    return [earliestMs - skewMs / 2, latestMs + skewMs / 2];
  }

  /** With no event, it ended between the first sign of that and the first pass that found it gone. */
  private end(machine: AzureMachine, untilMs: number): Range {
    const { world, cluster, skewMs, amnesiaAtMs } = this.stage;
    const { id, name, kind, deletedAtMs, deletedBy } = machine;
    if (deletedAtMs === undefined) return [untilMs, untilMs];
    const passes = this.passesThatRead(machine, 404, deletedAtMs);
    const note = `/ends/${deletedAtMs}.${Buffer.from(id.toLowerCase()).toString("base64url")}`;
    const isTold = world.calls.made((call) => call.name === "blob.write" && call.target.endsWith(note)).length > 0;
    // By a wrong clock, an event can seem to be of another machine, or of a pool and not its VM.
    const isTrusted = skewMs === 0 || (kind === "vm" && this.isStartRead(machine));
    // The meter cannot tell an event that came before a create's late answer from one of an earlier machine.
    const isAfterStart =
      this.isStartRead(machine) ||
      this.makersOf(machine).every((each) => !this.troubled.has(each) || each.endedAtMs! < deletedAtMs);
    if (isTold && isTrusted && isAfterStart && passes.length > 0) return [deletedAtMs, deletedAtMs];

    const deletes = world.calls.made((call) => call.name.startsWith("azure.delete") && isAbout(call, id));
    const signsMs = [
      deletes[0]?.invocation.startedAtMs ?? Infinity,
      deletedBy === "app" ? deletedAtMs : deletedAtMs - MINUTE,
      (this.silences.get(name) ?? Infinity) - MINUTE,
    ];
    // In a large cluster, only the ledger holds what a pass has found until the timer's records it.
    const isLost = (atMs: number) => cluster.nodes().length > 100 && atMs <= amnesiaAtMs && amnesiaAtMs < atMs + MINUTE;
    const goneAtMs =
      (passes.find(({ isWhole, endedAtMs }) => isWhole && !isLost(endedAtMs)) ?? passes.at(-1))?.endedAtMs ?? untilMs;
    return [Math.min(...signsMs) - skewMs / 2, goneAtMs + skewMs / 2];
  }
}

function isAbout({ target, sent }, id: string): boolean {
  const targets = sent.body?.machineNames?.map((each) => target.replace(/deleteMachines$/, `machines/${each}`));
  return (targets ?? [target]).some((each) => each.toLowerCase() === id.toLowerCase());
}
