import { LABEL } from "../../../shared/api/names.ts";
import { parseResources } from "../../../shared/api/core/quantity.ts";
import { instanceTypesFor } from "../../../shared/catalog/instance-types.ts";
import { plan } from "../../../shared/scheduling/plan.ts";
import { poolLimits } from "../../../shared/scheduling/supply/limits.ts";
import { azureClass, catalogOf, price, sku } from "../catalog/fixtures.ts";

export const { zone: ZONE, hostname: HOST, instanceType: SIZE, arch: ARCH, capacityType: CAPACITY } = LABEL;
export const ZONES = ["westus2-1", "westus2-2", "westus2-3"];
export const REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution";
export const PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution";

const SIZES = [
  ["D2s_v5", 2, 8, 0.1],
  ["D4s_v5", 4, 16, 0.2],
  ["D8s_v5", 8, 32, 0.4],
  ["D16s_v5", 16, 64, 0.8],
  ["E4s_v5", 4, 32, 0.26],
  ["F8s_v2", 8, 16, 0.34],
  ["D4ps_v5", 4, 16, 0.21, { CpuArchitectureType: "Arm64" }],
  ["NC4as_T4_v3", 4, 28, 0.6, { GPUs: 1 }],
];
const everyZone = { locationInfo: [{ location: "WestUS2", zones: ["1", "2", "3"] }] };
const catalog = catalogOf(
  SIZES.map(([name, vCPUs, MemoryGB, , more]) => sku(name, { vCPUs, MemoryGB, ...more }, everyZone)),
  SIZES.flatMap(([name, , , perHour]) => [price(name, perHour), price(name, perHour / 4, " Spot")]),
);

/** No CPU is reserved, so a D4s_v5 holds exactly 4. */
export const typesWith = (input = {}) =>
  instanceTypesFor({
    catalog,
    nodeClass: azureClass({ imageFamily: "Ubuntu" }),
    kubelet: { kubeReserved: { cpu: "0", memory: "0" }, maxPods: 30 },
    overlays: [],
    nodeCost: 0,
    ...input,
  });
const TYPES = typesWith();

export const rule = (key, operator, ...values) => ({ key, operator, ...(values.length > 0 && { values }) });
export const oneOf = (key, ...values) => rule(key, "In", ...values);

/** On-demand, unless `requirements` say otherwise. */
export function pool(name = "general", options = {}) {
  const { requirements = [], labels, taints, instanceTypes = TYPES, classKind = "AzureNodeClass", ...spec } = options;
  const capacity = requirements.some(({ key }) => key === CAPACITY) ? [] : [oneOf(CAPACITY, "on-demand")];
  const nodeClassRef = { group: "karpenter.azure.com", kind: classKind, name: "default" };
  const template = {
    metadata: { labels },
    spec: { nodeClassRef, taints, requirements: [...capacity, ...requirements] },
  };
  return { pool: { kind: "NodePool", metadata: { name }, spec: { ...spec, template } }, instanceTypes };
}

export const container = (requests, rest = {}) => ({ name: "main", resources: { requests }, ...rest });

/** Named `APP-0` and up, and labelled `app: APP`. */
export function pods(count, app, { cpu = 1, memory = "1Gi", requests, ports, labels, metadata, ...rules } = {}) {
  const spec = { containers: [container({ cpu, memory, ...requests }, { ports })], ...rules };
  return Array.from({ length: count }, (_, index) => ({
    kind: "Pod",
    metadata: { name: `${app}-${index}`, namespace: "default", labels: { app, ...labels }, ...metadata },
    spec,
  }));
}

export const daemonSet = (name, spec = {}) => ({ metadata: { name }, spec: { template: pods(1, name, spec)[0] } });

export const node = (name, { cpu = 4, zone = ZONES[0], labels, ...rest } = {}) => ({
  name,
  labels: { [HOST]: name, [ZONE]: zone, ...labels },
  taints: [],
  allocatable: parseResources({ cpu, memory: "16Gi", pods: 30 }),
  initialized: true,
  closed: false,
  pods: [],
  plannedPods: [],
  ...rest,
});

export const term = (topologyKey, app, rest = {}) => ({
  topologyKey,
  labelSelector: { matchLabels: { app } },
  ...rest,
});
export const apart = (...args) => ({ affinity: { podAntiAffinity: { [REQUIRED]: [term(...args)] } } });
export const near = (...args) => ({ affinity: { podAffinity: { [REQUIRED]: [term(...args)] } } });
export const spread = (key, app, rest = {}) => ({
  topologySpreadConstraints: [term(key, app, { maxSkew: 1, whenUnsatisfiable: "DoNotSchedule", ...rest })],
});
export const anyOf = (...terms) => ({ nodeSelectorTerms: terms.map((each) => ({ matchExpressions: [each].flat() })) });
export const needing = (...terms) => ({ affinity: { nodeAffinity: { [REQUIRED]: anyOf(...terms) } } });

export const mounting = (...claims) => ({
  volumes: claims.map((claimName) => ({ name: claimName, persistentVolumeClaim: { claimName } })),
});
export const claimOf = (name, spec, metadata = {}) => ({
  kind: "PersistentVolumeClaim",
  metadata: { name, annotations: { "pv.kubernetes.io/bind-completed": "yes" }, ...metadata },
  spec,
});
export const diskIn = (name, ...zones) => ({
  metadata: { name },
  spec: {
    csi: { driver: "disk.csi.azure.com" },
    nodeAffinity: { required: anyOf(...zones.map((zone) => oneOf(ZONE, zone))) },
  },
});

export const inputOf = (waiting, { pools = [pool()], storage, limits = [], ...rest } = {}) => ({
  pods: waiting.flat(),
  pools,
  nodes: [],
  limits: [...pools.flatMap((each) => poolLimits(each.pool, {})), ...limits],
  daemonSets: [],
  namespaces: [],
  storage: { claims: [], volumes: [], classes: [], csiNodes: [], ...storage },
  ...rest,
});

export const planFor = (waiting, setting) => plan(inputOf(waiting, setting));
export const sizesOf = ({ claims }) => claims.map(({ instanceType }) => instanceType.name.slice(9)).sort();
export const poolsOf = ({ claims }) => claims.map((claim) => claim.pool.metadata.name).sort();
export const priceOf = ({ claims }) =>
  claims.reduce((sum, each) => sum + each.offering.price + each.instanceType.nodeCost, 0);
export const reasonsOf = ({ unschedulable }) => unschedulable.map(({ reason }) => reason);
export const placedOn = ({ placements }) => Object.fromEntries(placements.map((each) => [each.node, each.pods.length]));
export const allowedBy = (claim, key) => claim.requirements.find((each) => each.key === key)?.values;

/** How many of the pods that get new nodes go to each zone. */
export const perZone = ({ claims }, app) =>
  ZONES.map((zone) => claims.filter(({ offering }) => offering.zone === zone).flatMap((claim) => claim.pods)).map(
    (inZone) => inZone.filter(({ metadata }) => !app || metadata.labels.app === app).length,
  );
