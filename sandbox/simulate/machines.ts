import { refOf } from "../../shared/api/kinds.ts";
import { sameId } from "../../shared/api/resource-id.ts";
import type { Azure } from "../azure/model.ts";
import type { AzureMachine } from "../azure/types.ts";
import { boot, settled } from "../kubelet/boot.ts";
import { isDrainedByAks } from "../kubelet/drain.ts";
import type { SimulatedCluster } from "./cluster.ts";

function drainStep(cluster: SimulatedCluster | undefined, nodeName: string, onNodeGone?: () => void): void {
  const node = cluster?.api.get("Node", nodeName);
  if (!cluster || !node) return onNodeGone?.();
  if (!node.spec.unschedulable) cluster.patch(node, { spec: { unschedulable: true } });
  const pods = cluster.api.podsOn(nodeName).filter(isDrainedByAks);
  for (const pod of pods) cluster.budgets.evict(refOf(pod));
  if (pods.length === 0) cluster.delete(node);
}

/** Starts a kubelet when its machine starts, in the cluster that the machine itself points at. */
export function bootMachines(azure: Azure, clusters: SimulatedCluster[]): void {
  const kubelets = new Map<string, { cluster: SimulatedCluster; nodeName: string }>();

  function start(machine: AzureMachine): void {
    const booted = boot(machine);
    if ("problem" in booted) return;
    const { node, credentials } = booted;
    const cluster = clusters.find(({ aksID, server }) =>
      machine.agentPool ? sameId(aksID, machine.agentPool.aksID) : credentials?.endpoint === new URL(server).host,
    );
    if (!cluster) return;
    kubelets.set(machine.providerID, { cluster, nodeName: node.metadata.name });
    if (machine.size.gpus > 0) cluster.gpuDriver.sizes.set(node.metadata.name, machine.size);
    cluster.kubelets.start(cluster.alterNode(settled(booted)), credentials?.token, machine.size.maxDataDisks);
  }

  function takeUpNode({ name, providerID, size }: AzureMachine): void {
    const cluster = clusters.find(({ api }) => api.get("Node", name))!;
    kubelets.set(providerID, { cluster, nodeName: name });
    cluster.kubelets.start(cluster.get("Node", name), undefined, size.maxDataDisks);
  }

  azure.onMachine(({ change, machine, onNodeGone }) => {
    if (change === "started") return machine.hasNodeAlready ? takeUpNode(machine) : start(machine);
    const { cluster, nodeName = "" } = kubelets.get(machine.providerID) ?? {};
    if (change === "stopped") cluster?.kubelets.stop(nodeName);
    else if (change === "drain") drainStep(cluster, nodeName, onNodeGone);
    else cluster?.kubelets.report(nodeName, { type: "PreemptionScheduled", status: "True", reason: "SpotEviction" });
  });
}
