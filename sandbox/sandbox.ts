// Starts the sandbox: real Kubernetes, Azurite, the built app and relay, and a stand-in for Azure.
import { join, resolve } from "node:path";
import { ALL_BUNDLES, copyApp, ensureBuilt } from "../scripts/bundles.ts";
import { ROOT } from "../scripts/paths.js";
import { tool } from "../scripts/tools.ts";
import { APP_ROLES } from "./app-role.ts";
import { groupId } from "./azure/arm/path.ts";
import { aksClusterIn, DEFAULT_SCOPES, defaultScopes, PRINCIPAL_ID } from "./azure/layout.ts";
import { createAzure } from "./azure/model.ts";
import { serveAzure } from "./azure/server.ts";
import { startAzurite, STORAGE_AUDIENCE } from "./azurite.ts";
import { pricesIn, skusIn } from "./catalog/catalog.ts";
import { makeCertificates } from "./certificates.ts";
import { type SandboxCluster, startCluster } from "./cluster.ts";
import { kubeconfigFor, type LargeOptions } from "./control-plane.ts";
import { serveControls } from "./control-server.ts";
import { type SandboxControl, sandboxControlSchema } from "./controls.ts";
import { announce, type SandboxInfo, withdraw } from "./folder.ts";
import { functionApp } from "./function-app.ts";
import type { NodeSoftware } from "./kubelet/kubelets.ts";
import { run } from "./processes.ts";

const AKS_AUDIENCE = "6dae42f8-4368-4678-94ff-3960e28e3630";
const INSTALLATION = "sandbox";

export interface SandboxOptions {
  dir: string;
  /** The first is an AKS cluster, and the others are self-managed. All share the scopes. Default: one, `sandbox`. */
  clusters?: string[];
  /** Further flags for `joinery cluster add`, such as `--poll-interval=2s`. */
  clusterFlags?: string[];
  /** Rows of Resource SKUs and Retail Prices for the default scope's region, in place of the built-in ones. */
  catalog?: { location: string; skus: unknown[]; prices: unknown[] };
  relay?: boolean;
  eventGrid?: boolean;
  /** How long a machine takes to start, and half as long to delete. Default: 4 s. */
  bootMs?: number;
  /** Decides boot times and delays. Default: `Math.random`. */
  random?: () => number;
  large?: LargeOptions;
  onProgress?: (step: string) => void;
  /** Ends a start that is under way, at its next step. */
  signal?: AbortSignal;
}

export type Sandbox = Awaited<ReturnType<typeof startSandbox>>;

type Undo = () => unknown;

/** Lets every part finish starting, so that none is left running when another has failed. */
async function allSettled<T extends unknown[]>(...parts: { [K in keyof T]: Promise<T[K]> }): Promise<T> {
  await Promise.allSettled(parts);
  return Promise.all(parts);
}

function azureFor(
  { catalog, random = Math.random, bootMs = 4000 }: SandboxOptions,
  aks: SandboxCluster,
  tokens: [string, string][],
) {
  const [home, away] = DEFAULT_SCOPES;
  const scopes = catalog
    ? defaultScopes(catalog.location, (catalog.location === away.location ? home : away).location)
    : DEFAULT_SCOPES;
  const azure = createAzure({
    nowMs: Date.now,
    random,
    scopes,
    aks: [{ ...aksClusterIn(scopes[0]), server: aks.plane.server, caPem: aks.plane.ca }],
    roles: APP_ROLES,
    foreignToken: (resource) => tokens.find(([audience]) => resource.startsWith(audience))?.[1],
    catalog: catalog && {
      skusIn: (location) => (location === catalog.location ? catalog.skus : skusIn(location)),
      pricesIn: (location) => (location === catalog.location ? catalog.prices : pricesIn(location)),
    },
  });
  azure.control({ kind: "bootTime", ms: bootMs, deleteMs: bootMs / 2 });
  // As onboarding leaves each subscription.
  const functionIDs = [`${groupId(scopes[0])}/providers/Microsoft.Web/sites/joinery/functions/vmEvents`];
  for (const { subscriptionID } of scopes) {
    const topicType = "Microsoft.Resources.Subscriptions";
    azure.control({ kind: "systemTopic", subscriptionID, name: "joinery-resources", topicType, functionIDs });
  }
  return azure;
}

function addArguments(cluster: SandboxCluster, { armUrl, aksID, scopes }: SandboxInfo): string[] {
  const { name, plane } = cluster;
  const { subscriptionID, resourceGroup, location, vnetSubnetID } = scopes[0]!;
  return [
    ...["cluster", "add", name, "--output", "json", "--kubeconfig", plane.kubeconfig],
    ...(cluster.aks ? ["--aks", aksID] : ["--kubeconfig-secret", `${armUrl}/secrets/${name}`]),
    ...["--subscription", subscriptionID, "--resource-group", resourceGroup],
    ...["--location", location, "--subnet", vnetSubnetID],
    ...scopes.flatMap((scope) => ["--scope", groupId(scope), "--allow", groupId(scope)]),
  ];
}

