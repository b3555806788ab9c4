// For commands that act as the operator, in Azure and in a cluster.
import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline/promises";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import type { Cluster } from "../shared/api/cluster.ts";
import { kubeOver } from "../shared/kube/kube.ts";
import type { Ports } from "../shared/reconcile/ports.ts";
import { loadSelectorCompiler } from "../shared/scheduling/devices/load-cel.ts";
import { openKubeconfig, type DiscoveryFlags } from "./cluster/discovery.ts";
import { azurePorts, type Deployment } from "./connect.ts";
import { UsageError } from "./errors.ts";
import { withRetries } from "./retrying.ts";

export async function asOperator(
  deployment: Deployment,
  cluster: Cluster,
  flags: DiscoveryFlags,
  act: (ports: Ports) => Promise<void>,
): Promise<void> {
  const { client } = await openKubeconfig(deployment, flags);
  try {
    const kube = kubeOver(client);
    if ((await kube.get("Namespace", "kube-system"))?.metadata.uid !== cluster.uid) {
      throw new UsageError(
        `Your kubeconfig leads to another cluster than ${cluster.name}. Choose its own with --context.`,
      );
    }
    const azure = azurePorts(deployment);
    await act({
      ...azure,
      cloud: withRetries(azure.cloud),
      kube: () => Promise.resolve(kube),
      queue: { send: () => Promise.reject(new Error("Only the app queues passes.")) },
      telemetry: { log: () => undefined, metric: () => undefined },
      sleep,
      giveWay: () => setImmediate(),
      selectorCompiler: loadSelectorCompiler,
      randomText: (length) => randomUUID().replaceAll("-", "").slice(0, length),
      cache: new Map(),
    });
  } finally {
    client.close();
  }
}

export async function confirm(question: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  const answer = await terminal.question(question).catch(() => "");
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}
