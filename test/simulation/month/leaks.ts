// Nothing that bills or lets a machine in stays for long without a working claim. Judged from the clusters and Azure.
import { HOUR } from "../../../sandbox/simulate/clock.ts";
import { isTrue } from "../../../shared/api/core/conditions.ts";
import { TAG } from "../../../shared/model/machines/machines.ts";
import { isNodeReady } from "../../../shared/model/nodes/nodes.ts";
import { isGoing } from "../checks/witness.ts";
import type { Stage } from "../stage.ts";
import type { Fleet } from "./fleet.ts";

/** The longest fault lasts an hour, and an orphan may wait another for the operator. */
const PATIENCE_MS = 3 * HOUR;

function* loose({ world }: Stage, fleet: Fleet): Generator<string> {
  for (const { id, kind, tags } of world.azure.unownedResources()) if (tags[TAG.installation]) yield `${kind} ${id}`;
  const running = new Set(world.azure.machines().map(({ name, state }) => state === "running" && name));
  for (const { cluster } of fleet.managed().map(({ stage }) => stage)) {
    for (const { metadata } of cluster.list("Secret")) yield `token ${metadata.name}`;
    for (const claim of cluster.claims()) {
      const { nodeName = "" } = claim.status ?? {};
      if (!isTrue(claim, "Initialized") || !running.has(nodeName) || !cluster.api.get("Node", nodeName))
        yield `claim ${claim.metadata.name}, which has no working node`;
    }
    for (const { metadata } of cluster.nodes()) if (!running.has(metadata.name)) yield `Node ${metadata.name}`;
    for (const kind of ["NodeClaim", "Node", "NodePool", "AzureNodeClass", "AKSNodeClass"] as const)
      for (const { metadata } of cluster.list(kind).filter(isGoing)) yield `a finalizer on ${kind} ${metadata.name}`;
  }
}

/** A pause keeps a working node that has lost its claim. Its time runs from the pause's end. */
function keptByPause({ cluster, pausedAtMs }: Stage): string[] {
  const claimed = new Set(cluster.claims().map(({ status }) => status?.nodeName));
  const working = pausedAtMs < Infinity ? cluster.nodes().filter(isNodeReady) : [];
  return working.map(({ metadata }) => metadata.name).filter((name) => !claimed.has(name));
}

/** Gives the function that lists the leaks, which is to be called each hour. */
export function watchForLeaks(stage: Stage, fleet: Fleet): () => string[] {
  let sinceMs = new Map<string, number>();
  return () => {
    const { nowMs } = stage.world;
    const kept = keptByPause(stage);
    const found = [...loose(stage, fleet)].filter((what) => !kept.some((name) => what.includes(name)));
    sinceMs = new Map(found.map((what) => [what, sinceMs.get(what) ?? nowMs]));
    return [...sinceMs].flatMap(([what, ms]) => (nowMs - ms >= PATIENCE_MS ? what : []));
  };
}
