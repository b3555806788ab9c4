// Plays a short story with no fault but one crash, which comes at each of its side effects in turn.
import { aksClass, azureClass, deployment, onDemandPool, onePerNode } from "../../sandbox/simulate/builders.ts";
import type { CallRecord } from "../../sandbox/simulate/calls.ts";
import { MINUTE } from "../../sandbox/simulate/clock.ts";
import { isBookkeeping } from "../../sandbox/simulate/story.ts";
import { play, type Outcome } from "./checks/all.ts";
import { checkCalm } from "./checks/calm.ts";
import { STORIES } from "./short-stories.ts";
import { Stage, Violation } from "./stage.ts";

/** Longer than the time from one search for leaks to the next. */
const QUIET_MS = 2 * MINUTE;

export const CRASH_STORIES = Object.entries(STORIES).flatMap(([name, { kinds = ["vm"] }]) =>
  kinds.map((kind) => `${name}/${kind}`),
);

export interface CrashPoint {
  when: "before" | "after";
  /** Among the story's side effects, from 0. */
  index: number;
  /** It has only bookkeeping on either side. */
  isRoutine: boolean;
}

/** Between two side effects of one invocation there is one gap: a crash after the first is a crash before the second. */
function pointsIn(effects: CallRecord[]): CrashPoint[] {
  return effects.flatMap((effect, index): CrashPoint[] => {
    const [last, next] = [effects[index - 1], effects[index + 1]];
    const isRoutine = isBookkeeping(effect);
    const leadsOn = next?.invocation === effect.invocation && !isBookkeeping(next);
    return [
      ...(last?.invocation === effect.invocation ? [] : [{ when: "before", index, isRoutine } as const]),
      { when: "after", index, isRoutine: isRoutine && !leadsOn },
    ];
  });
}

/** With no point, it plays the story undisturbed and gives all the points at which it can crash. */
export async function playCrash(name: string, point: CrashPoint | undefined, wantsStory: boolean) {
  const [title, kind] = name.split("/");
  const { pool, spec, settings, web, prepare, isServing, act, until, path, focus } = STORIES[title];
  const stage = new Stage(1, { ...settings, ...(kind === "aks-machine" && { aksNodes: "machines" }) });
  const { world, cluster } = stage;
  let points: CrashPoint[] = [];

  async function story(): Promise<void> {
    await prepare?.(stage, kind);
    const nodeClass = kind === "vm" && !stage.hasInherited ? azureClass("default", spec) : aksClass();
    const disruption = { consolidateAfter: "1m", budgets: [{ nodes: "1" }] };
    cluster.add(nodeClass, onDemandPool({ classKind: nodeClass.kind, disruption, ...pool }));
    cluster.add(...(web ?? [deployment("web", 1, onePerNode("web"))]));
    if (isServing)
      await world.runUntil(() => cluster.running("web") === cluster.pods("web").length && cluster.running("web") > 0);

    const first = world.calls.log.length;
    const isEffect = ({ sideEffect }) => sideEffect;
    if (point)
      world.host.crashOnce(
        point.when === "before" ? { before: isEffect, skip: point.index } : { after: isEffect, skip: point.index },
      );
    act(stage);
    if (until) await world.runUntil(() => until(stage));
    await world.runUntil(() => world.nowMs >= stage.faultsUntilMs);
    await checkCalm(stage, QUIET_MS);

    if (point && world.host.crashCount() !== 1) throw new Violation("no errors", "The crash never came.");
    if (point) return stage.count(`fault: crash ${point.when} a call`);
    const isDecided = world.host.logs.some(({ fields }) => fields?.action === path || fields?.reason === path);
    if (!isDecided && world.calls.made(path).length === 0)
      throw new Violation("no errors", `The story never came to ${path}.`);
    const effects = world.calls.log.slice(first).filter((call) => isEffect(call) && call.atMs <= world.changedAtMs);
    const isInFocus = focus?.(effects) ?? (() => true);
    points = pointsIn(effects).filter(({ index }) => isInFocus(effects[index]));
  }

  const outcome: Outcome = await play(stage, story, wantsStory);
  return { ...outcome, points };
}
