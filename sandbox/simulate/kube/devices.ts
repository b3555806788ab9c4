// Dynamic Resource Allocation: the claim controller, kube-scheduler's allocator without constraints, and a GPU driver.
import {
  POD_CLAIM_NAME,
  type DeviceRequest,
  type ResourceClaim,
  type ResourceSlice,
} from "../../../shared/api/core/devices.ts";
import { refOf } from "../../../shared/api/kinds.ts";
import type { Node, Pod } from "../../../shared/api/core/kubernetes.ts";
import { compileSelector } from "../../../shared/scheduling/devices/cel.ts";
import type { SizeShape } from "../../azure/types.ts";
import { gpuSlice } from "../../kubelet/gpu-driver.ts";
import { SECOND, type Clock } from "../clock.ts";
import { hasFinished, type ApiServer } from "./server.ts";

type Results = { request: string; driver: string; pool: string; device: string }[];

const claimsOf = (api: ApiServer, { metadata, spec }: Pod) =>
  (spec.resourceClaims ?? []).map(({ name, resourceClaimName }) =>
    api.get("ResourceClaim", resourceClaimName ?? `${metadata.name}-${name}-${metadata.uid}`, metadata.namespace),
  );

export function runClaimController(api: ApiServer, clock: Clock): void {
  const makeClaims = (pod: Pod) => {
    const { name: podName, namespace, uid = "" } = pod.metadata;
    const existing = claimsOf(api, pod);
    for (const [at, { name, resourceClaimTemplateName = "" }] of (pod.spec.resourceClaims ?? []).entries()) {
      const template = api.get("ResourceClaimTemplate", resourceClaimTemplateName, namespace);
      if (!template || existing[at] || !api.current(pod)) continue;
      const ownerReferences = [{ apiVersion: "v1", kind: "Pod", name: podName, uid, controller: true }];
      const metadata = {
        name: `${podName}-${name}-${uid}`,
        namespace,
        annotations: { [POD_CLAIM_NAME]: name },
        ownerReferences,
      };
      api.create({ apiVersion: "resource.k8s.io/v1", kind: "ResourceClaim", metadata, spec: template.spec.spec });
    }
  };
  const release = (pod: Pod) => {
    for (const claim of claimsOf(api, pod)) {
      const reservedFor = claim?.status?.reservedFor?.filter(({ uid }) => uid !== pod.metadata.uid);
      if (reservedFor) api.amend(claim!, { status: reservedFor.length > 0 ? { reservedFor } : null });
    }
  };
  api.watch("Pod", (pod, before) => {
    if (!(pod ?? before)!.spec.resourceClaims) return;
    if (!pod || hasFinished(pod)) clock.after(50, () => release((pod ?? before)!));
    else if (!before) clock.after(10, () => makeClaims(pod));
  });
  api.watch("ResourceClaimTemplate", () =>
    clock.after(10, () =>
      api
        .list("Pod")
        .filter((pod) => !pod.spec.nodeName)
        .forEach(makeClaims),
    ),
  );
}

/** The devices that each of the pod's unallocated claims would get on the node, if it can run there. */
export function allocationOn(
  api: ApiServer,
  pod: Pod,
  { metadata: { name } }: Node,
): Map<ResourceClaim, Results> | undefined {
  const devices = api
    .list("ResourceSlice")
    .filter(({ spec }) => spec.nodeName === name)
    .flatMap(({ spec: { driver, pool, devices = [] } }) =>
      devices.map((each) => ({ ...each, driver, pool: pool.name })),
    );
  const taken = api.list("ResourceClaim").flatMap(({ status }) => status?.allocation?.devices?.results ?? []);

  function meet(
    request: string,
    { deviceClassName, selectors = [], allocationMode, count = 1 }: DeviceRequest,
  ): Results | undefined {
    const deviceClass = api.get("DeviceClass", deviceClassName);
    const tests = [...(deviceClass?.spec.selectors ?? []), ...selectors].map(({ cel }) =>
      compileSelector(cel!.expression),
    );
    const matching = devices.filter((device) =>
      tests.every((test) => typeof test === "function" && test(device) === true),
    );
    const free = matching.filter(({ pool, name }) => !taken.some((each) => each.pool === pool && each.device === name));
    const wanted = allocationMode === "All" ? Math.max(1, matching.length) : count;
    if (!deviceClass || free.length < wanted) return undefined;
    return free.slice(0, wanted).map(({ driver, pool, name: device }) => ({ request, driver, pool, device }));
  }

  const found = new Map<ResourceClaim, Results>();
  for (const claim of claimsOf(api, pod)) {
    const { allocation } = claim?.status ?? {};
    if (!claim || allocation?.nodeSelector?.nodeSelectorTerms[0]?.matchFields?.[0]?.values?.includes(name) === false)
      return undefined;
    for (const request of allocation ? [] : (claim.spec.devices?.requests ?? [])) {
      const results = (request.firstAvailable ?? [request.exactly!])
        .map((each) => meet([request.name, each.name].filter(Boolean).join("/"), each))
        .find(Boolean);
      if (!results) return undefined;
      taken.push(...results);
      found.set(claim, [...(found.get(claim) ?? []), ...results]);
    }
  }
  return found;
}

export function reserveClaims(api: ApiServer, pod: Pod, node: Node): void {
  const found = allocationOn(api, pod, node);
  const matchFields = [{ key: "metadata.name", operator: "In", values: [node.metadata.name] }];
  for (const claim of claimsOf(api, pod)) {
    const results = found?.get(claim!);
    const allocation = results && { devices: { results }, nodeSelector: { nodeSelectorTerms: [{ matchFields }] } };
    const { name, uid } = refOf(pod);
    const reservedFor = [...(claim!.status?.reservedFor ?? []), { resource: "pods", name, uid }];
    api.amend(claim!, { status: { ...(allocation && { allocation }), reservedFor } });
  }
}

/** It is installed while a DeviceClass exists. */
export class GpuDriver {
  /** From a Node's creation to its slice. */
  startMs = 10 * SECOND;
  /** Changes what is published. With nothing, the driver never starts. */
  alter: (slice: ResourceSlice) => ResourceSlice | undefined = (slice) => slice;
  /** By Node name. */
  readonly sizes = new Map<string, SizeShape>();

  constructor(api: ApiServer, clock: Clock) {
    const publish = (node: Node) => {
      const size = this.sizes.get(node.metadata.name);
      if (!size?.gpus || api.list("DeviceClass").length === 0) return;
      clock.after(this.startMs, () => {
        const usual = api.current(node) && gpuSlice(node, size);
        const slice = usual && this.alter(usual);
        if (slice && !api.get("ResourceSlice", slice.metadata.name)) api.create(slice);
      });
    };
    api.watch("Node", (node, before) => node && !before && publish(node));
    api.watch("DeviceClass", () => api.list("Node").forEach(publish));
  }
}
