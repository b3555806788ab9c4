// A buffer has its room, and keeps no node that it could do without. Worked out from the cluster alone.
import { buffer } from "../../../sandbox/simulate/builders.ts";
import { isReady } from "../../../sandbox/simulate/kube/conditions.ts";
import { hasFinished } from "../../../sandbox/simulate/kube/server.ts";
import { ANNOTATION } from "../../../shared/api/names.ts";
import { parseQuantity } from "../../../shared/api/core/quantity.ts";
import { podRequests } from "../../../shared/scheduling/pods/requests.ts";
import { sumOf } from "../../../shared/util/figures.ts";
import type { Stage } from "../stage.ts";

const CPU = 1000;

export const spareRoom = (replicas: number) => buffer("spare", replicas, { cpu: `${CPU}m`, memory: "1Mi" });

export const askForHeadroom = ({ cluster }: Stage, pool, waits: string | null, budget: string | null) =>
  cluster.patch(pool, {
    metadata: { annotations: { [ANNOTATION.headroomWaits]: waits, [ANNOTATION.headroomBudget]: budget } },
  });

export const sparePods = ({ cluster }: Stage): number => cluster.api.get("CapacityBuffer", "spare")?.spec.replicas ?? 0;

/** For how many of the buffer's pods there is room on these Nodes, or on all. */
export function roomFor({ cluster }: Stage, nodes = cluster.nodes()): number {
  const open = nodes.filter(
    (node) => isReady(node) && !node.spec.taints?.some(({ effect }) => effect === "NoSchedule"),
  );
  return sumOf(open, ({ metadata, status }) => {
    const pods = cluster.api.podsOn(metadata.name).filter((pod) => !hasFinished(pod));
    const free = parseQuantity("cpu", status.allocatable.cpu) - sumOf(pods, (pod) => podRequests(pod).cpu ?? 0);
    return Math.max(0, Math.floor(free / CPU));
  });
}

/** Whether the buffer would lack room without this Node. */
export const isNeededForRoom = (stage: Stage, name: string | undefined): boolean =>
  sparePods(stage) > 0 &&
  roomFor(
    stage,
    stage.cluster.nodes().filter(({ metadata }) => metadata.name !== name),
  ) < sparePods(stage);
