// Every check runs with the app's own identity, and changes nothing.
import type { Cluster } from "../../api/cluster.ts";
import { OPTIONAL_KINDS, OUR_KINDS } from "../../api/kinds.ts";
import type { Check, Diagnosis } from "../../report/answers.ts";
import {
  checkAgentPools,
  checkPatching,
  checkRelay,
  failed,
  ok,
  skipped,
  unless,
  warning,
  type CheckResult,
} from "../../report/doctor/checks.ts";
import { checkCommitments } from "../../report/doctor/commitments.ts";
import { checkDisruption, checkPause } from "../../report/doctor/disruption.ts";
import { accessWords, DEVICE_READS, kubeNeeds, WATCHES, type KubeAccess } from "../../report/doctor/permissions.ts";
import { checkPools } from "../../report/doctor/pools.ts";
import { counted, someOf, span } from "../../report/words.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { messageOf } from "../../util/text.ts";
import { MINUTE } from "../../util/time.ts";
import type { Pass } from "../pass-state.ts";
import { hasStatus, KubeError, type Ports } from "../ports.ts";
import { inspect } from "../read/inspect.ts";
import { checkIdentity } from "../read/open-pass.ts";
import { templatesInUse } from "../read/offerings.ts";
import { checkRivals } from "../steps/rivals.ts";
import { readHeartbeat } from "../store/heartbeat.ts";
import { lastHeardMs } from "../store/last-heard.ts";
import { readCluster, registryPath } from "../store/registry.ts";
import { reportCommitments } from "./commitments.ts";
import { checkAzurePermissions, checkEventGrid, checkProviders, checkQuota, checkSubnets } from "./doctor-azure.ts";
import type { Probes } from "./doctor-probes.ts";
import { healthOf, namesFor, Unanswerable } from "./status.ts";

type Results = CheckResult | CheckResult[];

/** Azure ends a request at 230 s, and a large fleet's would then have no answer at all. */
const STARTS_WITHIN_MS = 2 * MINUTE;

const upgradeChart = ({ name }: Cluster) =>
  `Install or upgrade the chart, with the Helm command that joinery cluster helm ${name} prints.`;

async function checkAccess(ports: Ports, cluster: Cluster): Promise<CheckResult> {
  try {
    checkIdentity(cluster, await (await ports.kube(cluster)).get("Namespace", "kube-system"));
    return ok(`${cluster.server} accepts the app, and is the cluster that was registered.`);
  } catch (error) {
    const status = error instanceof KubeError ? error.status : undefined;
    const renew =
      cluster.access.kind === "entra"
        ? "Turn on the cluster's Entra integration."
        : "Store a fresh kubeconfig in Key Vault.";
    const cures: Record<number, string> = {
      0: `Give the app a route to the API server (docs/deploy.md, Private clusters). After a certificate rotation: joinery cluster update ${cluster.name} --rediscover.`,
      401: renew,
      403: upgradeChart(cluster),
    };
    return failed(
      messageOf(error),
      cures[status ?? -1] ?? "Correct the cluster's entry or its sign-in, as docs/clusters.md describes.",
    );
  }
}

async function checkPasses(ports: Ports, cluster: Cluster): Promise<Results> {
  const last = await readHeartbeat(ports.blobs, cluster.name);
  const { health, problem = "" } = healthOf(last, ports.nowMs());
  if (!last) return warning(problem, "Run doctor again in a minute.");
  if (health === "stale")
    return failed(
      problem,
      "Check that the functions tick and work are enabled, and that the app may use its storage queues.",
    );
  if (health === "failing")
    return failed(problem, 'Cure the other failures. The app\'s log has each pass, as "Pass failed".');
  const faults = last.warnings.map((text) =>
    warning(text, "The next pass tries again. If it lasts, see docs/troubleshooting.md."),
  );
  return unless(faults, `The last pass ran ${span(ports.nowMs() - last.startedAtMs)} ago, in ${last.durationMs} ms.`);
}

const isOptional = (kind: string) => OPTIONAL_KINDS.some((each) => each === kind);

async function checkCrds(ports: Ports, cluster: Cluster): Promise<Results> {
  const kube = await ports.kube(cluster);
  const kinds = [...OUR_KINDS, ...OPTIONAL_KINDS];
  const unseen: string[] = [];
  const absent = await mapConcurrent(kinds, (kind) =>
    kube.list(kind, { fieldSelector: "metadata.name=none" }).then(
      () => [],
      (error: unknown) => {
        if (hasStatus(error, 404)) return [kind];
        // The check of permissions names it.
        if (!hasStatus(error, 403) || !isOptional(kind)) throw error;
        unseen.push(kind);
        return [];
      },
    ),
  );
  const missing = absent.flat().join(", ");
  if (!missing && unseen.length > 0)
    return warning(
      `The app may not read these, so they are not in use: ${unseen.sort().join(", ")}`,
      upgradeChart(cluster),
    );
  if (!missing) return ok(`All ${kinds.length} are served.`);
  if (cluster.mode === "observe") return ok(`Observing does without those that are not served: ${missing}.`);
  if (absent.flat().every(isOptional))
    return warning(
      `Not served, so not in use: ${missing}`,
      `${upgradeChart(cluster)} Under Argo CD, list them in crds.own.`,
    );
  return failed(`Not served: ${missing}`, upgradeChart(cluster));
}

