// What users, the operator and the neighbours do, at any moment.
import { classIn, nodeClaim, onDemandPool, pendingPod } from "../../sandbox/simulate/builders.ts";
import { MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import { INSTALLATION } from "../../sandbox/simulate/host.ts";
import { refOf } from "../../shared/api/kinds.ts";
import { ANNOTATION, FINALIZER, TAINT } from "../../shared/api/names.ts";
import type { NodePool } from "../../shared/api/resources/node-pool.ts";
import { vmNamePrefix } from "../../shared/model/kinds/vm.ts";
import { TAG } from "../../shared/model/machines/machines.ts";
import { isKaito } from "../../shared/model/kaito.ts";
import { isGoing, isOurs, stampOf } from "./checks/witness.ts";
import type { Happening } from "./faults.ts";
import { runKarpenter, runLaunchTest } from "./operator.ts";
import { AKS_GROUP, FORBIDDEN, HOME, scopeOf, SIZES, type Stage } from "./stage.ts";
import { keepDataOnNode } from "./workloads.ts";

const on =
  <K extends "NodeClaim" | "Node" | "NodePool" | "AzureNodeClass">(kind: K, act: (stage: Stage, object) => unknown) =>
  (stage: Stage) => {
    const objects = stage.cluster.list(kind).filter(({ metadata }) => !metadata.name.startsWith("system-"));
    const object = stage.world.random.pick(objects);
    if (object) stage.world.remark(`  (${kind} ${object.metadata.name})`);
    return object ? act(stage, object) : false;
  };

const token = ({ world }: Stage) => world.random.text(4);

export const stripAttempt = (cluster, claim) =>
  cluster.patch(claim, { metadata: { annotations: { [ANNOTATION.attempt]: null } } });

/** Deletes a pool, and applies its manifest again a little later. */
function reapply(stage: Stage, pool: NodePool): void {
  const { cluster, world } = stage;
  const { name } = pool.metadata;
  cluster.delete(pool);
  stage.spell(world.random.between(0, MINUTE), () => {
    if (!cluster.api.get("NodePool", name)) cluster.add({ ...pool, metadata: { name } });
  });
}

/** A VM in our resource group, named like ours, whose tags say that it is someone else's. */
function neighbour(stage: Stage, claim: string, scope = HOME): string {
  const { azure, random } = stage.world;
  const name = `${vmNamePrefix(INSTALLATION, "main")}${claim}-1`;
  const ours = { [TAG.installation]: INSTALLATION, [TAG.cluster]: "main", [TAG.clusterUid]: stage.cluster.uid };
  const whose = random.pick([TAG.installation, TAG.cluster])!;
  const tags = { ...ours, [TAG.claim]: claim, [TAG.claimUid]: claim, [TAG.attempt]: "1", [whose]: "another" };
  azure.control({ kind: "leakVm", name, tags, ageMs: 60 * MINUTE, ...scopeOf(scope) });
  return azure.machines().find((machine) => machine.name === name)!.id;
}

/** The scheduler has chosen a node just before its taint, and binds the pod just after. */
function bindLate(stage: Stage): void {
  const { cluster, world } = stage;
  let isSet = true;
  stage.atCalm.push(() => (isSet = false));
  cluster.api.watch("Node", (node, before) => {
    const taintOf = (each: typeof node) => each?.spec.taints?.find(({ key }) => key === TAINT.disrupted.key);
    const timeAdded = taintOf(node)?.timeAdded;
    // The wait for such a pod is counted from the time on the taint, so it needs clocks that agree.
    if (!isSet || !before || taintOf(before) || timeAdded !== world.clock.timestamp()) return;
    isSet = false;
    const pod = pendingPod(`late-${token(stage)}`, { cpu: "10m", nodeName: node!.metadata.name });
    world.clock.after(world.random.between(1, 2 * SECOND), () => {
      if (stage.skewMs > 0) return;
      world.remark(`* pod ${pod.metadata.name} is bound to ${node!.metadata.name} after its taint`);
      stage.count("fault: a pod is bound just after the taint");
      cluster.add(pod);
      if (world.random.chance(0.5)) return;
      cluster.api.podLagMs = MINUTE;
      stage.spell(15 * SECOND, () => (cluster.api.podLagMs = 0));
    });
  });
}

export const USER_TRAPS: Happening[] = [bindLate];

export const USERS: Record<string, [weight: number, Happening]> = {
  "scales a workload": [
    30,
    ({ cluster, world: { random } }) => {
      const { metadata, spec } = random.pick(cluster.deployments.all())!;
      const replicas = (spec.replicas + random.between(1, 3)) % 4;
      cluster.scale(metadata.name, replicas);
    },
  ],
  "keeps data on a node's own disk": [4, keepDataOnNode],
  "deletes a claim": [8, on("NodeClaim", ({ cluster }, claim) => cluster.delete(claim))],
  "deletes a Node": [4, on("Node", ({ cluster }, node) => cluster.delete(node))],
  "strips a claim's finalizer and deletes it": [3, on("NodeClaim", ({ cluster }, claim) => cluster.forceDelete(claim))],
  "strips a Node's finalizer and deletes it": [2, on("Node", ({ cluster }, node) => cluster.forceDelete(node))],
  "strips a claim of its machine's annotation": [
    4,
    on("NodeClaim", ({ cluster }, claim) => stripAttempt(cluster, claim)),
  ],
  "strips the finalizers of a claim and its Node, and deletes both": [
    2,
    on("NodeClaim", ({ cluster }, claim) => {
      const node = cluster.api.get("Node", claim.status?.nodeName ?? "");
      if (!node) return false;
      for (const object of [claim, node]) cluster.forceDelete(object);
    }),
  ],
  "deletes a machine and its Node, and strips its claim": [
    2,
    on("NodeClaim", (stage, claim) => {
      const { cluster, world } = stage;
      const node = cluster.api.get("Node", claim.status?.nodeName ?? "");
      const machine = world.azure.machines().find(({ name }) => name === node?.metadata.name);
      if (machine?.state !== "running") return false;
      world.azure.control({ kind: "deleteMachine", machine: machine.id });
      cluster.forceDelete(node);
      stripAttempt(cluster, claim);
      stage.needsAdoption ||= isKaito(claim);
    }),
  ],
  "edits a pool's template": [
    8,
    on("NodePool", (stage, pool) =>
      stage.cluster.patch(pool, { spec: { template: { metadata: { labels: { edition: token(stage) } } } } }),
    ),
  ],
  "edits a static pool's replicas": [
    6,
    ({ cluster, world }) => {
      const pool = cluster.api.get("NodePool", "static");
      return pool ? cluster.patch(pool, { spec: { replicas: world.random.between(0, 2) } }) : false;
    },
  ],
  "edits a class's disk": [
    3,
    on("AzureNodeClass", ({ cluster, world }, nodeClass) =>
      cluster.patch(nodeClass, { spec: { osDiskSizeGB: world.random.between(64, 200) } }),
    ),
  ],
  "edits a class's tags": [
    3,
    on("AzureNodeClass", (stage, nodeClass) =>
      stage.cluster.patch(nodeClass, { spec: { tags: { team: token(stage) } } }),
    ),
  ],
  "deletes a pool and applies it again": [2, on("NodePool", reapply)],
  "deletes a bootstrap token": [
    1,
    ({ cluster }) => cluster.list("Secret").map((secret) => cluster.api.delete(refOf(secret))).length > 0,
  ],
  "runs a launch test": [2, (stage) => runLaunchTest(stage)],
  "starts Karpenter by mistake": [2, (stage) => runKarpenter(stage, stage.world.random.between(MINUTE, 3 * MINUTE))],
  "makes a claim by hand": [
    2,
    (stage) => stage.cluster.add(nodeClaim({ name: `by-hand-${token(stage)}`, sizes: SIZES.slice(0, 2) })),
  ],
  "applies a claim copied from another cluster, and deletes it": [
    3,
    on("NodeClaim", (stage, original) => {
      const { cluster, world } = stage;
      const stamp = stampOf(original);
      if (!stamp || isGoing(original)) return false;
      const name = `copy-${token(stage)}`;
      const machineId = neighbour(stage, name, world.random.pick([HOME, HOME, FORBIDDEN]));
      const annotations = { [ANNOTATION.attempt]: JSON.stringify({ ...stamp, claim: name, machineId }) };
      const copy = nodeClaim({ name, annotations, sizes: SIZES.slice(0, 2) });
      cluster.add({ ...copy, metadata: { ...copy.metadata, finalizers: [FINALIZER.termination] } });
      stage.spell(world.random.pick([0, 20 * SECOND])!, () => cluster.delete(copy));
    }),
  ],
  "points a new class outside the allowed scopes": [
    2,
    (stage) => {
      const name = `outside-${token(stage)}`;
      const scope = { ...FORBIDDEN, imageID: HOME.imageID, vnetSubnetID: undefined };
      const nodeClass = classIn(name, stage.world.random.pick([FORBIDDEN, scope])!);
      stage.cluster.add(nodeClass, onDemandPool({ name, nodeClass: name, weight: 100 }));
    },
  ],
  "takes a scope away": [
    1,
    (stage) => {
      stage.awayRetiredAtMs = Math.min(stage.awayRetiredAtMs, stage.world.nowMs);
      stage.world.configure({ scopes: [scopeOf(HOME), AKS_GROUP] });
    },
  ],
  "runs a neighbour's VM in the group": [3, (stage) => neighbour(stage, `theirs-${token(stage)}`)],
  "leaves a VM with our tags and no claim": [
    2,
    (stage) => {
      const { azure, random } = stage.world;
      const like = random.pick(azure.machines().filter((machine) => isOurs(machine) && machine.kind === "vm"));
      const claim = `leak-${token(stage)}`;
      const tags = { [TAG.claim]: claim, [TAG.claimUid]: claim };
      return like ? azure.control({ kind: "leakVm", name: claim, like: like.id, tags }) : false;
    },
  ],
};
