import { randomUUID } from "node:crypto";
import { appendFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../scripts/paths.js";
import { tool } from "../scripts/tools.ts";
import type { Secret } from "../shared/api/core/kubernetes.ts";
import { KubeClient } from "../shared/kube/client.ts";
import { kubeOver } from "../shared/kube/kube.ts";
import { guardAksLabels } from "./aks-admission.ts";
import { PRINCIPAL_ID } from "./azure/layout.ts";
import type { Certificates } from "./certificates.ts";
import { kubeconfigFor, type LargeOptions, startControlPlane } from "./control-plane.ts";
import { type NodeSoftware, startKubelets } from "./kubelet/kubelets.ts";
import { freePort, LOOPBACK } from "./loopback.ts";
import { run, type Service, supervise } from "./processes.ts";
import { waitFor } from "./wait.ts";

const NAMESPACE = "joinery";

interface ClusterOptions {
  name: string;
  dir: string;
  certificates: Certificates;
  software: NodeSoftware;
  /** An AKS cluster knows the app by its Entra identity; any other, by the chart's service account. */
  aks: boolean;
  large?: LargeOptions;
}

export type SandboxCluster = Awaited<ReturnType<typeof startCluster>>;

export async function startCluster({ name, dir, certificates, software, aks, large }: ClusterOptions) {
  rmSync(dir, { recursive: true, force: true });
  const entraToken = randomUUID();
  const plane = await startControlPlane({ dir, certificates, large, users: aks ? { [entraToken]: PRINCIPAL_ID } : {} });
  const { server, ca, adminToken, admin } = plane;
  const client = new KubeClient({ server, ca, credentials: { token: adminToken } });
  const log = (line: string) => appendFileSync(join(dir, "kubelets.log"), `${new Date().toISOString()} ${line}\n`);
  if (aks) await guardAksLabels(plane);
  const kubelets = await startKubelets(plane, client, software, log);

  const env = { KUBECONFIG: plane.kubeconfig, HOME: dir };
  const helm = async (args: string[]) => run((await tool("helm")).path, args, { env });
  const [kubeconfig, tokenFile] = [join(dir, "relay.kubeconfig"), join(dir, "relay.token")];
  let installedBy: string[] = [];
  let relay: Promise<Service> | undefined;

  /** Installs the chart, by the arguments that `joinery cluster add` printed, or else by the last ones. */
  async function install(helmArguments = installedBy): Promise<void> {
    installedBy = helmArguments;
    // No container runs here, so the relay is a process, under the account that the chart makes for it.
    const values = ["relay.enabled=false", `conversion.enabled=${!large}`, `conversion.caBundle=${btoa(ca)}`];
    await helm([...helmArguments, ...values.flatMap((value) => ["--set", value])]);
    // Tokens die with their account, which an uninstall deletes.
    await writeRelayTokens();
  }

  async function tokenOfRelay(audiences?: string[]): Promise<string> {
    const path = `/api/v1/namespaces/${NAMESPACE}/serviceaccounts/joinery-relay/token`;
    const body = { spec: { audiences, expirationSeconds: 365 * 86_400 } };
    return (await admin.call<{ status: { token: string } }>("POST", path, { body })).status.token;
  }

  async function appToken(): Promise<string> {
    if (aks) return entraToken;
    const read = async () =>
      (await admin.call<Secret>("GET", `/api/v1/namespaces/${NAMESPACE}/secrets/joinery-token`)).data?.token;
    return atob(await waitFor("the app's service account has a token", read));
  }

  async function writeRelayTokens(): Promise<void> {
    writeFileSync(kubeconfig, kubeconfigFor(plane, await tokenOfRelay()), { mode: 0o600 });
    writeFileSync(tokenFile, await tokenOfRelay(["joinery"]), { mode: 0o600 });
  }

  async function makeRelay(functionsUrl: string): Promise<Service> {
    const port = await freePort();
    const settings = {
      JOINERY_URL: functionsUrl,
      JOINERY_CLUSTER: name,
      JOINERY_TOKEN_FILE: tokenFile,
      JOINERY_HEALTH_PORT: String(port),
      KUBECONFIG: kubeconfig,
      NODE_EXTRA_CA_CERTS: certificates.caFile,
    };
    const args = [join(ROOT, "dist", "relay.mjs")];
    return supervise(
      { name: "The relay", path: process.execPath, args, env: settings, logFile: join(dir, "relay.log") },
      async () => (await fetch(`http://${LOOPBACK}:${port}/readyz`)).ok,
    );
  }

  return {
    name,
    aks,
    plane,
    /** As the administrator, as are `kubectl` and `helm`. */
    kube: kubeOver(client),
    kubectl: async (args: string[], input?: string) => run((await tool("kubectl")).path, args, { env, input }),
    helm,
    kubelets,
    install,
    // These three need the chart.
    appToken,
    relayToken: () => tokenOfRelay(["joinery"]),
    relay: (functionsUrl: string) => (relay ??= makeRelay(functionsUrl)),
    async stop() {
      kubelets.stop();
      client.close();
      await (await relay?.catch(() => undefined))?.stop();
      await plane.stop();
    },
  };
}
