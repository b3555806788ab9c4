import type { Cluster } from "../../api/cluster.ts";
import { LABEL } from "../../api/names.ts";
import { parseResourceId, VM_PROVIDERS } from "../../api/resource-id.ts";
import { attemptOf, isRegistered, ourClaims, ourPools } from "../../model/claims.ts";
import { regionKey, type Facts } from "../../model/facts.ts";
import { HOW_TO_GET_MACHINES, MACHINES_FEATURE } from "../../model/kinds/aks-machine.ts";
import type { LaunchTemplate } from "../../model/kinds/machine-kind.ts";
import {
  checkQuotaUse,
  failed,
  ifDenied,
  ok,
  skipped,
  unless,
  warning,
  type CheckResult,
} from "../../report/doctor/checks.ts";
import { azureNeeds, isGranted, subnetsOf } from "../../report/doctor/permissions.ts";
import { quotaRows } from "../../report/status/quota.ts";
import { counted, figure, someOf, span } from "../../report/words.ts";
import { allows } from "../../scheduling/matching/requirements.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { MINUTE } from "../../util/time.ts";
import type { Ports } from "../ports.ts";
import { lastHeardMs, NOTED_EVERY_MS } from "../store/last-heard.ts";
import type { Probes } from "./doctor-probes.ts";

/** Time for a VM to be made, and for its event to come. */
const EVENT_WITHIN_MS = 5 * MINUTE;

const onboard = (subscriptionID: string | undefined) => `npm run onboard -- --subscription ${subscriptionID}`;

const subscriptionsOf = ({ scopes }: Cluster): string[] => [
  ...new Set(scopes.flatMap(({ retired, subscriptionID }) => (retired ? [] : subscriptionID.toLowerCase()))),
];

export async function checkAzurePermissions(
  probes: Probes,
  cluster: Cluster,
  templates: LaunchTemplate[],
  facts: Facts | undefined,
): Promise<CheckResult[]> {
  const machineIds = facts && ourClaims(facts).flatMap((claim) => attemptOf(facts, claim)?.machineId ?? []);
  const needs = azureNeeds(cluster, templates, machineIds);
  if (needs.length === 0) return [];
  const faults = await mapConcurrent(needs, async ({ id, actions, flag }) => {
    const read = await probes.grants(id);
    const command = `${onboard(parseResourceId(id)?.subscriptionID)}, with this among its ${flag}`;
    const cure = `Run ${command}. A new role takes some minutes to spread.`;
    const create = `Create it, or take it out of the cluster's entry with joinery cluster update ${cluster.name}.`;
    if (read.state === "absent") return failed(`${id} does not exist`, create);
    if (read.state === "unknown")
      return failed(`The app's permissions on ${id} cannot be read: ${read.reason}`, ifDenied(command));
    const lacking = actions.filter((action) => !isGranted(read.value, action));
    return lacking.length > 0 ? failed(`On ${id}, the app lacks ${someOf(lacking)}`, cure) : [];
  });
  faults.push(await checkMachinesFeature(probes, cluster));
  return unless(faults.flat(), `In Azure, the app has its roles in ${counted(needs.length, "place")}.`);
}

/** A subscription that has never held a VM cannot make one. Nothing is said of one that can. */
export async function checkProviders(probes: Probes, cluster: Cluster): Promise<CheckResult[]> {
  if (cluster.mode === "observe") return [];
  const pairs = subscriptionsOf(cluster).flatMap((id) => VM_PROVIDERS.map((namespace) => ({ id, namespace })));
  const faults = await mapConcurrent(pairs, async ({ id, namespace }) => {
    const read = await probes.isRegistered(id, namespace);
    if (read.state !== "found" || read.value) return [];
    const cure = `Run: az provider register --subscription ${id} --namespace ${namespace}`;
    return failed(`Subscription ${id} has not registered ${namespace}, so no VM can be made there`, cure);
  });
  return faults.flat();
}

async function checkMachinesFeature(probes: Probes, { aksID, aksNodes }: Cluster): Promise<CheckResult | never[]> {
  const read = aksID && aksNodes === "machines" ? await probes.hasMachines(aksID) : undefined;
  if (read?.state !== "found" || read.value) return [];
  return failed(
    `The subscription lacks the feature ${MACHINES_FEATURE}, so AKS machines cannot be made`,
    HOW_TO_GET_MACHINES,
  );
}

