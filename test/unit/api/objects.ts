import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import { ROOT } from "../../../scripts/paths.js";
import { nodeClaimV1beta1Schema, nodePoolV1beta1Schema } from "../../../shared/api/conversion/v1beta1.ts";
import { nodeClaimSchema } from "../../../shared/api/resources/node-claim.ts";
import { aksNodeClassSchema, azureNodeClassSchema } from "../../../shared/api/resources/node-class.ts";
import { nodeOverlaySchema } from "../../../shared/api/resources/node-overlay.ts";
import { nodePoolSchema } from "../../../shared/api/resources/node-pool.ts";

const SCHEMAS = [
  nodePoolSchema,
  nodeClaimSchema,
  nodeOverlaySchema,
  azureNodeClassSchema,
  aksNodeClassSchema,
  nodePoolV1beta1Schema,
  nodeClaimV1beta1Schema,
];

export const schemaOf = ({ apiVersion, kind }) =>
  SCHEMAS.find(({ shape }) => shape.apiVersion.value === apiVersion && shape.kind.value === kind);

/** As the API server would store it: checked, and with its defaults. */
export const stored = (object) => schemaOf(object).parse(object);

/** Those of our own kinds. */
export const documentsIn = (folder) =>
  readdirSync(join(ROOT, folder))
    .filter((file) => file.endsWith(".yaml"))
    .flatMap((file) =>
      parseAllDocuments(readFileSync(join(ROOT, folder, file), "utf8"))
        .map((document) => [file, document.toJS()])
        .filter(([, { apiVersion }]) => /^(karpenter|apiextensions)\./.test(apiVersion)),
    );

const object = (apiVersion, kind, spec) => ({ apiVersion, kind, metadata: { name: "example" }, spec });
export const CLASS_REF = { group: "karpenter.azure.com", kind: "AKSNodeClass", name: "default" };

export const pool = (spec = {}, node = {}, metadata = undefined) =>
  object("karpenter.sh/v1", "NodePool", {
    template: { ...(metadata && { metadata }), spec: { nodeClassRef: CLASS_REF, requirements: [], ...node } },
    ...spec,
  });
export const claim = (spec = {}) =>
  object("karpenter.sh/v1", "NodeClaim", { nodeClassRef: CLASS_REF, requirements: [], ...spec });
const overlay = (spec = {}) => object("karpenter.sh/v1alpha1", "NodeOverlay", { requirements: [], ...spec });
export const azureClass = (spec = {}) =>
  object("karpenter.azure.com/v1alpha1", "AzureNodeClass", { imageID: "/SharedGalleries/g/Images/i", ...spec });
export const aksClass = (spec = {}) => object("karpenter.azure.com/v1beta1", "AKSNodeClass", spec);

const old = (object) => ({ ...object, apiVersion: "karpenter.sh/v1beta1" });
export const oldPool = (spec = {}, node = {}) => old(pool(spec, { nodeClassRef: { name: "default" }, ...node }));
export const oldClaim = (spec = {}) => old(claim({ nodeClassRef: { name: "default" }, ...spec }));

const requiring = (key, operator, values?, minValues?) => ({ requirements: [{ key, operator, values, minValues }] });
const budget = (fields) => pool({ disruption: { budgets: [fields] } });
const kubelet = (settings) => azureClass({ kubelet: settings });
const sysctls = (values) => aksClass({ linuxOSConfig: { sysctls: values } });
const vnetDNS = (...vnetDNSOverrides) => aksClass({ localDNS: { mode: "Required", vnetDNSOverrides } });
const VTPM = { trustedLaunch: { vtpm: true } };
const IMAGE = { publisher: "p", offer: "o", sku: "s" };

