// Whether an AKS cluster's nodes are to be machines or agent pools.
import type { Cluster } from "../../shared/api/cluster.ts";
import { hasMachinesFeature } from "../../shared/azure/probes.ts";
import { pacedArm } from "../../shared/azure/sdk.ts";
import { HOW_TO_GET_MACHINES, MACHINES_FEATURE } from "../../shared/model/kinds/aks-machine.ts";
import type { Deployment } from "../connect.ts";
import { UsageError } from "../errors.ts";

const LACKS = `The subscription lacks ${MACHINES_FEATURE}, the preview feature that AKS machines need.`;

/** For a new entry that names neither. `note` says what was chosen, and why. */
export async function chooseAksNodes(deployment: Deployment, { name, aksID = "" }: Cluster) {
  const read = await hasMachinesFeature(pacedArm(deployment), aksID);
  if (read.state === "found" && read.value)
    return { aksNodes: "machines", note: "Its nodes will be AKS machines. That API is a preview." } as const;
  const why = read.state === "unknown" ? `Could not tell whether AKS machines can be used (${read.reason}).` : LACKS;
  const note = [
    `Its nodes will be agent pools, of which AKS allows 100. ${why}`,
    HOW_TO_GET_MACHINES,
    `Then: joinery cluster update ${name} --aks-nodes machines`,
  ];
  return { aksNodes: "agent-pools", note: note.join("\n") } as const;
}

/** Without the feature, every launch would be refused. Where Azure cannot say, the operator's word stands. */
export async function checkMachines(deployment: Deployment, { aksID = "" }: Cluster): Promise<void> {
  const read = await hasMachinesFeature(pacedArm(deployment), aksID);
  if (read.state === "found" && !read.value) throw new UsageError(`${LACKS} ${HOW_TO_GET_MACHINES}`);
}
