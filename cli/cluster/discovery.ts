import { homedir } from "node:os";
import { join } from "node:path";
import type { Cluster } from "../../shared/api/cluster.ts";
import { aksAddress, aksToken, describeAks } from "../../shared/kube/aks.ts";
import { KubeClient } from "../../shared/kube/client.ts";
import { kubeOver } from "../../shared/kube/kube.ts";
import type { Deployment } from "../connect.ts";
import { UsageError } from "../errors.ts";
import type { Draft } from "./draft.ts";

export interface DiscoveryFlags {
  aks?: string;
  kubeconfigSecret?: string;
  kubeconfig?: string;
  context?: string;
  server?: string;
  caFile?: string;
  uid?: string;
}

/** What Azure and the cluster itself can say, so that the operator need not. */
export async function discover(deployment: Deployment, flags: DiscoveryFlags): Promise<Draft> {
  if (flags.aks === undefined) {
    return flags.server && flags.caFile && flags.uid ? {} : fromKubeconfig(deployment, flags);
  }
  const [address, { takesEntra, ...described }] = await Promise.all([
    aksAddress(flags.aks, deployment),
    describeAks(flags.aks, deployment),
  ]);
  if (!takesEntra && !flags.kubeconfigSecret) {
    throw new UsageError("This cluster has no Entra integration. Turn it on, or add --kubeconfig-secret URL.");
  }
  if (flags.uid) return { ...address, ...described };

  if (flags.kubeconfig ?? flags.context ?? flags.kubeconfigSecret ?? deployment.kubeconfig) {
    const { server, client } = await openKubeconfig(deployment, flags);
    checkLeadsTo(server, [address.server, flags.server]);
    return { ...address, ...described, uid: await uidOf(client) };
  }
  const client = new KubeClient({ ...address, credentials: await aksToken(deployment.credential) });
  return { ...address, ...described, uid: await uidOf(client) };
}

/** With the wrong context current, the entry would pair one cluster's address with another's UID. */
export function checkLeadsTo(server: string, addresses: [aks: string, given: string | undefined]): void {
  const originOf = (url: string) => URL.parse(url)?.origin ?? url;
  if (addresses.some((address) => address && originOf(address) === originOf(server))) return;
  throw new UsageError(
    `Your kubeconfig leads to ${server}, but the AKS cluster is at ${addresses[0]}. Choose its context with --context. ` +
      "If that is the same cluster by another route, give the UID of its kube-system with --uid.",
  );
}

/** A registered cluster's present address and CA. */
export async function rediscover(deployment: Deployment, cluster: Cluster, flags: DiscoveryFlags): Promise<Draft> {
  const aksID = flags.aks ?? cluster.aksID;
  if (aksID !== undefined) {
    const [address, { podSubnet }] = await Promise.all([aksAddress(aksID, deployment), describeAks(aksID, deployment)]);
    return { ...address, podSubnet: cluster.podSubnet?.id ? cluster.podSubnet : podSubnet };
  }

  const { uid, ...address } = await fromKubeconfig(deployment, { ...flags, uid: undefined });
  // With the wrong context current, the app would send this cluster's credentials to another.
  if (uid !== (flags.uid ?? cluster.uid)) {
    throw new UsageError(
      `Your kubeconfig leads to another cluster than ${cluster.name}. ` +
        `Choose its own with --context or, if it was rebuilt, add --uid ${String(uid)}.`,
    );
  }
  return address;
}

/** The operator's own way into a cluster. */
export async function openKubeconfig(deployment: Pick<Deployment, "kubeconfig">, flags: DiscoveryFlags) {
  const { connectWith, kubeconfigFiles, loadKubeConfig } = await import("../../shared/kube/local-config.ts");
  const named = flags.kubeconfig ?? deployment.kubeconfig;
  const listed = named ? [named] : kubeconfigFiles(process.env.KUBECONFIG ?? "");
  const files = listed.length > 0 ? listed : [join(homedir(), ".kube", "config")];
  try {
    return await connectWith(loadKubeConfig(files, flags.context));
  } catch (error) {
    const problem = (error as Error).message;
    const cure = problem.includes("null byte") ? "Save it as UTF-8" : "Name another with --kubeconfig or --context";
    throw new UsageError(`Cannot use the kubeconfig ${files.join(", ")}: ${problem}. ${cure}.`);
  }
}

async function fromKubeconfig(deployment: Deployment, flags: DiscoveryFlags): Promise<Draft> {
  const found = await openKubeconfig(deployment, flags);
  return { server: found.server, ca: found.ca, uid: flags.uid ?? (await uidOf(found.client)) };
}

async function uidOf(client: KubeClient): Promise<string | undefined> {
  try {
    return (await kubeOver(client).get("Namespace", "kube-system"))?.metadata.uid;
  } catch (error) {
    const cure = "Give it with --uid, from `kubectl get namespace kube-system -o jsonpath={.metadata.uid}`.";
    throw new Error(`Could not read the cluster's UID (${(error as Error).message}). ${cure}`, { cause: error });
  } finally {
    client.close();
  }
}
