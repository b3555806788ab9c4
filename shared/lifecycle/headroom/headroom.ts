// A pool's headroom as a source of room.
import { parseHeadroom, type HeadroomSettings } from "../../api/resources/headroom.ts";
import type { PodTemplate, Taint } from "../../api/core/kubernetes.ts";
import { ANNOTATION, LABEL, TAINT } from "../../api/names.ts";
import type { NodePool } from "../../api/resources/node-pool.ts";
import { formatResources } from "../../api/core/quantity.ts";
import { attemptOf, nodeOf, ourClaims, ourPools, poolOf } from "../../model/claims.ts";
import { warn } from "../../model/effects.ts";
import { podsOn, type Facts } from "../../model/facts.ts";
import { isDeleting } from "../../model/objects.ts";
import { isMovable } from "../../model/workloads/pods.ts";
import { MOST_VIRTUAL_PODS, sourceKeyOf, virtualPods, type RoomSource } from "../../model/room/room.ts";
import { digest } from "../../util/digest.ts";
import { counted, dollars, figure, sumOf } from "../../util/figures.ts";
import { BoundedMap, cached, perObject } from "../../util/memo.ts";
import { roomCost } from "../room/cost.ts";
import { ORDER } from "../room/place-room.ts";
import { REMEMBER_MS, type Arrivals } from "./arrivals.ts";
import { largestFirst, shapeOf, sizeOf, type Shape } from "./shapes.ts";
import { sizeHeadroom, type Sizing } from "./sizing.ts";

/** The budget moves with the pool's price, and is followed in steps of this ratio. */
const BUDGET_STEP = 1.1;
const MAY_LACK = 1 / 3;

export const headroomPools = (facts: Facts): { pool: NodePool; settings: HeadroomSettings }[] =>
  ourPools(facts).flatMap((pool) => {
    const settings = parseHeadroom(pool.metadata.annotations);
    const isOn = settings && "waits" in settings && pool.spec.replicas === undefined && !isDeleting(pool);
    return isOn ? { pool, settings } : [];
  });

/** The price of the pool's nodes that run pods, and the size of those pods. */
function workOf(facts: Facts, pool: NodePool) {
  const working = ourClaims(facts)
    .filter((claim) => poolOf(facts, claim) === pool && !isDeleting(claim))
    .map((claim) => ({ claim, size: sizeOn(podsOn(facts, nodeOf(facts, claim))) }))
    .filter(({ size }) => size > 0);
  const price = sumOf(working, ({ claim }) => attemptOf(facts, claim)?.pricePerHour ?? 0);
  return { price, size: sumOf(working, ({ size }) => size) };
}

const sizeOn = perObject((pods: Facts["pendingPods"]) => sumOf(pods.filter(isMovable), (pod) => sizeOf(shapeOf(pod))));

const budgetOf = ({ budget }: HeadroomSettings, price: number): number =>
  "dollars" in budget ? budget.dollars : budget.share * price;

/** Bursts change every few minutes at most, and passes come far more often. */
const sizings = new BoundedMap<Sizing>(200);
const digestOf = perObject((bursts: Arrivals["bursts"]) => digest(12, bursts));

export function headroomSource(
  facts: Facts,
  pool: NodePool,
  settings: HeadroomSettings,
  arrivals: Arrivals | undefined,
): RoomSource {
  const { shapes = {}, bursts: all = [] } = arrivals ?? {};
  const bursts = all.filter(({ atMs }) => atMs > facts.nowMs - REMEMBER_MS);
  const work = workOf(facts, pool);
  const budget = budgetOf(settings, work.price);
  // Room is taken to cost what the pool's pods do. With none to go by, the prices of its own nodes bound it.
  const affordable = work.price > 0 ? (budget / work.price) * work.size : budget > 0 ? Infinity : 0;
  const most = BUDGET_STEP ** Math.floor(Math.log(affordable) / Math.log(BUDGET_STEP));
  const { room, waits, isCapped } = cached(sizings, [digestOf(all), bursts.length, settings.waits, most].join(), () =>
    sizeHeadroom(bursts, shapes, settings.waits, most),
  );

  let left = MOST_VIRTUAL_PODS;
  const sets = largestFirst(room, shapes).map(([id, wanted]) => {
    const count = Math.min(wanted, left);
    left -= count;
    return { template: templateOf(pool, shapes[id]!), count };
  });
  const percent = (share: number) => `${figure(100 * share, 2)}%`;
  const made = counted(
    sumOf(bursts, (burst) => burst.made),
    "pod",
  );
  const remark =
    bursts.length === 0
      ? "The pool has not grown in the last day, so there is nothing to size headroom by"
      : `Of the last ${made}, ${percent(waits)} would have waited with this room alone. The target is ${percent(settings.waits)}, and the budget ${dollars(budget)} an hour`;
  const overBudget = `Headroom cannot meet ${ANNOTATION.headroomWaits} within ${ANNOTATION.headroomBudget}. See joinery status`;
  return {
    ...virtualPods(pool, `headroom-${pool.metadata.name}`, sets),
    order: ORDER.headroom,
    mayLack: MAY_LACK,
    remark: isCapped ? `${remark}, which is too little for it` : remark,
    mostForOwnNodes: (now) => budgetOf(settings, workOf(now, pool).price) - roomCost(now, sourceKeyOf(pool)).besidePods,
    report: () => (isCapped ? [warn(pool, "HeadroomLimited", overBudget)] : []),
  };
}

function templateOf(pool: NodePool, { requests, nodeSelector, nodeAffinity, toleratesSpot }: Shape): PodTemplate {
  const taints: Taint[] = [...(pool.spec.template.spec.taints ?? []), ...(toleratesSpot ? [TAINT.aksSpot] : [])];
  return {
    spec: {
      containers: [{ name: "room", resources: { requests: formatResources(requests) } }],
      nodeSelector: { ...nodeSelector, [LABEL.nodePool]: pool.metadata.name },
      affinity: nodeAffinity && { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: nodeAffinity } },
      tolerations: taints.map(({ key }) => ({ key, operator: "Exists" })),
    },
  };
}