async function checkKubePermissions(probes: Probes, cluster: Cluster, pass: Pass | undefined): Promise<Results> {
  const needs = [
    ...kubeNeeds(cluster, pass ? templatesInUse(pass.facts) : []),
    ...(pass?.facts.devices ? DEVICE_READS : []),
  ];
  const denied = async (wanted: KubeAccess[]) => {
    const allowed = await mapConcurrent(wanted, (access) => probes.kubeAllows(cluster, access));
    return wanted.filter((_, index) => !allowed[index]).map(accessWords);
  };
  const [lacking, unwatched] = await Promise.all([denied(needs), denied(WATCHES)]);
  const mayNot = (rights: string[]) => `In Kubernetes, the app may not ${someOf(rights, rights.length, 8)}`;
  const faults: CheckResult[] = [];
  if (lacking.length > 0)
    faults.push(failed(mayNot(lacking), `${upgradeChart(cluster)} Its mode must be ${cluster.mode}.`));
  if (unwatched.length > 0)
    faults.push(
      warning(`${mayNot(unwatched)}. That only makes a large cluster's passes slower`, upgradeChart(cluster)),
    );
  return unless(faults, `In Kubernetes, the app may do all that it needs to ${cluster.mode}.`);
}

async function checkCluster(ports: Ports, probes: Probes, cluster: Cluster): Promise<Check[]> {
  const access = await checkAccess(ports, cluster);
  const isReachable = access.result === "ok";
  const read = isReachable ? await inspect(ports, cluster).catch(messageOf) : undefined;
  const pass = typeof read === "object" ? read : undefined;
  const templates = pass ? templatesInUse(pass.facts) : [];
  const unread = skipped("The cluster could not be read.");
  const retry = "Cure the failed CRDs or permissions below, or try again.";

  const checks: [string, () => Results | Promise<Results>][] = [
    ["access", () => (typeof read === "string" ? failed(read, retry) : access)],
    ["passes", () => checkPasses(ports, cluster)],
    ["crds", () => (isReachable ? checkCrds(ports, cluster) : unread)],
    ["permissions", () => (isReachable ? checkKubePermissions(probes, cluster, pass) : unread)],
    ["permissions", () => checkAzurePermissions(probes, cluster, templates, pass?.facts)],
    ["permissions", () => checkProviders(probes, cluster)],
    ["pools", () => (pass ? checkPools(pass.facts) : unread)],
    ["disruption", () => checkPause(cluster)],
    ["disruption", async () => (pass ? checkDisruption(pass.facts, await pass.workloads()) : [])],
    ["subnets", () => checkSubnets(probes, cluster, templates)],
    ["quota", () => checkQuota(ports, cluster, pass?.facts)],
    [
      "commitments",
      async () => checkCommitments(await reportCommitments(ports.blobs, ports.nowMs()), cluster, ports.nowMs()),
    ],
    ["agent-pools", () => (pass ? checkAgentPools(pass.facts) : [])],
    ["patching", () => (pass ? checkPatching(pass.facts) : [])],
    ["relay", async () => checkRelay(cluster, await lastHeardMs(ports.blobs, cluster.name, "relay"), ports.nowMs())],
    ["event-grid", () => checkEventGrid(ports, probes, cluster, pass?.facts)],
    ["rivals", () => (pass ? checkRivals(pass, probes) : unread)],
  ];
  const unchecked = (error: unknown) =>
    failed(`It could not be checked: ${messageOf(error)}`, "Cure the other failures, and try again.");
  const results = await mapConcurrent(checks, async ([check, run]) =>
    [await Promise.resolve().then(run).catch(unchecked)]
      .flat()
      .map((result) => ({ cluster: cluster.name, check, ...result })),
  );
  return results.flat();
}

async function checkEntry(ports: Ports, probes: Probes, name: string): Promise<Check[]> {
  const entry = await readCluster(ports.blobs, name).catch(messageOf);
  if (typeof entry !== "string") return entry ? checkCluster(ports, probes, entry) : [];
  const cure = `Restore blob ${registryPath(name)}, or delete it and add the cluster again.`;
  return [{ cluster: name, check: "settings", ...failed(entry, cure) }];
}

export async function diagnose(ports: Ports, probes: Probes, name?: string): Promise<Diagnosis> {
  // With a bad setting the app would not have started, and the caller says so.
  const settings = probes.hasTelemetry
    ? ok(`The settings of installation ${ports.installation} are valid.`)
    : warning("The settings are valid, but no metrics are sent", "Set APPLICATIONINSIGHTS_CONNECTION_STRING.");
  let names: string[] = [];
  let registry: CheckResult;
  try {
    names = await namesFor(ports, name);
    registry =
      names.length > 0
        ? ok(`Storage answers. Checking ${counted(names.length, "cluster")}.`)
        : warning("No cluster is registered", "Add one with joinery cluster add.");
  } catch (error) {
    if (error instanceof Unanswerable) throw error;
    registry = failed(
      messageOf(error),
      "Check AzureWebJobsStorage__blobServiceUri, and that the app has the role Storage Blob Data Owner there.",
    );
  }
  const lastStartMs = ports.nowMs() + STARTS_WITHIN_MS;
  const unreached = (cluster: string): Check => ({
    cluster,
    check: "access",
    ...warning(
      "It was not checked, since the other clusters took all the time",
      `Run joinery doctor --cluster ${cluster}.`,
    ),
  });
  const ofClusters = await mapConcurrent(names, async (each) =>
    ports.nowMs() < lastStartMs ? checkEntry(ports, probes, each) : unreached(each),
  );
  const checks = [{ check: "settings", ...settings }, { check: "registry", ...registry }, ...ofClusters.flat()];
  return { healthy: checks.every(({ result }) => result !== "failed"), checks };
}