export async function checkSubnets(
  probes: Probes,
  cluster: Cluster,
  templates: LaunchTemplate[],
): Promise<CheckResult[]> {
  const ids = subnetsOf(cluster, templates);
  if (ids.length === 0) return [skipped("Neither the cluster's entry nor a class names a subnet.")];
  return mapConcurrent(ids, async (id) => {
    const read = await probes.subnetRoom(id);
    const correct = `Correct the class's spec.vnetSubnetID, or run joinery cluster update ${cluster.name} --subnet ID.`;
    if (read.state === "absent") return failed(`Subnet ${id} does not exist`, correct);
    if (read.state === "unknown") {
      const cure = ifDenied(
        `${onboard(parseResourceId(id)?.subscriptionID)}, with its group among the --shared-groups`,
      );
      return failed(`Subnet ${id} cannot be read: ${read.reason}`, cure);
    }
    // Networks of different groups often share their names.
    const [network, , subnet] = id.split("/").slice(-3);
    const { subscriptionID, resourceGroup } = parseResourceId(id) ?? {};
    const name = `Subnet ${network}/${subnet} in ${subscriptionID}/${resourceGroup}`;
    if (!read.value) return ok(`${name} exists.`);
    const { free, size } = read.value;
    const message = `${name} has ${figure(free)} of ${figure(size)} addresses free.`;
    const cure = "Widen it, or give a class another in spec.vnetSubnetID.";
    return free > size / 10 ? ok(message) : (free === 0 ? failed : warning)(message, cure);
  });
}

export async function checkQuota({ cloud }: Ports, cluster: Cluster, facts: Facts | undefined): Promise<CheckResult[]> {
  const inUse = [...(facts?.regions.values() ?? [])];
  const usesSpot = (facts ? ourPools(facts) : []).some(({ spec }) =>
    allows(
      spec.template.spec.requirements.filter(({ key }) => key === LABEL.capacityType),
      { [LABEL.capacityType]: "spot" },
    ),
  );
  const regions = inUse.length > 0 ? inUse.map(({ region }) => region) : [cluster.defaults];
  const quotas = await mapConcurrent(regions, async (region) => quotaRows(region, await cloud.quota(region)));
  const catalogs = inUse.flatMap(({ region, catalog }) =>
    catalog.state === "unknown"
      ? failed(
          `The VM sizes of ${regionKey(region)} cannot be read: ${catalog.reason}`,
          `Check the region's name. ${ifDenied(onboard(region.subscriptionID))}`,
        )
      : [],
  );
  return [...catalogs, ...quotas.flatMap((quota) => checkQuotaUse(quota, usesSpot))];
}

/** When the newest machine was asked for whose event must have come by now. */
function lastLaunchMs(facts: Facts): number {
  const times = ourClaims(facts)
    .filter(isRegistered)
    .map((claim) => attemptOf(facts, claim)?.recordedAtMs ?? 0);
  return times.reduce((last, atMs) => (atMs < facts.nowMs - EVENT_WITHIN_MS ? Math.max(last, atMs) : last), 0);
}

export async function checkEventGrid(
  ports: Ports,
  probes: Probes,
  cluster: Cluster,
  facts: Facts | undefined,
): Promise<CheckResult[]> {
  if (cluster.mode === "observe") return [skipped("Observing needs no VM events.")];
  const effect = "so a failed or evicted machine is noticed late";
  const unsent = await mapConcurrent(subscriptionsOf(cluster), async (id) => {
    const read = await probes.sendsEvents(id);
    const command = `${onboard(id)}, with all its --node-groups`;
    if (read.state === "unknown")
      return warning(`Event Grid's set-up in subscription ${id} cannot be read: ${read.reason}`, ifDenied(command));
    return read.state === "found" && read.value
      ? []
      : failed(`Subscription ${id} sends no VM events, ${effect}`, `Run ${command}.`);
  });

  const [nowMs, heardMs] = [ports.nowMs(), await lastHeardMs(ports.blobs, cluster.name, "vm-events")];
  const launchMs = facts ? lastLaunchMs(facts) : 0;
  const faults = unsent.flat();
  if (faults.length === 0 && launchMs > (heardMs ?? 0) + NOTED_EVERY_MS) {
    const cure =
      "Onboard again, naming every node group, since events are filtered by group. The container dead-letters has failed deliveries.";
    faults.push(failed(`No VM event has come since a launch ${span(nowMs - launchMs)} ago, ${effect}`, cure));
  }
  const heard = heardMs === undefined ? "No VM event has come yet." : `A VM event came ${span(nowMs - heardMs)} ago.`;
  return unless(faults, `Every subscription sends its events. ${heard}`);
}
