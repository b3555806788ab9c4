// The registry, as the commands read it.
import { clusterName, type Cluster } from "../../shared/api/cluster.ts";
import { clusterNames, readCluster } from "../../shared/reconcile/store/registry.ts";
import type { Deployment } from "../connect.ts";
import { UsageError } from "../errors.ts";

export async function find({ blobs }: Deployment, name: string): Promise<Cluster | undefined> {
  const problem = clusterName.safeParse(name).error?.issues[0]?.message;
  if (problem) throw new UsageError(`The cluster's name "${name}" ${problem}.`);
  return readCluster(blobs, name);
}

export async function registered(deployment: Deployment, name: string): Promise<Cluster> {
  const cluster = await find(deployment, name);
  if (!cluster) throw new UsageError(`No cluster is named ${name}. \`joinery cluster list\` shows those that are.`);
  return cluster;
}

/** An entry that cannot be read hides no other. `problems` is by name. */
export async function readAll({ blobs }: Deployment): Promise<{ clusters: Cluster[]; problems: Map<string, string> }> {
  const names = await clusterNames(blobs);
  const reads = await Promise.allSettled(names.map((name) => readCluster(blobs, name)));
  return {
    clusters: reads.flatMap((read) => (read.status === "fulfilled" && read.value ? [read.value] : [])),
    problems: new Map(
      reads.flatMap((read, at) => (read.status === "rejected" ? [[names[at]!, (read.reason as Error).message]] : [])),
    ),
  };
}

/** Two entries for one cluster would each buy nodes for the same pods. */
export function checkNoTwin({ name, uid }: Cluster, others: Cluster[]): void {
  const twin = others.find((other) => other.uid === uid && other.name !== name);
  if (!twin) return;
  throw new UsageError(
    `This cluster is registered already, as ${twin.name}. If you meant another, choose it with --context.`,
  );
}
