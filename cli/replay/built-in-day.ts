// The day that is played when none is given.
import { GPU, requestsInRow, type DemandRow } from "../../shared/report/demand/rows.ts";
import { daemonsOf, loadOf } from "../../shared/scheduling/pods/daemons.ts";
import { idOf, namespaceOf } from "../../shared/scheduling/pods/pod-terms.ts";
import { specRequests } from "../../shared/scheduling/pods/requests.ts";
import { poolOffersOf } from "../../shared/scheduling/supply/offers.ts";
import type { PlanPool } from "../../shared/scheduling/types.ts";
import { parseResources } from "../../shared/api/core/quantity.ts";
import { sumOf } from "../../shared/util/figures.ts";
import {
  arrivalS,
  dailyTraffic,
  inOrder,
  logBetween,
  serviceRequests,
  serviceRows,
  type Traffic,
  type Workload,
} from "../../sandbox/replay/generate.ts";
import { Random } from "../../sandbox/simulate/random.ts";
import { UsageError } from "../errors.ts";
import type { Objects } from "../manifests/manifests.ts";
import { admissionBy } from "../plan/admission.ts";
import { podsWanted } from "../plan/pods.ts";
import type { PreparedCluster } from "./cluster.ts";
import { workloadsIn } from "./templates.ts";

const SERVICES = { shared: 14, forOnePool: 3 };
const JOBS = { shared: 8, forOnePool: 6 };
/** Of a pool's limits. The rest is for overhead, rollouts and jobs. */
const SHARE_OF_LIMIT = 0.4;
/** In millicores, and in MiB. */
const LEAST_ROOM = 100;

/** The manifests' own workloads, if they have any, and otherwise made-up ones that suit their pools. */
export function builtInDay(
  objects: Objects,
  cluster: PreparedCluster,
  seed: number,
): { rows: DemandRow[]; title: string } {
  const random = new Random(seed);
  const traffic = dailyTraffic(random);
  if (workloadsIn(objects).length > 0)
    return { rows: inOrder(ownRows(random, traffic, objects)), title: "your workloads on the built-in daily curve" };

  const pools = cluster.pools
    .map((pool) => roomIn(pool, cluster))
    .filter(({ largest, total }) =>
      [largest, total].every(({ cpuMilli, memoryMiB }) => Math.min(cpuMilli, memoryMiB) >= LEAST_ROOM),
    );
  if (pools.length === 0)
    throw new UsageError("No pool has room for the built-in day; raise its limits, replicas or sizes");
  const open = pools.filter(({ isOpen }) => isOpen);
  const rows = pools.filter(({ isOpen }) => !isOpen).flatMap((room) => madeUpRows(random, traffic, room, room.name));
  const [roomiest] = open.sort((a, b) => b.total.cpuMilli - a.total.cpuMilli || 0);
  return {
    rows: inOrder([...(roomiest ? madeUpRows(random, traffic, roomiest) : []), ...rows]),
    title: "the built-in day",
  };
}

/** Replicas are a Deployment's peak. A StatefulSet stays as it is, and a Job runs once. */
function ownRows(random: Random, traffic: Traffic, objects: Objects): DemandRow[] {
  const admit = admissionBy(objects);
  return workloadsIn(objects).flatMap((each) => {
    const workload = {
      workload: idOf(each),
      ...requestsInRow(specRequests(admit(each.spec.template.spec, namespaceOf(each)))),
    };
    const replicas = podsWanted(each);
    if (each.kind === "Job") return jobRow(random, traffic, workload, replicas);
    if (each.kind !== "Deployment" || replicas === 0) return { ...workload, atS: 0, replicas };
    return serviceRows(random, workload, replicas, traffic, random.chance(0.5));
  });
}

const jobRow = (random: Random, traffic: Traffic, job: Workload, replicas: number): DemandRow => ({
  ...job,
  atS: arrivalS(random, traffic),
  replicas,
  runS: logBetween(random, 300, 3 * 3600),
});

/** What a pool's largest node and the whole pool can hold, and whether an ordinary pod belongs there. */
function roomIn(planPool: PlanPool, { daemonSets }: PreparedCluster) {
  const { metadata, spec } = planPool.pool;
  const { offers } = poolOffersOf(planPool);
  const overhead = requestsInRow(loadOf(daemonsOf(daemonSets, [])));
  const bySize = offers.map(({ type }) => requestsInRow(type.allocatable)).sort((a, b) => a.cpuMilli - b.cpuMilli);
  // A static pool buys its cheapest size.
  const node = spec.replicas === undefined ? bySize.at(-1) : offers[0] && requestsInRow(offers[0].type.allocatable);
  const { cpuMilli = 0, memoryMiB = 0 } = node ?? {};
  const largest = { cpuMilli: cpuMilli - overhead.cpuMilli, memoryMiB: memoryMiB - overhead.memoryMiB };
  const { nodes: mostNodes = Infinity, ...limits } = parseResources(spec.limits);
  const limit = requestsInRow({ cpu: Infinity, memory: Infinity, [GPU]: Infinity, ...limits });
  const nodes = Math.min(spec.replicas ?? Infinity, mostNodes);
  const total = {
    cpuMilli: Math.min(limit.cpuMilli, nodes * largest.cpuMilli),
    memoryMiB: Math.min(limit.memoryMiB, nodes * largest.memoryMiB),
    gpus: Math.min(limit.gpus, nodes),
  };
  const isForGpus = bySize.every(({ gpus }) => gpus > 0);
  const repels = spec.template.spec.taints?.some(({ effect }) => effect !== "PreferNoSchedule");
  const isOpen = !isForGpus && !repels && offers.some(({ offering }) => offering.taints.length === 0);
  return { name: metadata.name, largest, total, isForGpus, isOpen };
}

function madeUpRows(
  random: Random,
  traffic: Traffic,
  { largest, total, isForGpus }: ReturnType<typeof roomIn>,
  pool?: string,
): DemandRow[] {
  const scope = pool ? "forOnePool" : "shared";
  const workload = (kind: string, index: number, scale: number): Workload => {
    const { cpuMilli, memoryMiB } = serviceRequests(random);
    const most = (resource: keyof typeof largest) => Math.floor(Math.min(largest[resource] / 2, total[resource] / 10));
    return {
      workload: [pool, kind, index + 1].filter(Boolean).join("-"),
      cpuMilli: Math.min(cpuMilli * scale, most("cpuMilli")),
      memoryMiB: Math.min(memoryMiB * scale, most("memoryMiB")),
      gpus: isForGpus ? 1 : 0,
      pool,
    };
  };
  const jobs = Array.from({ length: JOBS[scope] }, (_, index) =>
    jobRow(random, traffic, workload("job", index, 2), isForGpus ? 1 : random.between(1, 3)),
  );
  if (isForGpus) return jobs;

  const services = Array.from({ length: SERVICES[scope] }, (_, index) => ({
    service: workload("service", index, 1),
    peak: logBetween(random, 3, 20),
  }));
  const shareOf = (resource: keyof typeof largest) =>
    (SHARE_OF_LIMIT * total[resource]) / sumOf(services, ({ service, peak }) => service[resource] * peak);
  const scale = Math.min(1, shareOf("cpuMilli"), shareOf("memoryMiB"));
  const rowsOf = ({ service, peak }: (typeof services)[number]) =>
    serviceRows(random, service, Math.round(peak * scale), traffic, random.chance(0.3));
  return [...services.flatMap(rowsOf), ...jobs];
}
