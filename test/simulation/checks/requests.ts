// A ProvisioningRequest gets all its nodes or none. Worked out from the cluster alone.
import { deployment, provisioningRequest } from "../../../sandbox/simulate/builders.ts";
import { MINUTE, SECOND } from "../../../sandbox/simulate/clock.ts";
import { isTrue } from "../../../shared/api/core/conditions.ts";
import { ANNOTATION, CONSUMES_REQUEST } from "../../../shared/api/names.ts";
import { parseQuantity } from "../../../shared/api/core/quantity.ts";
import { sumOf } from "../../../shared/util/figures.ts";
import type { Stage } from "../stage.ts";
import { isGoing, type Witness } from "./witness.ts";

const RULE = "all or nothing";
const CPU = 1500;
const WORKER = { cpu: `${CPU}m`, memory: "1Mi" };
/** An attempt and its booking at their longest, and those of a request that inherits the node. */
const HELD_MS = 90 * MINUTE;
const GIVEN_BACK_MS = 3 * MINUTE;

const countOf = ({ spec }) => spec.podSets[0].count;
const isBooked = ({ metadata }) => metadata.annotations?.[ANNOTATION.booking] !== undefined;
const isOpen = (request) => !isTrue(request, "Failed") && !isTrue(request, "BookingExpired");
const holdsNodes = (request) =>
  isOpen(request) && (isTrue(request, "Provisioned") || !!request.status?.provisioningClassDetails?.startedAt);

export const openRequests = ({ cluster }: Stage) => cluster.list("ProvisioningRequest").filter(isOpen);
export const requestedPods = (stage: Stage): number => sumOf(openRequests(stage), countOf);
export const areNodesBooked = (stage: Stage): boolean => openRequests(stage).some(holdsNodes);

/** As Kueue would: the pods are made once the request is provisioned, and it is deleted if it has had to give up. */
export function askForNodes(stage: Stage, name: string, count: number, then: "run" | "never run" | "give up"): void {
  const { world, cluster } = stage;
  let isDone = false;
  cluster.api.watch("ProvisioningRequest", (request) => {
    if (request?.metadata.name !== name || isDone) return;
    const runs = then === "run" && isTrue(request, "Provisioned");
    const givesUp = then === "give up" && !!request.status?.provisioningClassDetails?.failedAttempts;
    isDone = runs || givesUp;
    const annotations = { [CONSUMES_REQUEST[0]]: name };
    if (runs) world.clock.after(SECOND, () => cluster.add(deployment(name, count, { ...WORKER, annotations })));
    if (givesUp) world.clock.after(30 * SECOND, () => cluster.delete(request));
  });
  cluster.add(...provisioningRequest(name, count, WORKER));
}

/** Once a request buys, Azure makes this many more machines, and then refuses all. Gives the function that ends that. */
export function sellOut({ world, cluster }: Stage, machines: number): () => void {
  let left = machines;
  world.calls.observe(({ name }) => {
    if (!name.startsWith("azure.create") || !cluster.claims().some(isBooked)) return;
    if (left-- === 0) world.azure.control({ kind: "capacity", available: false });
  });
  return () => {
    left = -1;
    world.azure.control({ kind: "capacity", available: true });
  };
}

export function checkRequests(witness: Witness): void {
  const { stage } = witness;
  const { world, cluster } = stage;
  /** By Node name: how many workers it could hold, and when it was last seen at work. */
  const working = new Map<string, { workers: number; untilMs: number }>();
  const bookedAtMs = new Map<string, number>();
  let strandedSinceMs = new Map<string, number>();

  cluster.api.watch("NodeClaim", (claim, before) => {
    const { metadata, status } = claim ?? before!;
    if (claim && isBooked(claim) && !(before && isBooked(before))) bookedAtMs.set(metadata.name, world.nowMs);
    if (!isTrue(claim ?? before, "Initialized")) return;
    const workers = Math.floor(parseQuantity("cpu", status.allocatable?.cpu ?? 0) / CPU);
    working.set(status.nodeName, { workers, untilMs: claim ? Infinity : world.nowMs });
  });

  cluster.api.watch("ProvisioningRequest", (request, before) => {
    if (!witness.isApp() || !isTrue(request, "Provisioned") || isTrue(before, "Provisioned")) return;
    const { startedAtMs } = world.calls.performing!.invocation;
    const room = sumOf([...working.values()], ({ workers, untilMs }) => (untilMs >= startedAtMs ? workers : 0));
    if (room < countOf(request)) stage.violate(RULE, `${request.metadata.name} is provisioned, with room for ${room}`);
  });

  witness.regularly(() => {
    const stranded = cluster.claims().filter((claim) => {
      if (!isBooked(claim) || isGoing(claim)) return false;
      return !areNodesBooked(stage) || world.nowMs > bookedAtMs.get(claim.metadata.name)! + HELD_MS;
    });
    strandedSinceMs = new Map(
      stranded.map(({ metadata: { name } }) => [name, strandedSinceMs.get(name) ?? world.nowMs]),
    );
    for (const [name, sinceMs] of strandedSinceMs)
      if (world.nowMs > Math.max(sinceMs, stage.faultsUntilMs) + GIVEN_BACK_MS)
        stage.violate(RULE, `Claim ${name} is kept for a request that has no use for it`);
  });
}