/** Each with words that both the schema's and the API server's refusal must hold. */
export const REFUSED = [
  ["In with no value", pool({}, requiring("a", "In")), "must have a value"],
  ["Gt with two values", pool({}, requiring("a", "Gt", ["1", "2"])), "single positive integer"],
  ["Lte with a word", claim(requiring("a", "Lte", ["many"])), "single positive integer"],
  ["minValues over the values", pool({}, requiring("a", "In", ["x"], 2)), "minValues"],
  ["an unknown operator", pool({}, requiring("a", "Near")), "operator"],
  ["a pool that names a pool", pool({}, requiring("karpenter.sh/nodepool", "Exists")), "is restricted"],
  ["a misspelt size label", pool({}, requiring("karpenter.azure.com/sku-cpus", "Exists")), "sku-cpu,"],
  ["a host name", claim(requiring("kubernetes.io/hostname", "Exists")), "is restricted"],
  ["a restricted label", pool({}, {}, { labels: { "x.karpenter.sh/a": "b" } }), "is restricted"],
  ["a label with a space", pool({}, {}, { labels: { team: "a b" } }), "labels.team"],
  ["an expiry in days", pool({}, { expireAfter: "30d" }), "expireAfter"],
  ["a grace period of Never", pool({}, { terminationGracePeriod: "Never" }), "terminationGracePeriod"],
  ["a class group with a version", claim({ nodeClassRef: { ...CLASS_REF, group: "a/v1" } }), "group"],
  ["a taint with no effect", claim({ taints: [{ key: "a" }] }), "effect"],
  ["a misspelt field", pool({ limit: { cpu: "1" } }), "limit"],
  ["a limit that is no quantity", pool({ limits: { memory: "4GB" } }), "limits.memory"],
  ["a weight of 0", pool({ weight: 0 }), "weight"],
  ["a static pool with a weight", pool({ replicas: 1, weight: 1 }), "static"],
  ["a static pool with a CPU limit", pool({ replicas: 1, limits: { cpu: "1", nodes: "2" } }), "limits.nodes"],
  ["a budget over 100%", budget({ nodes: "101%" }), "nodes"],
  ["a schedule with no duration", budget({ schedule: "@daily" }), "'schedule' must be set with 'duration'"],
  ["a repeated reason", budget({ reasons: ["Empty", "Empty"] }), "reasons"],
  ["a price and an adjustment", overlay({ price: "1", priceAdjustment: "+1" }), "cannot set both"],
  ["an adjustment with no sign", overlay({ priceAdjustment: "10%" }), "priceAdjustment"],
  ["a cut over 100%", overlay({ priceAdjustment: "-101%" }), "priceAdjustment"],
  ["overlaid memory", overlay({ capacity: { memory: "1Gi" } }), "cannot be overlaid"],
  ["an overlay's NotIn with no value", overlay(requiring("a", "NotIn")), "must have a value"],
  ["two images", azureClass({ marketplaceImage: IMAGE }), "exactly one"],
  ["a subnet that is a network", azureClass({ vnetSubnetID: "/subscriptions/s" }), "vnetSubnetID"],
  ["a tag with a backslash", azureClass({ tags: { "a\\b": "c" } }), "a tag's name"],
  ["a template with no script", azureClass({ bootstrap: { kind: "template" } }), "needs the script"],
  [
    "a template with kubeadm's options",
    azureClass({ userData: "#!/bin/sh\n", bootstrap: { kind: "template", criSocket: "x" } }),
    "only for kind kubeadm",
  ],
  ["a reserved GPU", kubelet({ kubeReserved: { gpu: "1" } }), "valid keys"],
  ["a negative reservation", kubelet({ systemReserved: { cpu: "-1" } }), "systemReserved.cpu"],
  ["soft eviction with no grace", kubelet({ evictionSoft: { "memory.available": "5%" } }), "needs a matching"],
  ["grace with no soft eviction", kubelet({ evictionSoftGracePeriod: { "pid.available": "1m" } }), "needs a matching"],
  ["crossed GC thresholds", kubelet({ imageGCHighThresholdPercent: 5, imageGCLowThresholdPercent: 5 }), "greater"],
  ["FIPS on Ubuntu 24.04", aksClass({ fipsMode: "FIPS", imageFamily: "Ubuntu2404" }), "FIPS"],
  [
    "FIPS and vTPM on Azure Linux",
    aksClass({ fipsMode: "FIPS", imageFamily: "AzureLinux", security: VTPM }),
    "needs imageFamily Ubuntu",
  ],
  ["Kata on Ubuntu", aksClass({ workloadRuntime: "KataVmIsolation" }), "needs imageFamily AzureLinux"],
  ["a pin of latest", aksClass({ versions: { nodeImageVersion: "latest" } }), "nodeImageVersion"],
  ["crossed buffers", sysctls({ netCoreRmemDefault: 400_000, netCoreRmemMax: 300_000 }), "at most netCoreRmemMax"],
  ["crossed ports", sysctls({ netIPv4IPLocalPortRange: "50000 40000" }), "no lower"],
  ["privileged ports", sysctls({ netIPv4IPLocalPortRange: "80 40000" }), "from 1024"],
  ["LocalDNS with one zone", vnetDNS({ zone: "." }), "must have the zones"],
  [
    "the root zone sent to CoreDNS",
    vnetDNS({ zone: ".", forwardDestination: "ClusterCoreDNS" }, { zone: "cluster.local" }),
    "use VnetDNS",
  ],
  [
    "the cluster's zone sent outside",
    vnetDNS({ zone: "." }, { zone: "cluster.local", forwardDestination: "VnetDNS" }),
    "use ClusterCoreDNS",
  ],
  [
    "verified stale answers over TCP",
    vnetDNS({ zone: ".", serveStale: "Verify", protocol: "ForceTCP" }, { zone: "cluster.local" }),
    "ForceTCP",
  ],
  ["an AKS pool that names its agent pool", pool({}, {}, { labels: { agentpool: "a" } }), "AKS alone sets"],
  ["an unknown label of AKS's", pool({}, requiring("kubernetes.azure.com/team", "Exists")), "AKS alone sets"],
  ["v1beta1 with Gte", oldPool({}, requiring("a", "Gte", ["1"])), "operator"],
  ["v1beta1 waiting to repack", oldPool({ disruption: { consolidateAfter: "1m" } }), "cannot be combined"],
  [
    "v1beta1 WhenEmpty with no wait",
    oldPool({ disruption: { consolidationPolicy: "WhenEmpty" } }),
    "must be specified",
  ],
];
