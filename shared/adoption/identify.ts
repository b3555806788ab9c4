// Which machine is behind another controller's claim, and whether it may be taken over.
import { LABEL } from "../api/names.ts";
import type { NodeClaim } from "../api/resources/node-claim.ts";
import { nameIn, sameId } from "../api/resource-id.ts";
import { isOurClassRef, isOurs } from "../model/claims.ts";
import type { Facts } from "../model/facts.ts";
import { isKaito } from "../model/kaito.ts";
import { KARPENTER_CLAIM_TAG } from "../model/kinds/aks-machine.ts";
import { kindOf, machineBehind, machineWithProviderID } from "../model/kinds/kinds.ts";
import { VM } from "../model/kinds/vm.ts";
import { keyOf } from "../model/ledger/ledger.ts";
import { TAG, tagNamed, type Machine, type Tags } from "../model/machines/machines.ts";
import { uidOf } from "../model/objects.ts";
import { ownedBy } from "../model/machines/ownership.ts";

export const isServed = (claim: NodeClaim): boolean => isOurClassRef(claim.spec.nodeClassRef) || isKaito(claim);

/** Claims of the kinds that Joinery serves, which another controller launched. */
export const adoptable = (facts: Facts): NodeClaim[] =>
  [...facts.claims.values()].filter((claim) => !isOurs(claim) && isServed(claim));

export const nodesWithIdOf = (facts: Facts, claim: NodeClaim) =>
  [...facts.nodes.values()].filter((node) => sameId(node.spec.providerID, claim.status?.providerID));

export function machineOf({ cluster }: Facts, { status }: NodeClaim): { id: string } | { refusal: string } {
  const { kind, id } = machineWithProviderID(status?.providerID, cluster) ?? { id: "" };
  if (!kind) return { refusal: `Its provider ID ${status?.providerID} names neither a VM nor an agent pool's node.` };
  return kind.mayReach(cluster, id) ? { id } : { refusal: kind.outOfReach(cluster, id) };
}

export const hasJoineryTags = (tags: Tags): boolean => tagNamed(tags, TAG.installation) !== undefined;

/** Anyone in the cluster can write any provider ID into a claim, so Azure's side must show whose the machine is. */
export function refusalOf(facts: Facts, claim: NodeClaim, machine: Machine): string | undefined {
  const { tags } = machine;
  const name = nameIn(machine.id);
  if (hasJoineryTags(tags) && ownedBy(facts, tags)?.claimUid !== uidOf(claim)) {
    const owner = `claim ${tagNamed(tags, TAG.claim)} of cluster ${tagNamed(tags, TAG.cluster)}`;
    return `${name} is tagged as the machine of ${owner}, in Joinery ${tagNamed(tags, TAG.installation)}. If that is over, remove its joinery_ tags.`;
  }
  if (kindOf(machine.id) === VM && tagNamed(tags, KARPENTER_CLAIM_TAG) !== undefined) {
    return `${name} is the VM of an AKS machine, which only AKS may delete. Run: joinery cluster update ${facts.cluster.name} --aks ID. If that is set, have Karpenter remove it.`;
  }
  if (!kindOf(machine.id)?.wasMadeFor(claim, machine))
    return `${name} is not named and marked as Karpenter or gpu-provisioner would have made it for this claim.`;

  if (machine.providerID && !sameId(machine.providerID, claim.status?.providerID)) {
    return `${name} now runs ${machine.providerID}, which is not the claim's node.`;
  }
  const count = facts.nodesByMachine.get(keyOf(machine.id))?.length ?? 0;
  if (count > 1) return `${name} has ${count} Nodes, and would be deleted with all of them. Leave it only the claim's.`;
  // Joinery would not find that Node, and so would not drain it.
  const unlinked = nodesWithIdOf(facts, claim).find((node) => !sameId(machineBehind(node, facts.cluster), machine.id));
  return unlinked && `Node ${unlinked.metadata.name} lacks the label ${LABEL.agentPool}=${name}. Add it.`;
}
