// One random story: a cluster is drawn, things happen to it, faults stop, and it must come right.
import {
  aksClass,
  azureClass,
  classIn,
  manifest,
  onDemandPool,
  oneOf,
  overlay,
  type PoolOptions,
} from "../../sandbox/simulate/builders.ts";
import { MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import type { Stored } from "../../sandbox/simulate/kube/server.ts";
import { Random } from "../../sandbox/simulate/random.ts";
import type { Node } from "../../shared/api/core/kubernetes.ts";
import { ANNOTATION, LABEL } from "../../shared/api/names.ts";
import { play, type Outcome } from "./checks/all.ts";
import { checkCalm } from "./checks/calm.ts";
import { pauseForAWhile } from "./checks/pauses.ts";
import { askForNodes, sellOut } from "./checks/requests.ts";
import { askForHeadroom, spareRoom } from "./checks/room.ts";
import { dieHoldingNode, FAULTS, LATEST_IMAGE, takeBackup, trap, TRAPS, type Happening } from "./faults.ts";
import { LASTING, playLasting } from "./lasting.ts";
import { adoptNodes, adoptTheRest, goBack, inheritNodes, isLaunchTest } from "./operator.ts";
import { AWAY, focusOn, HOME, reservationGroupId, SIZES, Stage, type Focus } from "./stage.ts";
import { USER_TRAPS, USERS } from "./users.ts";
import { drawWorkloads, endAwkwardWork, runKaito, withClaims } from "./workloads.ts";

const QUIET_MS = 6 * MINUTE;
/** These seeds are long, and have a fault that is never lifted. */
const LASTING_EVERY = 5;
const PAUSED_EVERY = 4;
const COMMITTED_EVERY = 7;
/** These have a buffer, and half of them learnt headroom too. */
const ROOM_EVERY = 11;
/** These have two ProvisioningRequests, and half of them a shortage for the first. */
const REQUESTS_EVERY = 17;

/** The classes of these name a capacity reservation group. */
const RESERVED_EVERY = 8;

/** These begin with Karpenter's nodes, which are adopted, handed back and adopted again. */
const INHERITED_EVERY = 9;

function drawPools({ has, hasInherited }: Stage, random: Random, spec: object): Stored[] {
  const usesAks = has("AKS", random.chance(0.3)) || hasInherited;
  const options = (more: PoolOptions): PoolOptions => ({
    classKind: usesAks ? "AKSNodeClass" : "AzureNodeClass",
    capacityTypes: random.chance(0.4) ? ["spot", "on-demand"] : ["on-demand"],
    terminationGracePeriod: random.chance(0.25) ? "2m" : undefined,
    expireAfter: random.chance(0.06) ? "6m" : "Never",
    annotations: { [ANNOTATION.registrationTtl]: random.pick(["2m", "4m"])! },
    disruption: {
      consolidateAfter: random.pick(["0s", "30s", "30s", "Never"]),
      budgets: [{ nodes: random.pick(["0", "1", "1", "1", "2", "50%"]) }],
    },
    ...more,
  });
  const limits = has("a limit", random.chance(0.25)) ? { cpu: String(random.between(4, 10)) } : undefined;
  const imageID = random.chance(0.5) ? LATEST_IMAGE : HOME.imageID;
  const objects: Stored[] = [azureClass("default", { ...spec, imageID }), onDemandPool(options({ limits }))];
  if (usesAks) objects.push(aksClass("default", spec));
  if (random.chance(0.15)) {
    const requirements = [oneOf(LABEL.instanceType, random.pick(SIZES)!)];
    objects.push(overlay("discount", { requirements, priceAdjustment: "-60%" }));
  }
  if (random.chance(0.25)) {
    const away = options({
      name: "away",
      nodeClass: "away",
      classKind: "AzureNodeClass",
      weight: 10,
      limits: { cpu: "4" },
    });
    objects.push(classIn("away", AWAY), onDemandPool(away));
  }
  if (has("a static pool", random.chance(0.2))) {
    const disruption = { budgets: [{ nodes: "1" }] };
    objects.push(onDemandPool(options({ name: "static", replicas: random.between(1, 2), disruption })));
  }
  return objects;
}

/** Each may end while the story goes on. */
function drawCommitments(random: Random, nowMs: number) {
  const ending = () => (random.chance(0.4) ? { expiresAtMs: nowMs + random.between(1, 12) * MINUTE } : {});
  const size = { size: random.pick(SIZES), location: HOME.location, flexible: random.chance(0.5) };
  return [
    { kind: "reservation", name: "reserved", quantity: random.between(1, 3), ...size, ...ending() },
    { kind: "savingsPlan", name: "plan", quantity: random.pick([0, 0.05, 0.3]), discount: 0.3, ...ending() },
  ];
}

/** Gives the field for a class. The units, and what other people use of them, change while the story goes on. */
function reserveCapacity(stage: Stage, random: Random) {
  const { azure } = stage.world;
  const place = { group: "steady", size: random.pick(SIZES)!, zone: random.pick(["1", "2", "3"]) };
  const reserve = (quantity: number) =>
    azure.control({ kind: "capacityReservation", ...place, quantity, usedByOthers: random.between(0, 1) });
  reserve(random.between(2, 4));
  stage.spell(random.between(1, 5) * MINUTE, () => {
    stage.stir("user: changes a capacity reservation");
    reserve(random.between(0, 4));
  });
  stage.count("user: reserves capacity");
  stage.atCalm.push(() => {
    if (azure.machinesEverMade().some(({ reservationGroupID }) => reservationGroupID))
      stage.count("path: a machine joins a capacity reservation group");
  });
  return { capacityReservationGroupID: reservationGroupId(place.group) };
}

function drawCaps(random: Random, has: Focus) {
  if (has("a cap on nodes", random.chance(0.15))) return { nodes: random.between(2, 4) };
  return has("a cap on the price", random.chance(0.12)) ? { pricePerHour: random.between(2, 5) / 10 } : {};
}

/** A Node that is not Joinery's, and takes no pods. */
const systemNode = (index: number): Node =>
  manifest("Node", `system-${index}`, {
    spec: { providerID: `other://system-${index}`, taints: [{ key: "CriticalAddonsOnly", effect: "NoSchedule" }] },
    status: { capacity: { cpu: "2", memory: "8Gi", pods: "30" }, allocatable: { cpu: "2", memory: "8Gi", pods: "30" } },
  });

type Table = [name: string, [weight: number, Happening]][];

/** Each seed has a few favourites, so that rare things come together and come again. */
const withFavourites = (random: Random, has: Focus, table: Record<string, [number, Happening]>): Table =>
  Object.entries(table).map(([name, [weight, act]]) => [
    name,
    [has(name) ? 500 : weight * (random.chance(0.15) ? 10 : 1), act],
  ]);

function happen(stage: Stage, kind: string, entries: Table): void {
  let left = stage.world.random.fraction() * entries.reduce((sum, [, [weight]]) => sum + weight, 0);
  const [name, [, act]] = entries.find(([, [weight]]) => (left -= weight) < 0)!;
  stage.stir(`${kind}: ${name}`);
  if (act(stage) === false) stage.world.remark("  (nothing to act on)");
  else stage.count(`${kind}: ${name}`);
}

/** Something happens now, or else in the middle of a pass, between two of its calls. */
function nowOrMidPass(stage: Stage, act: () => void): void {
  const { random, clock } = stage.world;
  if (random.chance(0.6)) return act();
  trap(stage, (when) => {
    clock.after(0, act);
    return { kind: "delay", when, forMs: random.pick([1, 1, 2 * SECOND])! };
  });
}

/** Users apply again what a restore lost, and take away what would rightly keep pods waiting or nodes turning over for ever. */
function makePeace(stage: Stage, pools: Stored[]): void {
  const { cluster, world } = stage;
  cluster.add(...pools.filter(({ kind, metadata }) => !cluster.api.get(kind, metadata.name)));
  endAwkwardWork(stage);
  for (const pool of cluster.list("NodePool")) {
    const limits = pool.metadata.name === "general" ? null : undefined;
    askForHeadroom(stage, pool, null, null);
    if (pool.metadata.name === "away" && stage.awayRetiredAtMs < Infinity) cluster.delete(pool);
    else cluster.patch(pool, { spec: { limits, template: { spec: { expireAfter: "Never" } } } });
  }
  // Such a claim waits for its user, as the machine that it names is not Joinery's to delete.
  for (const claim of cluster.claims()) if (claim.metadata.name.startsWith("copy-")) cluster.forceDelete(claim);
  cluster.delete(...cluster.claims().filter(isLaunchTest));
  if (Object.keys(stage.caps).length > 0) world.configure({ caps: (stage.caps = {}) });
}

const CLAIMS_EVERY = 13;
/** In three of this many seeds, every kind is followed by a watch, as in a large cluster. */
const FOLLOWED_EVERY = 7;
/** These have so many other Nodes that the app takes the ways of a large cluster. */
const LARGE_EVERY = 53;

/** Of three seeds, one has agent pools, one has machines, and one has machines in batches. */
const aksSettingsOf = (seed: number) =>
  ([{}, { aksNodes: "machines" }, { aksNodes: "machines", aksBatches: "on" }] as const)[seed % 3];

/** `focus` names parts that the story is to have, or to have often: users' edits, faults, workloads and features. */
export function playSeed(seed: number, wantsStory: boolean, focus: string[] = []): Promise<Outcome> {
  const draws = new Random(-seed - 2);
  const has = focusOn(focus);
  // The lasting stories take turns, so that a few seeds cover them all.
  const turn =
    seed % LASTING_EVERY === 0 && focus.length === 0 ? (seed / LASTING_EVERY) % Object.keys(LASTING).length : -1;
  const lasting = Object.keys(LASTING).find((name, index) => has(name, index === turn));
  if (lasting) {
    const stage = new Stage(seed, aksSettingsOf(seed), has);
    return play(stage, () => playLasting(lasting, stage, draws), wantsStory);
  }
  // Adoption takes no heed of caps.
  const inherits = has("adoption", seed % INHERITED_EVERY === 4 && focus.length === 0);
  const stage = new Stage(seed, { ...aksSettingsOf(seed), caps: inherits ? {} : drawCaps(draws, has) }, has);
  const { world, cluster } = stage;
  const { random } = world;
  if (seed % FOLLOWED_EVERY < 3) cluster.api.cheapListSize = 0;
  const [users, faults] = [withFavourites(draws, has, USERS), withFavourites(draws, has, FAULTS)];

  return play(
    stage,
    async () => {
      if (inherits) await inheritNodes(stage, ["general-a", "general-b"].slice(draws.between(0, 1)));
      const reserved =
        has("a capacity reservation", seed % RESERVED_EVERY === 1) && reserveCapacity(stage, new Random(seed));
      const pools = drawPools(stage, draws, reserved || {});
      cluster.add(...pools, ...drawWorkloads(stage, draws));
      if (inherits) {
        const [waitMs, forMs, releaseAfterMs] = [2, 3, 1].map((most) => draws.between(0, most * MINUTE));
        const changeMind = () => stage.spell(waitMs, () => goBack(stage, MINUTE + forMs, releaseAfterMs));
        stage.spell(draws.between(0, MINUTE), () => adoptNodes(stage, changeMind));
      }
      if (seed % CLAIMS_EVERY === 5) {
        const { stored, workload } = withClaims(new Random(seed));
        pools.push(...stored);
        cluster.add(...stored, workload);
        stage.count("user: claims devices");
      }
      if (has("requests", seed % REQUESTS_EVERY === 2)) {
        askForNodes(stage, "train", 3 + (seed % 3), seed % 2 === 0 ? "run" : "give up");
        askForNodes(stage, "tune", 1, seed % 4 === 0 ? "never run" : "run");
        if (seed % 2 === 1) stage.atCalm.push(sellOut(stage, 1));
        stage.count("user: asks for nodes together");
      }
      if (has("spare room", seed % ROOM_EVERY === 3)) {
        const room = spareRoom(1 + (seed % 4));
        pools.push(...room);
        cluster.add(...room);
        if (seed % 2 === 0) askForHeadroom(stage, cluster.get("NodePool", "general"), "0%", "100%");
        stage.count("user: keeps spare room");
      }
      const isLarge = has("a large cluster", seed % LARGE_EVERY === 6);
      for (let index = 0; index < (isLarge ? 500 : 1); index++) cluster.kubelets.start(systemNode(index));
      if (isLarge) stage.count("user: has 500 other nodes");
      if (seed % COMMITTED_EVERY === 0) world.applyCommitments(drawCommitments(new Random(seed), world.nowMs));
      if (has("a pause", seed % PAUSED_EVERY === 2)) pauseForAWhile(stage, new Random(seed));
      if (draws.chance(0.08)) runKaito(stage);
      if (has("the app dies holding a Node", draws.chance(0.1))) dieHoldingNode(stage);
      takeBackup(stage);
      if (random.chance(0.6)) await world.runFor(random.between(30, 70) * SECOND);
      for (let acts = random.between(4, 7); acts > 0; acts--) {
        if (random.chance(0.9))
          random.pick(has("a late pod") ? USER_TRAPS : [...TRAPS, ...TRAPS, ...USER_TRAPS])!(stage);
        await world.runFor(random.between(0, random.pick([2, 20, 60, 120])! * SECOND));
        if (random.chance(0.7)) nowOrMidPass(stage, () => happen(stage, "user", users));
        nowOrMidPass(stage, () => takeBackup(stage));
        await world.runFor(random.between(0, random.pick([1, 10, 40])! * SECOND));
        if (random.chance(0.9)) nowOrMidPass(stage, () => happen(stage, "fault", faults));
      }
      await world.runFor(MINUTE);
      do {
        for (const undo of stage.atCalm.splice(0)) undo();
        await world.runFor(Math.max(stage.faultsUntilMs - world.nowMs, 3 * SECOND));
      } while (world.nowMs < stage.faultsUntilMs || stage.atCalm.length > 0);
      stage.stir("faults stop");
      makePeace(stage, pools);
      if (inherits || stage.needsAdoption) await adoptTheRest(stage);
      await checkCalm(stage, QUIET_MS);
    },
    wantsStory,
  );
}
