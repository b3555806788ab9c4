// The packer knows only amounts, so a new node's devices are written as resources. Each way in which a pod's claims
// can be met takes devices from their driver's total, and one unit of a resource that only the sizes which suit it have.
import { isWholeGpu } from "../../api/core/devices.ts";
import type { DaemonSet } from "../../api/core/kubernetes.ts";
import { NVIDIA_GPU } from "../../api/names.ts";
import type { Resources } from "../../api/core/quantity.ts";
import type { InstanceType } from "../../catalog/types.ts";
import { digest } from "../../util/digest.ts";
import { cached, memoized, perObject } from "../../util/memo.ts";
import { daemonsOf } from "../pods/daemons.ts";
import type { Group } from "../pods/groups.ts";
import type { Need } from "../supply/need.ts";
import { poolLabels } from "../supply/node-template.ts";
import type { PlanInput, PlannedClaim, PlanPool } from "../types.ts";
import { allocate } from "./allocate.ts";
import { leftByDaemons } from "./daemon-claims.ts";
import { expectedDevices } from "./expected.ts";
import type { ClaimRequests } from "./requests.ts";
import type { Device, Devices } from "./types.ts";

/** No Kubernetes resource has a space in its name. */
const PREFIX = "devices ";
export const isDeviceResource = (name: string): boolean => name.startsWith(PREFIX);

const TOTAL = `${PREFIX}of `;
const WHOLE_GPUS = `${TOTAL}gpu.nvidia.com (whole)`;
/** Claims and requests for nvidia.com/gpu both take from this, so that no GPU is counted twice. */
const ANY_GPUS = `${PREFIX}that are GPUs`;
const UNLIMITED = 100_000;

function totalsOf(devices: Device[]): Resources {
  const totals: Resources = {};
  for (const { traits } of devices) {
    const name = isWholeGpu(traits) ? WHOLE_GPUS : TOTAL + traits.driver;
    totals[name] = (totals[name] ?? 0) + 1;
  }
  return totals;
}

/** What a new node's pods claim, given what they take from it. */
export function claimedIn(need: Need, resources: string[]): PlannedClaim["claimed"] {
  const totals = resources.filter((name, at) => need[at]! > 0 && name.startsWith(TOTAL));
  if (totals.length === 0) return undefined;
  const drivers = [...new Set(totals.map((name) => name.slice(TOTAL.length).split(" ")[0]!))];
  return { drivers, gpus: need[resources.indexOf(WHOLE_GPUS)] ?? 0 };
}

/** How a pod's claims are met on an empty node, and for how many such pods. */
interface Fit {
  id: string;
  ranks: number[];
  takes: Resources;
  copies: number;
}

function fitOn(devices: Device[], claims: ClaimRequests[]): Fit | undefined {
  const taken = new Set<Device>();
  let fit: Fit | undefined;
  for (let next; (next = allocate(claims, devices, taken)) && next.devices.length > 0;) {
    const takes = totalsOf(next.devices);
    const id = JSON.stringify([next.ranks, takes]);
    fit ??= { id, ranks: next.ranks, takes, copies: 0 };
    if (id !== fit.id) break;
    fit.copies++;
    for (const device of next.devices) taken.add(device);
  }
  // Where the totals say the same, pods with different claims can share one resource.
  const totals = totalsOf(devices);
  const isImplied = fit && Object.entries(fit.takes).some(([name, count]) => count * (fit.copies + 1) > totals[name]!);
  return isImplied ? { ...fit!, copies: UNLIMITED } : fit;
}

const sum = (takes: Resources) => Object.values(takes).reduce((total, count) => total + count, 0);

/** The earlier of `firstAvailable`, then the fewest devices. */
const bestFirst = (a: Fit, b: Fit) =>
  a.ranks.map((rank, at) => rank - b.ranks[at]!).find(Boolean) ?? sum(a.takes) - sum(b.takes);

interface Way {
  ranks: number[];
  takes: Resources;
  /** The resource that stands for it, and how much of that each size has. */
  name: string;
  room: Map<InstanceType, number>;
}

