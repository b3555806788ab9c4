import type { Node, Pod } from "../../api/core/kubernetes.ts";
import { NVIDIA_GPU } from "../../api/names.ts";
import { SIZE_LABEL } from "../../catalog/sizes.ts";
import { knownDevices } from "../../lifecycle/join/learnt-devices.ts";
import { claimsIn } from "../../model/claims.ts";
import { driversOf } from "../../model/workloads/devices.ts";
import { anyPod, podsOn, type Facts } from "../../model/facts.ts";
import { BoundPods } from "../../scheduling/supply/bound-pods.ts";
import { messageOf } from "../../util/text.ts";
import { update, warnAndContinue, type Pass } from "../pass-state.ts";
import { hasStatus } from "../ports.ts";

const requestsGpus = (pods: Pod[]) => Boolean(BoundPods.of(pods).requests()?.all[NVIDIA_GPU]);

/** Pods run on or wait for a GPU node that has no device plugin, so a DeviceClass may be serving them. */
const lacksPlugin = (facts: Facts, node: Node) =>
  node.metadata.labels?.[SIZE_LABEL.gpuManufacturer] === "nvidia" &&
  !Number(node.status?.allocatable?.[NVIDIA_GPU]) &&
  (requestsGpus(podsOn(facts, node)) || requestsGpus(facts.pendingPods));

const hasResourceClaims = anyPod(({ spec }) => spec.resourceClaims?.length);

const usesClaims = (facts: Facts): boolean =>
  hasResourceClaims(facts) ||
  [...facts.nodes.values()].some((node) => lacksPlugin(facts, node)) ||
  claimsIn(facts, "launching", "registered").some((claim) => driversOf(claim).length > 0);

function problemOf(error: unknown): string {
  if (hasStatus(error, 404))
    return "the cluster does not serve resource.k8s.io/v1, which takes Kubernetes 1.34 or later";
  if (hasStatus(error, 403)) return "Joinery may not list the kinds of resource.k8s.io; upgrade its Helm chart";
  return `the kinds of resource.k8s.io could not be read: ${messageOf(error)}`;
}

/** Adds the cluster's devices and claims to the facts. A cluster that uses none pays nothing. */
export async function readDevices(pass: Pass, isWanted = usesClaims(pass.facts)): Promise<void> {
  if (!isWanted || pass.facts.devices) return;
  const { kube } = pass;
  const lists = Promise.all([
    kube.list("DeviceClass"),
    kube.list("ResourceClaim"),
    kube.list("ResourceClaimTemplate"),
    kube.list("ResourceSlice"),
  ]).then(
    ([classes, claims, templates, slices]) => ({
      classes: classes.items,
      claims: claims.items,
      templates: templates.items,
      slices: slices.items,
    }),
    (error: unknown) => {
      if (!hasStatus(error, 403) && !hasStatus(error, 404))
        warnAndContinue(pass, "Could not read the cluster's devices", error);
      return { classes: [], claims: [], templates: [], slices: [], problem: problemOf(error) };
    },
  );
  const [read, compile] = await Promise.all([lists, pass.ports.selectorCompiler()]);
  update(pass, { devices: { ...read, compile, learnt: knownDevices(pass.facts, read.slices) } });
}
