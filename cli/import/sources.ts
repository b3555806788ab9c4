// Where the pools and the workloads come from: files and Azure.
import { resourceTypeOf } from "../../shared/api/resource-id.ts";
import { readList, readLocation } from "../../shared/azure/answers.ts";
import { UsageError } from "../errors.ts";
import { documentsIn, isFields, listItems, type Fields } from "../manifests/documents.ts";
import type { SourceFile } from "../manifests/files.ts";
import { poolsIn, type PoolList } from "./agent-pools.ts";

export const LIST_COMMAND = "az aks nodepool list -g GROUP --cluster-name NAME -o json";

export interface Sources {
  lists: PoolList[];
  /** Kubernetes objects of any kind. */
  objects: Fields[];
}

const objectsIn = (value: unknown): Fields[] =>
  listItems(value)?.flatMap(objectsIn) ?? (isFields(value) && "apiVersion" in value && "kind" in value ? [value] : []);

export function sourcesIn(files: SourceFile[]): Sources {
  const [lists, objects]: [PoolList[], Fields[][]] = [[], []];
  for (const file of files) {
    for (const { value, where } of documentsIn(file)) {
      const list = poolsIn(value, where);
      const found = list ? [] : objectsIn(value);
      if (list) lists.push(list);
      else if (found.length > 0) objects.push(found);
      else if (value !== null && !file.found && listItems(value)?.length !== 0)
        throw new UsageError(
          `${where}: neither agent pools nor Kubernetes objects. Save the pools with: ${LIST_COMMAND}`,
        );
    }
  }
  return { lists, objects: objects.flat() };
}

export async function poolsOfAks(aksID: string, sandbox: string | undefined): Promise<PoolList> {
  if (resourceTypeOf(aksID) !== "microsoft.containerservice/managedclusters")
    throw new UsageError(`--aks ${aksID}: not the ID of an AKS cluster. az aks show --query id prints it.`);
  const [{ sendBySdk }, { azLogin, connectToSandbox }] = await Promise.all([
    import("../../shared/azure/sdk.ts"),
    import("../connect.ts"),
  ]);
  const ask = sendBySdk(
    sandbox ? connectToSandbox(sandbox) : { credential: await azLogin(), armUrl: process.env.JOINERY_ARM_URL },
  );
  const region = await readLocation(ask, { operation: "getAksCluster", path: aksID });
  const pools =
    region.state === "found"
      ? await readList(ask, { operation: "listAgentPools", path: `${aksID}/agentPools` })
      : region;
  if (pools.state === "unknown") throw new Error(`Could not read ${aksID}: ${pools.reason}`);
  if (pools.state !== "found" || region.state !== "found")
    throw new UsageError(`--aks ${aksID}: there is no such cluster. az aks show --query id prints its ID.`);
  return { pools: poolsIn(pools.value, aksID)?.pools ?? [], region: region.value };
}
