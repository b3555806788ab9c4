import { NVIDIA_DRIVER, type DeviceClass, type ResourceClaim } from "../../shared/api/core/devices.ts";
import type { Pod } from "../../shared/api/core/kubernetes.ts";
import { learnDevices } from "../../shared/scheduling/devices/slices.ts";
import type { CompileSelector, Devices } from "../../shared/scheduling/devices/types.ts";
import { namespaceOf } from "../../shared/scheduling/pods/pod-terms.ts";
import type { Objects } from "../manifests/manifests.ts";

/** NVIDIA's chart installs these, so manifests name them without describing them. */
const NVIDIA_CLASSES = Object.entries({ "gpu.nvidia.com": "gpu", "mig.nvidia.com": "mig" }).map(
  ([name, type]): DeviceClass => {
    const expression = `device.driver == '${NVIDIA_DRIVER}' && device.attributes['${NVIDIA_DRIVER}'].type == '${type}'`;
    return {
      apiVersion: "resource.k8s.io/v1",
      kind: "DeviceClass",
      metadata: { name },
      spec: { selectors: [{ cel: { expression } }] },
    };
  },
);

export const hasResourceClaims = ({ ResourceClaim, ResourceClaimTemplate }: Objects): boolean =>
  ResourceClaim.length + ResourceClaimTemplate.length > 0;

/** The plan's pods have UIDs that are made from their names. */
function ownedByName(claim: ResourceClaim): ResourceClaim {
  const ownerReferences = claim.metadata.ownerReferences?.map((owner) => ({
    ...owner,
    uid: `${owner.kind}/${namespaceOf(claim)}/${owner.name}`,
  }));
  return { ...claim, metadata: { ...claim.metadata, ownerReferences } };
}

export function devicesFrom(
  objects: Objects,
  pods: Pod[],
  compile: CompileSelector | undefined,
  notes: string[],
): Devices | undefined {
  if (!compile && !pods.some(({ spec }) => spec.resourceClaims?.length)) return undefined;
  const {
    DeviceClass: given,
    ResourceClaim: claims,
    ResourceClaimTemplate: templates,
    ResourceSlice: slices,
  } = objects;
  const named = [...claims.map(({ spec }) => spec), ...templates.map(({ spec }) => spec.spec)]
    .flatMap(({ devices }) => devices?.requests ?? [])
    .flatMap(({ exactly, firstAvailable = [] }) => exactly ?? firstAvailable)
    .map(({ deviceClassName }) => deviceClassName);
  const assumed = NVIDIA_CLASSES.filter(
    ({ metadata: { name } }) => named.includes(name) && !given.some(({ metadata }) => metadata.name === name),
  );
  for (const { metadata } of assumed)
    notes.push(`DeviceClass ${metadata.name} is not in the input, so NVIDIA's own is assumed.`);
  return {
    classes: [...given, ...assumed],
    claims: claims.map(ownedByName),
    templates,
    slices,
    learnt: learnDevices(slices, objects.Node),
    compile: compile ?? (() => ({ problem: "CEL has not been loaded" })),
  };
}
