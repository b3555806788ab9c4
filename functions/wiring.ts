// Builds the ports from the app's settings, over the real Azure and Kubernetes.
import { randomInt } from "node:crypto";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import type { InvocationContext } from "@azure/functions";
import { managedIdentity } from "../shared/azure/credential.ts";
import { readSecret } from "../shared/azure/key-vault.ts";
import { probesOver } from "../shared/azure/probes.ts";
import { createAzureCloud, pacedArm } from "../shared/azure/sdk.ts";
import { isAllowed } from "../shared/kube/access-review.ts";
import { clusterAccess } from "../shared/kube/access.ts";
import { aksAddress, aksToken } from "../shared/kube/aks.ts";
import { relayVerifier } from "../shared/kube/relay-token.ts";
import type { Probes } from "../shared/reconcile/operator/doctor-probes.ts";
import type { Ports } from "../shared/reconcile/ports.ts";
import { loadSelectorCompiler } from "../shared/scheduling/devices/load-cel.ts";
import { createBlobs } from "../shared/state/blobs.ts";
import { createQueue } from "../shared/state/queue.ts";
import { RecentMap } from "../shared/util/recent-map.ts";
import { readSettings } from "./settings.ts";
import { logTo } from "./telemetry/logs.ts";
import { bufferedMetrics, NO_METRICS } from "./telemetry/metrics.ts";

// One of each per instance. None of them calls anything until it is used.
const settings = readSettings(process.env);
const { JOINERY_INSTALLATION: installation, JOINERY_ARM_URL: armUrl } = settings;
const credential = managedIdentity(settings.AZURE_CLIENT_ID);
const blobs = createBlobs(settings.AzureWebJobsStorage__blobServiceUri, credential);
const azure = { credential, blobs, armUrl, pricesUrl: settings.JOINERY_PRICES_URL };
const nowMs = () => Date.now();

const access = clusterAccess({
  aksServer: async (aksID) => (await aksAddress(aksID, azure)).server,
  aksToken: () => aksToken(credential),
  secret: (url) => readSecret(url, credential),
  nowMs,
});

const connectionString = settings.APPLICATIONINSIGHTS_CONNECTION_STRING;
const metrics = connectionString
  ? bufferedMetrics(
      async () =>
        (await import("./telemetry/application-insights.ts")).exporterFor(connectionString, credential, installation),
      (error) => logTo(console)("warn", "Metrics were not sent", { error: String(error) }),
    )
  : NO_METRICS;

const ALPHABET = "abcdefghijklmnopqrstuvwxyz0123456789";

const instancePorts: Omit<Ports, "telemetry"> = {
  installation,
  kube: (cluster) => Promise.resolve(access.kube(cluster)),
  cloud: createAzureCloud(azure),
  blobs,
  queue: createQueue(settings.AzureWebJobsStorage__queueServiceUri, credential),
  nowMs,
  sleep: (ms) => sleep(ms, undefined, { ref: false }),
  giveWay: () => setImmediate(),
  selectorCompiler: loadSelectorCompiler,
  randomText: (length) => Array.from({ length }, () => ALPHABET[randomInt(ALPHABET.length)]).join(""),
  cache: new RecentMap(nowMs),
};

export const verifyRelay = relayVerifier((cluster) => access.client(cluster).request("GET", "/openid/v1/jwks"), nowMs);

export const probes: Probes = {
  ...probesOver(pacedArm(azure)),
  kubeAllows: (cluster, wanted) => isAllowed(access.client(cluster), wanted),
  hasTelemetry: connectionString !== undefined,
};

export async function withPorts<T>(context: InvocationContext, work: (ports: Ports) => Promise<T>): Promise<T> {
  const log = logTo(context, { invocation: context.invocationId, trigger: context.functionName });
  try {
    return await work({ ...instancePorts, telemetry: { log, metric: metrics.record } });
  } finally {
    metrics.flushSoon();
  }
}
