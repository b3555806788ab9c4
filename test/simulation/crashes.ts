// Short stories with no fault but one crash, which comes at each of their side effects in turn.
import {
  aksClass,
  azureClass,
  deployment,
  onDemandPool,
  oneOf,
  onePerNode,
  disruptionBudget,
  rollingDeployment,
} from "../../sandbox/simulate/builders.ts";
import type { PoolOptions } from "../../sandbox/simulate/builders.ts";
import type { CallRecord } from "../../sandbox/simulate/calls.ts";
import { MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import type { ClusterSettings, Manifest } from "../../sandbox/simulate/cluster.ts";
import { READY_SECONDS } from "../../sandbox/simulate/kube/kubelets.ts";
import { Random } from "../../sandbox/simulate/random.ts";
import { isBookkeeping } from "../../sandbox/simulate/story.ts";
import { ANNOTATION, LABEL } from "../../shared/api/names.ts";
import { play, type Outcome } from "./checks/all.ts";
import { checkCalm } from "./checks/calm.ts";
import { askForNodes, sellOut } from "./checks/requests.ts";
import { spareRoom } from "./checks/room.ts";
import { HOME, Stage, Violation } from "./stage.ts";
import { withClaims } from "./workloads.ts";

/** Longer than the time from one search for leaks to the next. */
const QUIET_MS = 2 * MINUTE;

interface Story {
  pool?: PoolOptions;
  settings?: ClusterSettings;
  /** In place of a `web` that cannot surge. */
  web?: Manifest[];
  /** Whether `web` already has its node when the story starts. */
  isServing: boolean;
  act(stage: Stage): void;
  /** The decision or call that shows that it took place. */
  path: string;
  /** What AKS does differently in it, other stories cover. */
  isVmOnly?: boolean;
}

const drift = ({ cluster }: Stage) =>
  cluster.patch(cluster.list("NodePool")[0], { spec: { template: { metadata: { labels: { edition: "2" } } } } });

const surgingWeb = (readySeconds: number) =>
  rollingDeployment(
    "web",
    1,
    { annotations: { [READY_SECONDS]: String(readySeconds) } },
    { progressDeadlineSeconds: 3 },
  );

const STORIES: Record<string, Story> = {
  launch: { isServing: false, act: () => undefined, path: "register" },
  landing: {
    isServing: false,
    act: ({ cluster }) => cluster.scale("web", 2),
    path: "kube.patch.Pod",
    isVmOnly: true,
  },
  "time-out": {
    pool: { annotations: { [ANNOTATION.registrationTtl]: "1m" } },
    isServing: false,
    act: ({ world }) => world.azure.control({ kind: "neverJoin" }),
    path: "RegistrationTimedOut",
  },
  initialization: {
    settings: { ttlAfterNotInitialized: "2m" },
    isServing: false,
    act: ({ world, cluster }) =>
      world.azure.onMachine(({ machine }) => {
        if (machine === world.azure.vmsEverCreated()[0]) cluster.kubelets.breakNetworkPlugin(machine.name);
      }),
    path: "InitializationTimedOut",
    isVmOnly: true,
  },
  devices: {
    isServing: true,
    act({ cluster }) {
      const { stored, workload } = withClaims(new Random(1));
      cluster.add(...stored, { ...workload, spec: { ...workload.spec, replicas: 1 } });
    },
    path: "kube.list.ResourceSlice",
    isVmOnly: true,
  },
  buffer: { isServing: true, act: ({ cluster }) => cluster.add(...spareRoom(2)), path: "SpareRoom", isVmOnly: true },
  request: {
    isServing: true,
    act: (stage) => askForNodes(stage, "train", 1, "run"),
    path: "CapacityBookingConsumed",
    isVmOnly: true,
  },
  shortfall: {
    pool: { sizes: ["Standard_D2as_v5"], requirements: [oneOf(LABEL.zone, `${HOME.location}-1`)] },
    isServing: true,
    act(stage) {
      sellOut(stage, 1);
      askForNodes(stage, "train", 2, "give up");
    },
    path: "GivenBack",
    isVmOnly: true,
  },
  renewal: {
    isServing: true,
    // On the claim alone, so that its successor stays.
    act: ({ cluster }) => cluster.api.amend(cluster.claims()[0], { spec: { expireAfter: "4m" } }),
    path: "Expired",
    isVmOnly: true,
  },
  reservation: {
    isServing: true,
    act: ({ world }) =>
      world.applyCommitments([
        { kind: "reservation", name: "reserved", size: "Standard_D4s_v5", location: HOME.location, quantity: 1 },
      ]),
    path: "Underutilized",
    isVmOnly: true,
  },
  termination: { isServing: true, act: ({ cluster }) => cluster.delete(cluster.claims()[0]), path: "ClaimDeleted" },
  collection: { isServing: true, act: ({ cluster }) => cluster.forceDelete(cluster.claims()[0]), path: "Orphaned" },
  replacement: { isServing: true, act: drift, path: "Drifted" },
  surge: {
    web: [surgingWeb(0), disruptionBudget("web", { minAvailable: 1 })],
    isServing: true,
    act: drift,
    path: "SurgeStarted",
    isVmOnly: true,
  },
  "failed surge": {
    web: [surgingWeb(0)],
    isServing: true,
    act(stage) {
      const { cluster, world } = stage;
      cluster.add(surgingWeb(1e6));
      drift(stage);
      // Its user gives up too.
      world.clock.after(1.5 * MINUTE, () => cluster.scale("web", 0));
    },
    path: "SurgeFailed",
    isVmOnly: true,
  },
};

export const CRASH_STORIES = Object.entries(STORIES).flatMap(([name, { isVmOnly }]) =>
  isVmOnly ? [`${name}/vm`] : [`${name}/vm`, `${name}/agent-pool`, `${name}/aks-machine`],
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
  const { pool, settings, web, isServing, act, path } = STORIES[title];
  const stage = new Stage(1, { ...settings, ...(kind === "aks-machine" && { aksNodes: "machines" }) });
  const { world, cluster } = stage;
  let points: CrashPoint[] = [];

  async function story(): Promise<void> {
    const nodeClass = kind === "vm" ? azureClass() : aksClass();
    const disruption = { consolidateAfter: "1m", budgets: [{ nodes: "1" }] };
    cluster.add(nodeClass, onDemandPool({ classKind: nodeClass.kind, disruption, ...pool }));
    cluster.add(...(web ?? [deployment("web", 1, onePerNode("web"))]));
    if (isServing) await world.runUntil(() => cluster.running("web") === 1);

    const first = world.calls.log.length;
    const isEffect = ({ sideEffect }) => sideEffect;
    if (point)
      world.host.crashOnce(
        point.when === "before" ? { before: isEffect, skip: point.index } : { after: isEffect, skip: point.index },
      );
    act(stage);
    if (title === "renewal") await world.runUntil(() => cluster.claimsEverMade().length > 1);
    await checkCalm(stage, QUIET_MS);

    if (point && world.host.crashCount() !== 1) throw new Violation("no errors", "The crash never came.");
    if (point) return stage.count(`fault: crash ${point.when} a call`);
    const isDecided = world.host.logs.some(({ fields }) => fields?.action === path || fields?.reason === path);
    if (!isDecided && world.calls.made(path).length === 0)
      throw new Violation("no errors", `The story never came to ${path}.`);
    const effects = world.calls.log.slice(first).filter((call) => isEffect(call) && call.atMs <= world.changedAtMs);
    // Other stories cover the launch before a surge, and the removal after it.
    const onPods = effects.filter(({ name }) => name.endsWith(".Pod"));
    const isInSurge = ({ atMs }: CallRecord) =>
      atMs >= onPods[0].atMs - SECOND && atMs <= onPods.at(-1)!.atMs + 6 * SECOND;
    points = pointsIn(effects).filter(({ index }) => !web || isInSurge(effects[index]));
  }

  const outcome: Outcome = await play(stage, story, wantsStory);
  return { ...outcome, points };
}
