// What goes wrong. Each returns false if it had nothing to act on, and is then not counted.
import { matches, type Call, type CallMatch, type Fault } from "../../sandbox/simulate/calls.ts";
import { HOUR, MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import type { Backup } from "../../sandbox/simulate/cluster.ts";
import { nameIn } from "../../shared/api/resource-id.ts";
import { clusterPath } from "../../shared/reconcile/store/registry.ts";
import { isOurs } from "./checks/witness.ts";
import { AWAY, HOME, SIZES, type Stage } from "./stage.ts";

export type Happening = (stage: Stage) => unknown;

const LEDGER = clusterPath("main", "ledger.json");
const isCreate = ({ name }: Call) => /^azure\.(createVm|putAgentPool|createAksMachine)$/.test(name);

/** Weighted towards the calls that make and destroy things. */
const MOMENTS: CallMatch[] = [
  isCreate,
  isCreate,
  isCreate,
  ({ name }) => name.startsWith("azure.delete"),
  ({ name }) => /^azure\.get(Vm|AgentPool|AksMachine)$/.test(name),
  ({ name, target }) => name === "blob.write" && target === LEDGER,
  ({ name, target }) => name === "blob.write" && target === LEDGER,
  ({ sideEffect }) => sideEffect,
  ({ name, sideEffect }) => sideEffect && name.startsWith("kube."),
  "kube.create.NodeClaim",
  "kube.create.Secret",
  "kube.patch.Node",
  "kube.patch.Pod",
  "kube.patch.NodeClaim",
  "kube.delete",
  "kube.evict",
  "kube.list",
];

/** Waits for a call of some kind, and springs on it. */
export function trap(stage: Stage, spring: (when: Fault["when"], call: Call) => Fault | undefined): void {
  const { random, calls } = stage.world;
  const [match, when] = [random.pick(MOMENTS)!, random.chance(0.5) ? "before" : "after"] as const;
  let skip = random.pick([0, 0, 0, 1, 2, random.between(3, 12)])!;
  const remove = calls.intercept((call) => {
    if (!matches(match, call) || skip-- > 0) return undefined;
    remove();
    return spring(when, call);
  });
  stage.atCalm.push(remove);
}

/** Faults of one call. They are counted when they strike. */
export const TRAPS: Happening[] = [
  (stage) =>
    trap(stage, (when) => {
      stage.count(`fault: crash ${when} a call`);
      return { kind: "crash", when };
    }),
  (stage) =>
    trap(stage, (when, { sideEffect }) => {
      stage.count(when === "after" && sideEffect ? "fault: a write's reply is lost" : "fault: one call fails");
      const status = stage.world.random.pick([0, 500, 504]);
      return { kind: "error", when, status, takesMs: status === 0 ? 20 * SECOND : 0 };
    }),
  (stage) =>
    trap(stage, (when) => {
      const { random } = stage.world;
      const forMs = random.between(4, random.pick([10, 40, 100, 100, 400, 1200])!) * SECOND;
      stage.count("fault: a pass stalls past its lease");
      stage.spell(forMs);
      return { kind: "stall", when, forMs };
    }),
];

/** From just after one of its next writes that close a Node, the app can do nothing for minutes. */
export function dieHoldingNode(stage: Stage): void {
  const { random, calls, host } = stage.world;
  let skip = random.between(0, 2);
  const remove = calls.intercept(({ name, sent }) => {
    if (name !== "kube.patch.Node" || !/held-until":"/.test(JSON.stringify(sent)) || skip-- > 0) return undefined;
    remove();
    const forMs = minutes(stage, 3, 5);
    stage.count("fault: the app dies holding a Node");
    stage.trouble(forMs);
    stage.world.clock.after(0, () => host.failFor(forMs, () => true));
    return { kind: "crash", when: "after" };
  });
  stage.atCalm.push(remove);
}

const minutes = ({ world }: Stage, least: number, most: number) => world.random.between(least * MINUTE, most * MINUTE);
const status = ({ world }: Stage) => world.random.pick([403, 429, 500, 503])!;
const subscription = ({ world }: Stage) => world.random.pick([HOME, HOME, AWAY])!.subscriptionID;
const running = ({ world }: Stage) => world.azure.machines().filter((each) => isOurs(each) && each.state === "running");

const unreachable = (match: CallMatch, length: (stage: Stage) => number) => (stage: Stage) => {
  const forMs = length(stage);
  stage.trouble(forMs);
  stage.world.host.failFor(forMs, match, { status: stage.world.random.pick([0, status(stage)]) });
};

const subscriptionAnswers = (code: number | undefined, length: (stage: Stage) => number) => (stage: Stage) => {
  const forMs = length(stage);
  stage.trouble(forMs);
  const subscriptionID = subscription(stage);
  stage.world.azure.control({ kind: "outage", forMs, status: code ?? status(stage), subscriptionID });
};

const lose = (trigger: "relay" | "eventGrid" | "timer" | "queue") => (stage: Stage) => {
  const { switches } = stage.world.host;
  switches[trigger] = false;
  // The timer alone is enough, so only its loss excuses a delay.
  const lasts = trigger === "timer" || trigger === "queue" ? "trouble" : "spell";
  stage[lasts](minutes(stage, 1, 8), () => (switches[trigger] = true));
};

const toMachine = (kind: "deleteMachine" | "deallocateMachine" | "stopMachine" | "healMachine") => (stage: Stage) => {
  const machine = stage.world.random.pick(running(stage));
  if (!machine) return false;
  stage.world.azure.control({ kind, machine: machine.id });
};

function failCreates(stage: Stage, control): void {
  const { azure, random } = stage.world;
  azure.control({ ...control, count: random.between(1, 3) });
  stage.atCalm.push(() => azure.control({ kind: control.kind, count: 0 }));
}

function cutOff(stage: Stage, names: string[], forMs: number): boolean {
  for (const name of names) stage.cluster.kubelets.cutOff(name);
  stage.spell(forMs, () => names.forEach((name) => stage.cluster.kubelets.cutOff(name, false)));
  return names.length > 0;
}

const backups = new WeakMap<Stage, Backup[]>();

export function takeBackup(stage: Stage): void {
  backups.set(stage, [...(backups.get(stage) ?? []), stage.cluster.backup()]);
}

const newImage = ({ nowMs }: Stage["world"]) => `202603.01.${Math.floor(nowMs / SECOND)}`;

/** The gallery's image with no version, so that its latest is used. */
export const LATEST_IMAGE = HOME.imageID.replace(/\/versions\/.*/, "");

export function publishImage({ world }: Stage): void {
  const version = `1.${Math.floor((world.nowMs - world.startMs) / SECOND) + 1}.0`;
  world.azure.control({ kind: "image", name: nameIn(LATEST_IMAGE), version });
}

const brief = (stage: Stage) => minutes(stage, 0.25, 4);
const anHour = () => HOUR;

/** By name: how often it is drawn, and what it does. */
export const FAULTS: Record<string, [weight: number, Happening]> = {
  "patches to pods are refused": [
    3,
    (stage) => {
      const forMs = minutes(stage, 2, 8);
      stage.spell(forMs);
      stage.world.host.failFor(forMs, "kube.patch.Pod", { status: 403 });
    },
  ],
  "every instance is killed": [4, ({ world }) => world.host.restart()],
  "the relay's calls are lost": [8, lose("relay")],
  "Event Grid's events are lost": [8, lose("eventGrid")],
  "the timer's ticks are lost": [3, lose("timer")],
  "queue messages are held up": [3, lose("queue")],
  "events are dropped, repeated and reordered": [
    6,
    (stage) => {
      const { azure } = stage.world;
      azure.control({ kind: "events", dropShare: 0.3, duplicateShare: 0.6, maxDelayMs: 2 * MINUTE });
      stage.spell(minutes(stage, 2, 6), () => azure.control({ kind: "events", dropShare: 0, maxDelayMs: SECOND }));
    },
  ],
  "old messages and hints come again": [
    4,
    ({ world }) => {
      for (const { sent } of world.calls.made("queue.send").slice(-3).reverse())
        world.queue.send((sent as { message }).message, world.random.between(0, 5 * SECOND));
      world.host.deliverHint(
        "main",
        { podsVersion: String(world.random.between(1, world.cluster.api.version)) },
        () => undefined,
      );
    },
  ],
  "Resource Graph is stale and partial": [
    8,
    (stage) => {
      const { azure, random, nowMs } = stage.world;
      const forMs = minutes(stage, 2, 10);
      stage.blindUntilMs = Math.max(stage.blindUntilMs, nowMs + forMs);
      azure.control({ kind: "graph", lagMs: minutes(stage, 0, 10), omitShare: random.pick([0, 0.5, 1]), pageSize: 5 });
      stage.spell(forMs, () => azure.control({ kind: "graph", lagMs: 5 * SECOND, omitShare: 0, pageSize: 1000 }));
    },
  ],
  "the pod watch is stale": [
    8,
    (stage) => {
      const { api } = stage.cluster;
      api.podLagMs = minutes(stage, 0.1, 3);
      // The list that comes before any other watch has brought the server's cache up to date, or very nearly.
      api.lagMs = 2 * SECOND;
      stage.spell(minutes(stage, 1, 5), () => (api.podLagMs = api.lagMs = 0));
    },
  ],
  "pod history is compacted": [2, ({ cluster }) => cluster.api.compact()],
  "calls are slow, so lists disagree": [
    6,
    (stage) => {
      const { random, calls } = stage.world;
      const slow = (): Fault => ({
        kind: "delay",
        when: random.chance(0.5) ? "before" : "after",
        forMs: random.between(10, 4 * SECOND),
      });
      stage.trouble(
        brief(stage),
        calls.intercept(({ name }) => (name.startsWith("kube.") && random.chance(0.3) ? slow() : undefined)),
      );
    },
  ],
  "some calls get 403, 429 and 5xx": [
    6,
    (stage) => {
      const { random, calls } = stage.world;
      const fail = (): Fault => ({ kind: "error", when: "before", status: status(stage) });
      stage.trouble(
        brief(stage),
        calls.intercept(() => (random.chance(0.05) ? fail() : undefined)),
      );
    },
  ],
  "a subscription answers 403": [3, subscriptionAnswers(403, brief)],
  "a subscription answers 429": [3, subscriptionAnswers(429, brief)],
  "a subscription answers 5xx": [3, subscriptionAnswers(503, brief)],
  "Azure's deletes fail": [4, unreachable(({ name }) => name.startsWith("azure.delete"), brief)],
  "a policy refuses changes to Nodes": [
    4,
    (stage) => {
      const forMs = minutes(stage, 1, 8);
      stage.trouble(forMs);
      stage.world.host.failFor(forMs, "kube.patch.Node", { status: 403 });
    },
  ],
  "the cluster is unreachable": [3, unreachable("kube", brief)],
  "Blob is unreachable": [3, unreachable("blob", brief)],
  "the cluster is unreachable for an hour": [0.5, unreachable("kube", anHour)],
  "a subscription is unreachable for an hour": [0.5, subscriptionAnswers(undefined, anHour)],
  "Blob is unreachable for an hour": [0.5, unreachable("blob", anHour)],
  "the ledger is lost": [
    8,
    (stage) => {
      stage.amnesiaAtMs = stage.world.nowMs;
      return stage.world.blobs.lose(/ledger\.json$/).length > 0;
    },
  ],
  "the ledger is corrupted": [
    2,
    (stage) => {
      stage.amnesiaAtMs = stage.world.nowMs;
      stage.world.blobs.write(LEDGER, '{"version":1,"value":{"launches":');
    },
  ],
  "the cluster is restored from a backup": [
    10,
    (stage) => {
      const { random, nowMs } = stage.world;
      stage.amnesiaAtMs = stage.restoredAtMs = nowMs;
      stage.cluster.restore(random.pick(backups.get(stage)!)!, { nodesReturn: random.chance(0.7) });
    },
  ],
  "clocks are skewed": [
    5,
    (stage) => {
      const { random, host } = stage.world;
      const mostMs = random.pick([3 * SECOND, 30 * SECOND, 2 * MINUTE])!;
      const set = (skew: () => number) => Object.keys(host.skewMs).forEach((each) => (host.skewMs[each] = skew()));
      stage.skewMs = Math.max(stage.skewMs, 2 * mostMs);
      set(() => random.between(-mostMs, mostMs));
      stage.spell(minutes(stage, 2, 8), () => set(() => 0));
    },
  ],
  "a spot storm": [
    10,
    (stage) => {
      const { azure, random } = stage.world;
      if (!azure.machines().some(({ spot }) => spot)) return false;
      const noticeMs = random.pick([0, 30 * SECOND]);
      for (const { id, spot } of azure.machines())
        if (spot && random.chance(0.8)) azure.control({ kind: "evictSpot", machine: id, noticeMs });
    },
  ],
  "a machine is deleted in Azure": [3, toMachine("deleteMachine")],
  "a machine is deallocated": [2, toMachine("deallocateMachine")],
  "a machine shuts down": [2, toMachine("stopMachine")],
  "Azure moves a machine to another host": [1, toMachine("healMachine")],
  "creates fail late": [
    6,
    (stage) => {
      const { random } = stage.world;
      failCreates(stage, { kind: "failCreate", stillBoots: random.chance(0.6), leavesNic: random.chance(0.4) });
    },
  ],
  "creates are refused": [
    3,
    (stage) => {
      const code = stage.world.random.pick([
        "OperationNotAllowed",
        "OverconstrainedZonalAllocationRequest",
        "SubnetIsFull",
      ]);
      failCreates(stage, { kind: "refuseCreate", code });
    },
  ],
  "some machines never join": [4, (stage) => failCreates(stage, { kind: "neverJoin" })],
  "the list of sizes is partial": [
    1,
    (stage) => {
      const { azure, random, blobs } = stage.world;
      azure.control({ kind: "partialSkus", omit: [random.pick(SIZES)!] });
      blobs.lose(/catalog\.json$/);
      stage.spell(brief(stage), () => azure.control({ kind: "partialSkus", omit: [] }));
    },
  ],
  "the AKS cluster is busy": [
    2,
    (stage) => {
      const forMs = brief(stage);
      stage.trouble(forMs);
      stage.world.azure.control({ kind: "aksBusy", forMs });
    },
  ],
  "AKS releases a node image": [
    4,
    ({ world }) => world.azure.control({ kind: "aksNodeImage", version: newImage(world) }),
  ],
  "AKS upgrades the control plane": [
    2,
    ({ world }) => world.azure.control({ kind: "aksKubernetesVersion", version: "1.34.10" }),
  ],
  "AKS marks its machines as drifted": [
    3,
    (stage) =>
      running(stage).some(({ kind }) => kind === "aksMachine") &&
      stage.world.azure.control({ kind: "aksMachineDrift" }),
  ],
  "the gallery gets a newer image": [3, publishImage],
  "AKS upgrades its agent pools": [
    15,
    (stage) => {
      const { azure, random } = stage.world;
      if (!running(stage).some(({ kind }) => kind === "agentPool")) return false;
      stage.spell(4 * MINUTE);
      azure.control({ kind: "aksUpgradePools", keepsSurge: random.chance(0.3) });
    },
  ],
  "a kubelet falls silent": [
    2,
    (stage) => {
      const names = running(stage).map(({ name }) => name);
      return cutOff(stage, names.length > 0 ? [stage.world.random.pick(names)!] : [], minutes(stage, 9, 14));
    },
  ],
  "a partition cuts off every node": [
    2,
    (stage) =>
      cutOff(
        stage,
        running(stage).map(({ name }) => name),
        minutes(stage, 9, 14),
      ),
  ],
};
