// A node's price, shared among its pods by their requests, as the OpenCost specification describes.
import { isDeepStrictEqual } from "node:util";
import type { Pod } from "../../api/core/kubernetes.ts";
import { LABEL } from "../../api/names.ts";
import { uidOf } from "../../model/objects.ts";
import { namespaceOf } from "../../scheduling/pods/pod-terms.ts";
import { podRequests } from "../../scheduling/pods/requests.ts";
import { sumOf } from "../../util/figures.ts";
import { cached, perObject } from "../../util/memo.ts";
import { parseTime } from "../../util/time.ts";
import { amountsOf } from "../status/node-rows.ts";
import { bounded, lineName, MACHINES, PER_DOLLAR, ROOM, Sum, type Line } from "./lines.ts";
import type { Life } from "./stored.ts";

const RESOURCES = ["cpu", "memory", "gpus"] as const;
type Amounts = Record<(typeof RESOURCES)[number], number>;

/** OpenCost's default rates for a core, a GiB and a GPU. Only their ratios count: they are scaled to the node's price. */
const WEIGHTS = { cpu: 0.031611 / 1000, memory: 0.004237 / 2 ** 30, gpus: 0.95 };
const LONGEST_NAME = 253;

/** A Deployment and a CronJob are known by how they name what they make. */
function workloadOf({ metadata, spec }: Pod): string {
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  if (!owner) return metadata.name;
  const without = (name: string, end = "") => (name.endsWith(`-${end}`) ? name.slice(0, -end.length - 1) : name);
  if (owner.kind === "Node") return without(metadata.name, spec.nodeName);
  if (owner.kind === "Job") return owner.name.replace(/-\d{8}$/, "");
  return without(owner.name, metadata.labels?.[LABEL.templateHash]);
}

export const workloadName = (pod: Pod): string => `${namespaceOf(pod)}/${workloadOf(pod).slice(0, LONGEST_NAME)}`;

const linesFor = (pod: Pod): string[] => [
  lineName("namespace", namespaceOf(pod)),
  lineName("workload", workloadName(pod)),
  ...Object.entries(pod.metadata.labels ?? {}).map(([key, value]) => lineName(`label:${key}`, value)),
];

const replicaLines = new WeakMap<object, string[]>();

/** The lines that a pod counts towards. In the index, pods that differ only in name share their list of owners. */
function linesOf(pod: Pod): string[] {
  const owners = pod.metadata.ownerReferences;
  const isReplica = owners?.some(({ controller, kind }) => controller && kind !== "Node");
  return isReplica ? cached(replicaLines, owners!, () => linesFor(pod)) : linesFor(pod);
}

/** A pod counts from when its kubelet takes it, so pulling its image counts, and waiting for a node does not. */
export const startedAtMs = (pod: Pod): number | undefined => parseTime(pod.status?.startTime);

export const lastStartMs = perObject((pods: Pod[]) => Math.max(0, ...pods.map((pod) => startedAtMs(pod) ?? 0)));

/** Billionths of a dollar an hour, and the lines that they count towards. */
export interface Share {
  names: string[];
  list: number;
  net: number;
}

/** The part of a node's price that these requests stand for. `all` is what its pods ask for together. */
function partOf({ node }: Life, asked: Amounts, all: Amounts): number {
  if (!node) return 0;
  const worth = (name: keyof Amounts) => WEIGHTS[name] * (name === "gpus" ? node.cards : node[name]);
  const part = sumOf(
    [...RESOURCES],
    (name) => asked[name] && (worth(name) * asked[name]) / Math.max(node[name], all[name]),
  );
  return part / sumOf([...RESOURCES], worth) || 0;
}

function sharesAmong(life: Life, asked: (Amounts & { names: string[] })[]): Share[] {
  const all = { cpu: 0, memory: 0, gpus: 0 };
  for (const each of asked) for (const name of RESOURCES) all[name] += each[name];
  return asked.map((each) => {
    const part = partOf(life, each, all) * PER_DOLLAR;
    return { names: each.names, list: Math.floor(part * life.list), net: Math.floor(part * life.net) };
  });
}

export const sharesOf = (life: Life, pods: Pod[]): Share[] =>
  sharesAmong(
    life,
    pods.filter(startedAtMs).map((pod) => {
      const { cpu, memory, gpus } = amountsOf(podRequests(pod));
      return { names: linesOf(pod), cpu, memory, gpus: gpus + (life.claimedGpus?.[uidOf(pod)] ?? 0) };
    }),
  );

const roomShares = (life: Life): Share[] =>
  sharesAmong(life, life.room?.map((each) => ({ ...each, names: [lineName(ROOM, each.source)] })) ?? []);

export const machineShare = ({ pool, list, net }: Life): Share => ({
  names: [lineName(MACHINES, pool)],
  list: Math.round(list * PER_DOLLAR),
  net: Math.round(net * PER_DOLLAR),
});

export const poolShare = ({ pool }: Life, shares: Share[]): Share => ({
  names: [lineName("pool", pool)],
  list: sumOf(shares, ({ list }) => list),
  net: sumOf(shares, ({ net }) => net),
});

export interface Running {
  life: Life;
  pods: Pod[];
}

/** The hourly rates of a whole cluster. It works only on the machines that have changed since it was last asked. */
export class Rates {
  readonly #sum = new Sum();
  #machines = new Map<string, Running & { shares: Share[] }>();
  #lines: Line[] = [];

  of(running: Map<string, Running>): Line[] {
    const changes = new Map<string[], [number, number]>();
    const count = (shares: Share[], sign: number) => {
      for (const { names, list, net } of shares) {
        const change = cached(changes, names, (): [number, number] => [0, 0]);
        change[0] += sign * list;
        change[1] += sign * net;
      }
    };
    for (const [key, { life, pods, shares }] of this.#machines) {
      const now = running.get(key);
      if (now?.pods === pods && (now.life === life || isDeepStrictEqual(now.life, life))) continue;
      count(shares, -1);
      this.#machines.delete(key);
    }
    for (const [key, { life, pods }] of running) {
      if (this.#machines.has(key)) continue;
      const ofPods = sharesOf(life, pods);
      const shares = [...ofPods, poolShare(life, ofPods), machineShare(life), ...roomShares(life)];
      count(shares, 1);
      this.#machines.set(key, { life, pods, shares });
    }
    if (changes.size === 0) return this.#lines;
    for (const [names, [list, net]] of changes) for (const name of names) this.#sum.add(name, list, net);
    return (this.#lines = bounded(this.#sum.lines()));
  }
}