/** Each size's devices, less those that DaemonSets claim. */
function catalogOf(cluster: Devices, pools: PlanPool[], daemonSets: DaemonSet[]) {
  const claiming = daemonSets.filter(({ spec }) => spec.template.spec.resourceClaims?.length);
  const daemons = daemonsOf(claiming, []);
  const sizes = new Map<InstanceType, Device[]>();
  const shortened = new Set<InstanceType>();
  for (const { pool, instanceTypes } of pools) {
    const [own, taints] = [poolLabels(pool), pool.spec.template.spec.taints ?? []];
    for (const type of instanceTypes) {
      const labels = { ...own, ...type.labels };
      const all = expectedDevices(cluster, labels);
      if (all.length === 0) continue;
      const left = leftByDaemons(daemons, cluster, { labels, taints }, all);
      sizes.set(type, left);
      if (left.length < all.length) shortened.add(type);
    }
  }
  const id = digest(
    12,
    [...sizes].map(([{ name }, devices]) => [name, totalsOf(devices)]),
  );
  return { sizes, shortened, id, ways: new Map<string, Way[]>() };
}

/** A search for a move makes many plans for the same pools. */
const catalogs = perObject((cluster: Devices) =>
  perObject((pools: PlanPool[]) => perObject((daemonSets: DaemonSet[]) => catalogOf(cluster, pools, daemonSets))),
);

function waysFor(claims: ClaimRequests[], sizes: Map<InstanceType, Device[]>): Way[] {
  const fits = [...sizes].flatMap(([type, devices], place) => {
    const fit = fitOn(devices, claims);
    return fit ? [{ ...fit, type, place }] : [];
  });
  const ways = [...Map.groupBy(fits.sort(bestFirst), ({ id }) => id).values()].map((alike) => ({
    ranks: alike[0]!.ranks,
    takes: alike[0]!.takes,
    name: `${PREFIX}like ${digest(
      12,
      alike.map(({ place, copies }) => [place, copies]),
    )}`,
    room: new Map(alike.map(({ type, copies }) => [type, copies])),
  }));
  return ways.length > 0 ? ways : [{ ranks: [], takes: {}, name: `${PREFIX}that no size has`, room: new Map() }];
}

export type NewNodeDevices = ReturnType<typeof newNodeDevices>;

export function newNodeDevices(cluster: Devices, { pools, daemonSets }: PlanInput, groups: Group[]) {
  const { sizes, shortened, id, ways } = catalogs(cluster)(pools)(daemonSets);
  const waysOf = ({ devices }: Group): Way[] => {
    const claims = devices?.claims.filter(({ requests }) => requests.length > 0) ?? [];
    return claims.length > 0 ? cached(ways, claims.map((each) => each.id).join(), () => waysFor(claims, sizes)) : [];
  };
  const all = new Map(groups.flatMap(waysOf).map((way) => [way.name, way]));
  const isMixed = groups.some(({ rules }) => rules.requests[NVIDIA_GPU]);

  return {
    /** Equal wherever `roomOf` gives equal answers. */
    id,
    devicesOf: (type: InstanceType): Device[] => sizes.get(type) ?? [],
    isClaimedByDaemons: (type: InstanceType): boolean => shortened.has(type),
    suits: (group: Group, type: InstanceType): boolean =>
      waysOf(group).length === 0 || waysOf(group).some(({ room }) => room.has(type)),

    /** What one of the group's pods takes, in each way that it can be met, the best first. */
    takenBy: memoized((group: Group): Resources[] => {
      // A pod that is being moved needs no better devices than it has.
      const isHeld = ({ ranks }: Way) => Number(ranks.join() === group.devices?.held?.join());
      const claimed = waysOf(group)
        .toSorted((a, b) => isHeld(b) - isHeld(a))
        .map(({ name, takes }) => ({ ...takes, [name]: 1 }));
      return (claimed.length > 0 ? claimed : [{}]).map((takes: Resources) =>
        isMixed ? { ...takes, [ANY_GPUS]: (takes[WHOLE_GPUS] ?? 0) + (group.rules.requests[NVIDIA_GPU] ?? 0) } : takes,
      );
    }),

    roomOf(type: InstanceType): Resources {
      const room = { ...totalsOf(sizes.get(type) ?? []), [ANY_GPUS]: type.allocatable[NVIDIA_GPU] ?? 0 } as Resources;
      for (const [name, way] of all) room[name] = way.room.get(type) ?? 0;
      return room;
    },
  };
}
