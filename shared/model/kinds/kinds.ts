// The list of machine kinds, and how to find the kind of a class, an ID or a Node.
import type { Cluster } from "../../api/cluster.ts";
import { nodeClassHash } from "../../api/resources/hash.ts";
import type { Node } from "../../api/core/kubernetes.ts";
import type { NodeClass } from "../../api/resources/node-class.ts";
import { machineIdOf, resourceTypeOf } from "../../api/resource-id.ts";
import { digest } from "../../util/digest.ts";
import { lazy, perObject, perText } from "../../util/memo.ts";
import { isPartId, MOST_TAGS, TAG } from "../machines/machines.ts";
import { AGENT_POOL } from "./agent-pool.ts";
import { AKS_MACHINE } from "./aks-machine.ts";
import type { LaunchTemplate, MachineKind } from "./machine-kind.ts";
import { VM } from "./vm.ts";

/** Where two kinds answer for the same class or Node, the later one wins. */
export const MACHINE_KINDS = [VM, AGENT_POOL, AKS_MACHINE];

function lastAnswer<T>(ask: (kind: MachineKind) => T | undefined): T | undefined {
  return MACHINE_KINDS.map(ask).findLast((answer) => answer !== undefined);
}

const typeOf = perText(resourceTypeOf);

export function kindOf(id: string): MachineKind | undefined {
  const type = typeOf(id);
  return MACHINE_KINDS.find(({ resourceType }) => resourceType === type);
}

/** Whether a machine or a part lies where this cluster's may. */
export const mayReach = (cluster: Cluster, id: string): boolean =>
  kindOf(id)?.mayReach(cluster, id) ?? (isPartId(id) && VM.mayReach(cluster, id));

/** The ID of the machine behind a Node. */
export function machineBehind(node: Node, cluster: Cluster): string | undefined {
  const vmId = machineIdOf(node.spec.providerID);
  return vmId && lastAnswer((kind) => kind.idFromNode(node, vmId, cluster));
}

/** The machine behind a claim's provider ID. Its class would mislead: Karpenter makes VMs from an AKSNodeClass. */
export function machineWithProviderID(providerID: string | undefined, cluster: Cluster) {
  const vmId = machineIdOf(providerID);
  return lastAnswer((kind) => {
    const id = vmId && kind.idFromVm(vmId, cluster);
    return id ? { kind, id } : undefined;
  });
}

/** What to list for the machines that Resource Graph does not show. */
export const aksCollections = ({ aksID }: Cluster, kinds = MACHINE_KINDS) =>
  kinds.flatMap((kind) => (aksID && kind.aksCollection ? { kind, id: `${aksID}/${kind.aksCollection}` } : []));

const templatesIn = perObject((cluster: Cluster) =>
  perObject((nodeClass: NodeClass) => lastAnswer((kind) => templateOf(kind, nodeClass, cluster))!),
);

/** Remembered, since most steps ask, and checking a class means rendering its custom data. */
export const launchTemplateOf = (nodeClass: NodeClass, cluster: Cluster): LaunchTemplate =>
  templatesIn(cluster)(nodeClass);

function templateOf(kind: MachineKind, nodeClass: NodeClass, cluster: Cluster): LaunchTemplate | undefined {
  const template = kind.templateFor(nodeClass, cluster);
  if (!template) return undefined;
  return {
    ...template,
    kind,
    // Nearly anything in a class can change what its nodes offer: the image, the disk, a script or a kubelet flag.
    imageKey: (kubelet) => digest(8, nodeClassHash(nodeClass), kubelet),
    forbidden: lazy(() => template.forbidden()),
    problems: lazy(() => [...template.problems(), ...tagProblems(nodeClass, template.addedTags)]),
  };
}

function tagProblems({ spec }: NodeClass, addedTags = 0): string[] {
  const room = MOST_TAGS - Object.keys(TAG).length - addedTags;
  if (Object.keys(spec.tags ?? {}).length <= room) return [];
  return [`spec.tags: keep at most ${room}, since Azure allows ${MOST_TAGS} and Joinery adds its own`];
}
