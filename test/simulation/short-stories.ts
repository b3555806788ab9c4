// Each feature's shortest story, for the crash matrix.
import {
  deployment,
  disruptionBudget,
  oneOf,
  onePerNode,
  pendingPod,
  rollingDeployment,
  type PoolOptions,
} from "../../sandbox/simulate/builders.ts";
import type { CallRecord } from "../../sandbox/simulate/calls.ts";
import { MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import type { ClusterSettings, Manifest } from "../../sandbox/simulate/cluster.ts";
import { READY_SECONDS } from "../../sandbox/simulate/kube/kubelets.ts";
import { Random } from "../../sandbox/simulate/random.ts";
import { ANNOTATION, LABEL } from "../../shared/api/names.ts";
import { checkAvailability } from "./checks/harm.ts";
import { setPaused } from "./checks/pauses.ts";
import { askForNodes, sellOut } from "./checks/requests.ts";
import { askForHeadroom, spareRoom } from "./checks/room.ts";
import { checkOneTryAtATime } from "./checks/waste.ts";
import { isGoing, isOurs, stampOf } from "./checks/witness.ts";
import { LATEST_IMAGE, publishImage } from "./faults.ts";
import { adoptNodes, goBack, inheritNodes, runKarpenter } from "./operator.ts";
import { GPU_SIZE, HOME, reservationGroupId, type Stage } from "./stage.ts";
import { stripAttempt } from "./users.ts";
import { endAwkwardWork, keepDataOnNode, withClaims } from "./workloads.ts";

type Kind = "vm" | "agent-pool" | "aks-machine";
const EVERY_KIND: Kind[] = ["vm", "agent-pool", "aks-machine"];

interface Story {
  /** Of machines. By default VMs alone, where other stories cover what AKS does differently. */
  kinds?: Kind[];
  /** Of the class. */
  spec?: object;
  prepare?(stage: Stage, kind: Kind): unknown;
  pool?: PoolOptions;
  settings?: ClusterSettings;
  /** In place of a `web` of one pod that cannot surge. */
  web?: Manifest[];
  /** Whether `web` already has its node when the story starts. */
  isServing: boolean;
  act(stage: Stage): void;
  /** The decision or call that shows that it took place. */
  path: string;
  /** It goes on at least until then. */
  until?(stage: Stage): boolean;
  /** Picks the side effects to crash at, where other stories cover the rest. */
  focus?(effects: CallRecord[]): (effect: CallRecord) => boolean;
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

const isReplaced = ({ cluster }: Stage) => cluster.claimsEverMade().length > 1;

/** From the first side effect that matches until a little after the last. */
const around =
  (matches: (effect: CallRecord) => boolean, afterMs = 0) =>
  (effects: CallRecord[]) => {
    const [first, last] = [effects.find(matches)!, effects.findLast(matches)!];
    return ({ atMs }: CallRecord) => atMs >= first.atMs - SECOND && atMs <= last.atMs + afterMs;
  };

const sends = (pattern: RegExp) => (effect: CallRecord) =>
  effect.name.startsWith("kube.") && pattern.test(JSON.stringify(effect.sent));
const whilePodsMove = around(({ name }) => name.endsWith(".Pod"), 6 * SECOND);
const atFirst =
  (ms: number) =>
  (effects: CallRecord[]) =>
  ({ atMs }: CallRecord) =>
    atMs < effects[0].atMs + ms;
const inFirstPassToSay = (reason: RegExp) => (effects: CallRecord[]) => {
  const event = effects.find(({ name, sent }) => name === "kube.create.Event" && reason.test(sent.reason))!;
  return ({ invocation }: CallRecord) => invocation === event.invocation;
};
const whileBuying = around(({ name }) => name.startsWith("azure.create"));
const untilItBuys = (effects: CallRecord[]) => {
  const purchase = effects.find(({ name }) => /^azure\.(create|put)/.test(name))!;
  return ({ atMs }: CallRecord) => atMs <= purchase.atMs;
};

/** Does this at the app's first call that matches. */
function once({ world }: Stage, matches: (call: CallRecord) => boolean, act: () => void): void {
  let isDone = false;
  world.calls.observe((call) => {
    if (isDone || !matches(call)) return;
    isDone = true;
    act();
  });
}

/** Does this once, when the app has first tainted a Node to move its pods, or first evicted a pod. */
function inMidMove(stage: Stage, moment: "taint" | "eviction", act: () => void): void {
  const matches = moment === "taint" ? sends(/karpenter.sh\/disrupted/) : ({ name }) => name === "kube.evict.Pod";
  once(stage, matches, () => stage.world.clock.after(SECOND, act));
}

const pausedAt = (moment: "taint" | "eviction") => (stage: Stage) => {
  inMidMove(stage, moment, () => {
    setPaused(stage, true);
    stage.spell(70 * SECOND, () => setPaused(stage, false));
  });
  drift(stage);
};

const inherit = (stage: Stage, kind: Kind) => inheritNodes(stage, ["general-a"], kind === "aks-machine");
const isAdopted = ({ world, cluster }: Stage) =>
  world.azure.machines().every(isOurs) && cluster.claims().every(stampOf);
const slowWeb = (replicas: number) =>
  deployment("web", replicas, { cpu: "200m", annotations: { [READY_SECONDS]: "10" } });
const ONE_OFFERING = { sizes: ["Standard_D2as_v5"], requirements: [oneOf(LABEL.zone, `${HOME.location}-1`)] };
const GROUP = { group: "steady", size: "Standard_D4as_v5", zone: "2", quantity: 1 };

export const STORIES: Record<string, Story> = {
  launch: { kinds: EVERY_KIND, isServing: false, act: () => undefined, path: "register" },
  landing: {
    isServing: false,
    act: ({ cluster }) => cluster.scale("web", 2),
    path: "kube.patch.Pod",
  },
  "time-out": {
    kinds: EVERY_KIND,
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
  },
  devices: {
    isServing: true,
    act({ cluster }) {
      const { stored, workload } = withClaims(new Random(1));
      cluster.add(...stored, { ...workload, spec: { ...workload.spec, replicas: 1 } });
    },
    path: "kube.list.ResourceSlice",
  },
  buffer: { isServing: true, act: ({ cluster }) => cluster.add(...spareRoom(2)), path: "SpareRoom" },
  request: {
    isServing: true,
    act: (stage) => askForNodes(stage, "train", 1, "run"),
    path: "CapacityBookingConsumed",
  },
  shortfall: {
    pool: ONE_OFFERING,
    isServing: true,
    act(stage) {
      sellOut(stage, 1);
      askForNodes(stage, "train", 2, "give up");
    },
    path: "GivenBack",
  },
  renewal: {
    isServing: true,
    // On the claim alone, so that its successor stays.
    act: ({ cluster }) => cluster.api.amend(cluster.claims()[0], { spec: { expireAfter: "4m" } }),
    until: isReplaced,
    path: "Expired",
  },
  reservation: {
    isServing: true,
    act: ({ world }) =>
      world.applyCommitments([
        { kind: "reservation", name: "reserved", size: "Standard_D4s_v5", location: HOME.location, quantity: 1 },
      ]),
    path: "Underutilized",
  },
  termination: {
    kinds: EVERY_KIND,
    isServing: true,
    act: ({ cluster }) => cluster.delete(cluster.claims()[0]),
    path: "ClaimDeleted",
  },
  collection: {
    kinds: EVERY_KIND,
    isServing: true,
    act: ({ cluster }) => cluster.forceDelete(cluster.claims()[0]),
    path: "Orphaned",
  },
  replacement: { kinds: EVERY_KIND, isServing: true, act: drift, path: "Drifted" },
  surge: {
    web: [surgingWeb(0), disruptionBudget("web", { minAvailable: 1 })],
    isServing: true,
    act: drift,
    path: "SurgeStarted",
    focus: whilePodsMove,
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
    focus: whilePodsMove,
  },
  turns: {
    web: [slowWeb(2)],
    isServing: true,
    act(stage) {
      checkAvailability(stage, "web", 2);
      drift(stage);
    },
    path: "kube.evict.Pod",
    focus: whilePodsMove,
  },
  "pause before a drain": {
    isServing: true,
    act: pausedAt("taint"),
    path: "rollBack",
    focus:
      (effects) =>
      ({ atMs }) =>
        atMs <= effects.find(({ name }) => name === "azure.deleteVm")!.atMs,
  },
  "pause in a drain": {
    web: [slowWeb(2)],
    isServing: true,
    act: pausedAt("eviction"),
    path: "kube.evict.Pod",
    focus: whilePodsMove,
  },
  "pause behind a lagging index": {
    web: [rollingDeployment("web", 1, { annotations: { [READY_SECONDS]: "30" } })],
    isServing: true,
    act(stage) {
      const { api } = stage.cluster;
      once(stage, sends(/released-from/), () => {
        api.podLagMs = MINUTE;
        stage.spell(3 * SECOND, () => setPaused(stage, true));
        stage.spell(90 * SECOND, () => {
          api.podLagMs = 0;
          setPaused(stage, false);
        });
      });
      stage.spell(30 * SECOND, () => drift(stage));
    },
    path: "rollBack",
    focus: inFirstPassToSay(/DisruptionBlocked/),
  },
  "lagging watches": {
    web: [deployment("web", 3, onePerNode("web"))],
    isServing: true,
    act(stage) {
      const { api } = stage.cluster;
      Object.assign(api, { cheapListSize: 0, lagMs: 20 * SECOND });
      stage.spell(30 * SECOND, () => drift(stage));
      stage.spell(5 * MINUTE, () => (api.lagMs = 0));
    },
    path: "kube.watch.NodeClaim",
    focus: inFirstPassToSay(/DisruptionTerminating/),
  },
  "a pod comes back": {
    pool: { sizes: ["Standard_D8as_v5"] },
    web: [
      deployment("web", 1, { tolerations: [{ operator: "Exists" }] }),
      disruptionBudget("web", { maxUnavailable: 1 }),
    ],
    isServing: true,
    act(stage) {
      const { world, cluster } = stage;
      const allow = (maxUnavailable: number) =>
        cluster.patch(cluster.list("PodDisruptionBudget")[0], { spec: { maxUnavailable } });
      world.host.failFor(10 * MINUTE, "kube.patch.Node.status", { status: 403 });
      once(stage, sends(/joinery.dev\/emptied/), () => {
        allow(0);
        stage.spell(30 * SECOND, () => allow(1));
      });
      const requirements = [oneOf(LABEL.instanceType, "Standard_D2as_v5")];
      cluster.patch(cluster.list("NodePool")[0], { spec: { template: { spec: { requirements } } } });
    },
    path: "azure.deleteVm",
    focus: around(({ name }) => name === "azure.deleteVm"),
  },
  emptying: {
    pool: { disruption: { consolidateAfter: "3m" } },
    web: [deployment("web", 3, onePerNode("web"))],
    isServing: true,
    act: (stage) => stage.spell(MINUTE, () => stage.cluster.scale("web", 2)),
    path: "kube.patch.Pod",
    focus: around(sends(/deletion-c/)),
  },
  headroom: {
    pool: {
      sizes: ["Standard_D2as_v5"],
      annotations: { [ANNOTATION.headroomWaits]: "0%", [ANNOTATION.headroomBudget]: "100%" },
    },
    web: [deployment("web", 1, { cpu: "1500m" })],
    isServing: true,
    act(stage) {
      const { cluster } = stage;
      stage.spell(3 * MINUTE, () => cluster.scale("web", 2));
      stage.spell(6 * MINUTE, () => askForHeadroom(stage, cluster.list("NodePool")[0], null, null));
    },
    path: "SpareRoom",
    focus: around(({ target }) => target.endsWith("arrivals.json")),
  },
  "reservation group": {
    spec: { capacityReservationGroupID: reservationGroupId(GROUP.group) },
    prepare: ({ world }) => world.azure.control({ kind: "capacityReservation", ...GROUP }),
    isServing: false,
    act: () => undefined,
    until: ({ world }) => world.azure.machines().some(({ reservationGroupID }) => reservationGroupID),
    path: "register",
    focus: untilItBuys,
  },
  refusal: {
    isServing: false,
    act: ({ world }) => world.azure.control({ kind: "refuseCreate", count: 2, code: "RequestDisallowedByPolicy" }),
    path: "PolicyDenied",
    focus: atFirst(SECOND),
  },
  "back-off": {
    pool: { ...ONE_OFFERING, annotations: { [ANNOTATION.registrationTtl]: "1m" } },
    web: [deployment("web", 2, onePerNode("web"))],
    isServing: false,
    act(stage) {
      stage.world.azure.control({ kind: "neverJoin", count: 4 });
      checkOneTryAtATime(stage);
    },
    path: "backOff",
    focus: inFirstPassToSay(/Back/),
  },
  "late failure": {
    isServing: false,
    act: ({ world }) => world.azure.control({ kind: "failCreate" }),
    path: "launchFailed",
    focus: around(({ name }) => name === "azure.deleteVm"),
  },
  "late create": {
    isServing: false,
    act(stage) {
      const { host, azure } = stage.world;
      // So that only the ledger knows of the stray.
      host.switches.eventGrid = false;
      azure.control({ kind: "graph", omitShare: 1 });
      host.stallOnce({ before: "azure.createVm" }, 70 * SECOND);
      stage.spell(7 * MINUTE);
    },
    path: "azure.deleteVm",
    focus: around(({ name }) => name === "azure.deleteVm"),
  },
  "local volume": {
    isServing: true,
    act(stage) {
      stage.spell(10 * SECOND, () => keepDataOnNode(stage));
      stage.spell(20 * SECOND, () => ["web", "cache"].forEach((name) => stage.cluster.scale(name, 0)));
      stage.spell(4 * MINUTE, () => endAwkwardWork(stage));
    },
    path: "Empty",
    focus: inFirstPassToSay(/DisruptionBlocked/),
  },
  "bare pod": {
    pool: { annotations: { [ANNOTATION.evictionPrice]: "0s" } },
    web: [deployment("web", 1, { cpu: "6" })],
    isServing: true,
    act(stage) {
      stage.cluster.add(pendingPod("bare", { cpu: "200m" }));
      stage.spell(10 * SECOND, () => stage.cluster.scale("web", 0));
      stage.spell(6 * MINUTE, () => endAwkwardWork(stage));
    },
    path: "Empty",
    focus: inFirstPassToSay(/DisruptionBlocked|Unconsolidatable/),
  },
  batch: {
    kinds: ["aks-machine"],
    settings: { aksBatches: "on" },
    web: [deployment("web", 2, onePerNode("web"))],
    isServing: false,
    act: () => undefined,
    path: "register",
    focus: whileBuying,
  },
  "new image": {
    kinds: ["vm", "aks-machine"],
    spec: { imageID: LATEST_IMAGE },
    isServing: true,
    act(stage) {
      publishImage(stage);
      stage.world.azure.control({ kind: "aksNodeImage", version: "202603.01.0" });
    },
    until: isReplaced,
    path: "Drifted",
    focus: untilItBuys,
  },
  "upgrade in place": {
    kinds: ["agent-pool"],
    isServing: true,
    act(stage) {
      const { world, cluster } = stage;
      cluster.api.watch("NodeClaim", (claim) => {
        if (claim && isGoing(claim)) stage.violate("only unwanted", "A claim was deleted for AKS's upgrade");
      });
      stage.spell(4 * MINUTE);
      world.azure.control({ kind: "aksUpgradePools" });
    },
    path: "Upgrading",
  },
  "wiped disk": {
    pool: { sizes: [GPU_SIZE] },
    spec: { osDiskType: "Ephemeral", imageFamily: "Ubuntu" },
    isServing: true,
    act: ({ world }) => world.azure.control({ kind: "healMachine", machine: world.azure.machines()[0].id }),
    path: "Unhealthy",
    focus: untilItBuys,
  },
  "lost annotation": {
    isServing: true,
    act: ({ cluster }) => stripAttempt(cluster, cluster.claims()[0]),
    path: "kube.patch.NodeClaim",
  },
  "stand-by": {
    isServing: true,
    act(stage) {
      inMidMove(stage, "taint", () => runKarpenter(stage, MINUTE));
      drift(stage);
    },
    path: "RivalAutoscaler",
    focus: inFirstPassToSay(/RivalAutoscaler/),
  },
  adoption: {
    kinds: ["vm", "aks-machine"],
    prepare: inherit,
    isServing: true,
    act: (stage) => adoptNodes(stage),
    until: isAdopted,
    path: "kube.patch.Node",
  },
  release: {
    kinds: ["vm", "aks-machine"],
    async prepare(stage, kind) {
      await inherit(stage, kind);
      adoptNodes(stage);
    },
    isServing: true,
    act: (stage) => goBack(stage, MINUTE, SECOND),
    until: (stage) => stage.counts["user: adopts machines"] > 1 && isAdopted(stage),
    path: "RivalAutoscaler",
    focus: atFirst(MINUTE),
  },
};
