import type { ManagedClusterProperties } from "@azure/arm-containerservice/models";
import type { TokenCredential } from "@azure/identity";
import { parseResourceId, regionName, resourceTypeOf } from "../api/resource-id.ts";
import { errorOf } from "../azure/answers.ts";
import type { Operation } from "../azure/arm.ts";
import { pacedArm, type ArmAccess } from "../azure/sdk.ts";
import { addressIn } from "./stored-kubeconfig.ts";

/** The application that every AKS API server takes tokens for. */
const AKS_SCOPE = "6dae42f8-4368-4678-94ff-3960e28e3630/.default";
const TIMEOUT_MS = 10_000;

export async function aksToken(credential: TokenCredential) {
  const token = await credential.getToken(AKS_SCOPE, { abortSignal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!token) throw new Error("Entra gave no token for AKS.");
  return token;
}

export async function aksAddress(aksID: string, access: ArmAccess): Promise<{ server: string; ca: string }> {
  const { kubeconfigs } = await read<{ kubeconfigs?: { value?: string }[] }>(
    access,
    "listAksCredentials",
    aksID,
    "/listClusterUserCredential",
  );
  return addressIn(Buffer.from(kubeconfigs?.[0]?.value ?? "", "base64").toString(), `Azure's answer for ${aksID}`);
}

export async function describeAks(aksID: string, access: ArmAccess) {
  const { location, properties } = await read<{ location: string; properties: ManagedClusterProperties }>(
    access,
    "getAksCluster",
    aksID,
  );
  const { nodeResourceGroup, agentPoolProfiles, aadProfile } = properties;
  // A pod subnet lies in the network of its pool's node subnet, so both come from one pool.
  const pool = agentPoolProfiles?.find((each) => each.vnetSubnetID);
  return {
    takesEntra: Boolean(aadProfile),
    podSubnet: pool?.podSubnetID ? { id: pool.podSubnetID, allocation: pool.podIPAllocationMode } : undefined,
    // Where the cluster keeps its own nodes.
    defaults: {
      subscriptionID: parseResourceId(aksID)?.subscriptionID,
      resourceGroup: nodeResourceGroup,
      location: regionName(location),
      vnetSubnetID: pool?.vnetSubnetID,
    },
  };
}

async function read<T>(access: ArmAccess, operation: Operation, aksID: string, action = ""): Promise<T> {
  if (resourceTypeOf(aksID) !== "microsoft.containerservice/managedclusters") {
    throw new Error(`${aksID} is not the ID of an AKS cluster. \`az aks show --query id\` prints it.`);
  }
  const outcome = await pacedArm(access)({ operation, path: aksID + action });
  if (outcome.status !== 200) throw new Error(`Could not read ${aksID}: ${errorOf(outcome).message}`);
  return outcome.body as T;
}