async function assemble(options: SandboxOptions, undo: Undo[]) {
  const dir = resolve(options.dir);
  const parts = join(dir, "parts");
  const step = (what: string) => {
    options.signal?.throwIfAborted();
    options.onProgress?.(what);
  };
  const stoppedLater = <T extends { stop(): Promise<void> }>(part: T) => (undo.push(() => part.stop()), part);
  withdraw(dir);

  await allSettled(tool("kubectl"), tool("helm"), ensureBuilt(...ALL_BUNDLES));
  // Its own copy, as a deployment has, which a later build cannot change under it.
  const appDir = join(parts, "app");
  await copyApp(appDir);
  step("Starting Kubernetes and storage");
  const certificates = await makeCertificates(join(parts, "certificates"));
  const software: NodeSoftware = { liftedTaints: [], devicePlugins: [], hasGpuDriver: true };
  const { large } = options;
  const starting = (options.clusters ?? ["sandbox"]).map((name, index) =>
    startCluster({ name, dir: join(parts, "clusters", name), certificates, software, aks: index === 0, large }).then(
      stoppedLater,
    ),
  );
  const [azurite, ...clusters] = await allSettled(
    startAzurite({ dir: parts, certificates }).then(stoppedLater),
    ...starting,
  );
  const cluster = clusters[0]!;

  step("Starting the function app, registering the cluster and installing the chart");
  const azure = azureFor(options, cluster, [
    [STORAGE_AUDIENCE, azurite.token],
    [AKS_AUDIENCE, await cluster.appToken()],
  ]);
  const server = await serveAzure(azure, certificates);
  undo.push(() => server.close());
  const settings = {
    JOINERY_INSTALLATION: INSTALLATION,
    JOINERY_ARM_URL: server.armUrl,
    JOINERY_PRICES_URL: server.pricesUrl,
    AZURE_CLIENT_ID: server.clientID,
    IDENTITY_ENDPOINT: server.identityEndpoint,
    IDENTITY_HEADER: server.identityHeader,
    AzureWebJobsStorage__blobServiceUri: azurite.blobUrl,
    AzureWebJobsStorage__queueServiceUri: azurite.queueUrl,
    AzureWebJobsStorage__credential: "managedidentity",
    AzureWebJobsStorage__clientId: server.clientID,
  };
  const app = await functionApp({ dir: parts, appDir, certificates, settings });
  undo.push(() => app.close());
  let eventGrid = options.eventGrid ?? true;
  azure.onEvent((event) => void (eventGrid && app.deliver(event)));
  azure.onMachine((change) =>
    clusters.forEach((each) => (each.aks || !change.machine.agentPool) && each.kubelets.onMachine(change)),
  );

  const info: SandboxInfo = {
    armUrl: server.armUrl,
    armToken: azure.token("admin"),
    pricesUrl: server.pricesUrl,
    principalID: PRINCIPAL_ID,
    caFile: certificates.caFile,
    functionsUrl: app.url,
    functionsKey: app.key,
    installation: INSTALLATION,
    blobUrl: azurite.blobUrl,
    queueUrl: azurite.queueUrl,
    storageToken: azurite.token,
    aksID: azure.aks[0]!.id,
    scopes: azure.scopes,
  };
  const cli = (args: string[], env: Record<string, string>) =>
    run(process.execPath, [join(ROOT, "dist", "cli", "main.js"), ...args], { env });

  async function register(each: SandboxCluster): Promise<void> {
    const env = {
      ...settings,
      JOINERY_APP_URL: app.url,
      JOINERY_PRINCIPAL_ID: PRINCIPAL_ID,
      NODE_EXTRA_CA_CERTS: info.caFile,
    };
    const added = await cli([...addArguments(each, info), ...(options.clusterFlags ?? [])], env);
    await each.install((JSON.parse(added) as { helm: string[] }).helm);
    if (!each.aks)
      azure.control({ kind: "secret", name: each.name, value: kubeconfigFor(each.plane, await each.appToken()) });
  }
  await allSettled(app.host.start(), ...clusters.map(register));

  async function control(given: SandboxControl): Promise<void> {
    const control = sandboxControlSchema.parse(given);
    switch (control.kind) {
      case "killHost":
        return app.host.crash();
      case "host":
        return control.on ? app.host.start() : app.host.stop();
      case "relay": {
        const chosen = clusters.filter(({ name }) => name === (control.cluster ?? name));
        if (chosen.length === 0) throw new Error(`There is no cluster ${control.cluster}.`);
        return void (await allSettled(
          ...chosen.map(async (each) => (await each.relay(app.url))[control.on ? "start" : "stop"]()),
        ));
      }
      case "eventGrid":
        return void (eventGrid = control.on);
      case "tick":
        return app.tick();
      case "liftTaint":
        return void software.liftedTaints.push(control.key);
      case "gpuDriver":
        return void (software.hasGpuDriver = control.on);
      case "devicePlugin":
        return void software.devicePlugins.push(control);
      case "memoryOverhead":
        return void (software.memoryOverhead = control.share);
      default:
        return azure.control(control);
    }
  }

  step("Starting the relay");
  if (options.relay ?? true) await control({ kind: "relay", on: true });
  const { close, ...controlAddress } = await serveControls(azure, control);
  undo.push(close, () => withdraw(dir));

  await announce(dir, cluster.plane, { ...info, ...controlAddress });
  /** Runs the built CLI against this sandbox, and gives its standard output. */
  const joinery = (args: string[]) => cli(args, { JOINERY_SANDBOX: dir });
  return { dir, info, azure, app, cluster, clusters, control, joinery };
}

/** An empty world with the real app in it: no pools, classes or pods. Logs are under `DIR/parts`. */
export async function startSandbox(options: SandboxOptions) {
  const undo: Undo[] = [];
  async function stop(): Promise<void> {
    for (const step of undo.splice(0).reverse()) await step();
  }
  try {
    return { ...(await assemble(options, undo)), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
