// Faults that are never lifted. Each is a symptom, and the part of Azure whose machines have it.
import type { AzureMachine } from "../../sandbox/azure/types.ts";
import { HOUR, MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import type { Random } from "../../sandbox/simulate/random.ts";
import type { Node, Pod, Taint } from "../../shared/api/core/kubernetes.ts";
import { LABEL } from "../../shared/api/names.ts";
import { INITIALIZATION_TTL_MS, registrationTtlMs } from "./checks/witness.ts";
import { AWAY, GPU_SIZE, SIZES, type Stage } from "./stage.ts";

export const AGENT_TAINT: Taint = { key: "example.com/agent", effect: "NoSchedule" };
const UNDECLARED_TAINT: Taint = { key: "example.com/undeclared", effect: "NoSchedule" };
const FOR_EVER = 1e9;

/** With nothing in it, it is everywhere. */
export interface Where {
  zone?: string;
  size?: string;
  spot?: boolean;
  subscriptionID?: string;
}

export const PLACES = {
  everywhere: () => ({}),
  "in one zone": (random: Random) => ({ zone: random.pick(["1", "1", "2", "3"]) }),
  "in one size": (random: Random) => ({ size: random.pick([SIZES[0], SIZES[0], SIZES[1]]) }),
  "on spot": () => ({ spot: true }),
  "in one subscription": () => ({ subscriptionID: AWAY.subscriptionID }),
  "on GPU nodes": () => ({ size: GPU_SIZE }),
} satisfies Record<string, (random: Random) => Where>;

const isIn = (where: Where, machine: AzureMachine) =>
  Object.entries(where).every(([key, value]) => value === (key === "size" ? machine.size.name : machine[key]));

/** Whether the pod has nowhere else to go. */
export function isConfinedTo(where: Where, { spec }: Pod): boolean {
  if (where.size === GPU_SIZE) return spec.containers[0].resources?.limits?.["nvidia.com/gpu"] !== undefined;
  // A zone that has Nodes counts in a spread, whether they work or not.
  if (where.zone)
    return Boolean(spec.topologySpreadConstraints ?? spec.nodeSelector?.[LABEL.zone]?.endsWith(where.zone));
  return Object.keys(where).length === 0;
}

function onStart({ world }: Stage, where: Where, act: (nodeName: string) => void): void {
  world.azure.onMachine(({ change, machine }) => change === "started" && isIn(where, machine) && act(machine.name));
}

function alterNodes({ world, cluster }: Stage, where: Where, alter: (node: Node) => Node): void {
  cluster.alterNode = (node) =>
    world.azure.machines().some((each) => each.name === node.metadata.name && isIn(where, each)) ? alter(node) : node;
}

/** The agent that lifts a pool's start-up taint, from every Node but those named. */
export function runAgent({ world, cluster, agentFailsOn }: Stage): void {
  cluster.api.watch("Node", (node) => {
    if (!node?.spec.taints?.some(({ key }) => key === AGENT_TAINT.key)) return;
    world.clock.after(20 * SECOND, () => {
      const taints = cluster.api.current(node)?.spec.taints?.filter(({ key }) => key !== AGENT_TAINT.key);
      if (taints && !agentFailsOn.has(node.metadata.name)) cluster.api.amend(node, { spec: { taints } });
    });
  });
}

export interface Symptom {
  places: (keyof typeof PLACES)[];
  /** How long it takes for a machine to be known as a failure. */
  showsAfterMs(stage: Stage): number;
  begin(stage: Stage, where: Where): void;
}

const ANYWHERE: Symptom["places"] = ["everywhere", "in one zone", "in one size", "on spot", "in one subscription"];
const atOnce = () => MINUTE;
const atRegistration = ({ cluster }: Stage) => Math.max(...cluster.list("NodePool").map(registrationTtlMs));
const atInitialization = () => INITIALIZATION_TTL_MS;

const refusal = (code: string, message?: string): Symptom => ({
  places: ["everywhere", "in one size", "in one size", "in one subscription"],
  showsAfterMs: atOnce,
  begin: ({ world }, where) => world.azure.control({ kind: "refuseCreate", count: FOR_EVER, code, message, ...where }),
});

export const SYMPTOMS: Record<string, Symptom> = {
  "the network is dead": {
    places: ["in one zone"],
    showsAfterMs: atRegistration,
    begin(stage, where) {
      const cutOff = (name: string) => stage.cluster.kubelets.cutOff(name);
      for (const machine of stage.world.azure.machines()) if (isIn(where, machine)) cutOff(machine.name);
      onStart(stage, where, cutOff);
    },
  },
  "machines never join": {
    places: ANYWHERE,
    showsAfterMs: atRegistration,
    begin: (stage, where) => onStart(stage, where, (name) => stage.cluster.kubelets.cutOff(name)),
  },
  "nodes never turn Ready": {
    places: ANYWHERE,
    showsAfterMs: atInitialization,
    begin: (stage, where) => onStart(stage, where, (name) => stage.cluster.kubelets.breakNetworkPlugin(name)),
  },
  "a start-up taint stays": {
    places: ANYWHERE,
    showsAfterMs: atInitialization,
    begin: (stage, where) => onStart(stage, where, (name) => stage.agentFailsOn.add(name)),
  },
  "nodes have an undeclared taint": {
    places: ANYWHERE,
    showsAfterMs: () => 10 * MINUTE,
    begin: (stage, where) =>
      alterNodes(stage, where, (node) => ({
        ...node,
        spec: { ...node.spec, taints: [...(node.spec.taints ?? []), UNDECLARED_TAINT] },
      })),
  },
  "no device plugin starts": {
    places: ["on GPU nodes"],
    showsAfterMs: atOnce,
    begin(stage, where) {
      const noGpu = (resources) => ({ ...resources, "nvidia.com/gpu": undefined });
      alterNodes(stage, where, ({ status, ...node }) => ({
        ...node,
        status: { ...status, capacity: noGpu(status!.capacity), allocatable: noGpu(status!.allocatable) },
      }));
    },
  },
  "Azure has no capacity": {
    places: ["on spot", ...ANYWHERE],
    showsAfterMs: atOnce,
    begin: ({ world }, where) => world.azure.control({ kind: "capacity", available: false, ...where }),
  },
  "a policy refuses machines": refusal("RequestDisallowedByPolicy"),
  "the image cannot boot": refusal("BadRequest", "The selected VM size cannot boot Hypervisor Generation '2'."),
  "Azure answers 403": {
    places: ["in one subscription"],
    showsAfterMs: atOnce,
    begin(stage, where) {
      stage.isOutOfReach = (machine) => isIn(where, machine);
      stage.world.azure.control({ kind: "outage", forMs: 1000 * HOUR, status: 403, ...where });
    },
  },
};
