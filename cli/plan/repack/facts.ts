// A dump of a cluster, as the facts that observe mode would have read from it.
import { clusterSchema, type Cluster } from "../../../shared/api/cluster.ts";
import { isClassKind } from "../../../shared/api/kinds.ts";
import type { Node } from "../../../shared/api/core/kubernetes.ts";
import { AKS_DOMAIN, LABEL } from "../../../shared/api/names.ts";
import type { NodeClass } from "../../../shared/api/resources/node-class.ts";
import type { Catalog } from "../../../shared/catalog/types.ts";
import { balanceAt } from "../../../shared/commitments/cover.ts";
import { decideOverlays } from "../../../shared/lifecycle/pools/overlay-status.ts";
import { bufferSource } from "../../../shared/lifecycle/room/buffers.ts";
import { classKey, regionKey, type Facts } from "../../../shared/model/facts.ts";
import { imageRecordKey } from "../../../shared/model/machines/images.ts";
import { launchTemplateOf } from "../../../shared/model/kinds/kinds.ts";
import { emptyLedger } from "../../../shared/model/ledger/ledger.ts";
import { byName, fullName } from "../../../shared/model/objects.ts";
import { byMachine } from "../../../shared/reconcile/pass-state.ts";
import { imageOf } from "../../manifests/images.ts";
import { classNamed, withDefaults, type Manifests, type Objects } from "../../manifests/manifests.ts";
import { targetOf } from "../buffers.ts";
import { devicesFrom } from "../devices.ts";
import type { PlanSettings } from "../result.ts";
import { workloadsFrom } from "./workloads.ts";

const ANY_SUBSCRIPTION = "00000000-0000-0000-0000-000000000000";

export function factsFrom(manifests: Manifests, catalog: Catalog, settings: PlanSettings, notes: string[]) {
  const { objects, images } = manifests;
  const nowMs = Date.now();
  const nodes = byName(objects.Node.map(readyUnlessSaid));
  const { pods, workloads } = workloadsFrom(objects, nodes, notes);
  const cluster = clusterFor(objects, catalog.location, settings);
  const classes = classesIn(objects, notes);
  const ledger = emptyLedger();
  for (const each of classes.filter((nodeClass) => nodeClass.kind === "AzureNodeClass")) {
    const image = imageOf(each, images, notes);
    ledger.images[imageRecordKey(launchTemplateOf(each, cluster))] = { image, checkedAtMs: nowMs };
  }
  const region = cluster.defaults;
  const sources = objects.CapacityBuffer.map((buffer) => {
    const target = targetOf(buffer, objects);
    return bufferSource(buffer, target && { ...target, metadata: buffer.metadata });
  });
  const deployments = new Map(objects.Deployment.map((each) => [fullName(each), each]));

  const facts: Facts = {
    nowMs,
    installation: "plan",
    cluster,
    ledger,
    pools: byName(objects.NodePool),
    claims: new Map(),
    nodes,
    classes: new Map(classes.map((each) => [classKey({ kind: each.kind, name: each.metadata.name }), each])),
    assumedClasses: new Set(classes),
    overlays: [],
    nodesByMachine: byMachine(nodes, cluster),
    pendingPods: [],
    podsByNode: Map.groupBy(pods, ({ spec }) => spec.nodeName!),
    freshNodes: new Map(),
    refusedNodes: new Map(),
    surging: { deployments, budgets: workloads.budgets, volumeClaims: workloads.storage.claims } as Facts["surging"],
    roomSources: new Map(sources.map((source) => [source.key, source])),
    devices: devicesFrom(objects, pods, settings.compileSelector, notes),
    regions: new Map([
      [regionKey(region), { region, catalog: { state: "found", value: catalog }, zones: undefined, blocks: [] }],
    ]),
    commitments: settings.commitments && { balance: balanceAt(settings.commitments, nowMs), otherClusters: [] },
    machines: new Map(),
  };
  return { facts: { ...facts, overlays: decideOverlays(facts, objects.NodeOverlay).accepted }, workloads };
}

const readyUnlessSaid = ({ status, ...node }: Node): Node => ({
  ...node,
  spec: node.spec ?? {},
  metadata: { ...node.metadata, labels: { [LABEL.hostname]: node.metadata.name, ...node.metadata.labels } },
  status: {
    capacity: status?.capacity ?? status?.allocatable,
    allocatable: { pods: "110", ...(status?.allocatable ?? status?.capacity) },
    conditions: status?.conditions ?? [{ type: "Ready", status: "True" }],
  },
});

function clusterFor({ Node, NodePool }: Objects, location: string, settings: PlanSettings): Cluster {
  const { aksNodes, preferencePolicy, minValuesPolicy, defaultSpread } = settings;
  const ids = Node.map(({ spec }) =>
    /\/subscriptions\/([\da-f-]{36})\/resourceGroups\/([\w().-]+)\//i.exec(spec?.providerID ?? ""),
  );
  const [, subscriptionID = ANY_SUBSCRIPTION, resourceGroup = "nodes"] = ids.find(Boolean) ?? [];
  const isAks =
    Node.some(({ metadata: { labels = {} } }) => `${AKS_DOMAIN}/cluster` in labels || LABEL.agentPool in labels) ||
    NodePool.some(({ spec }) => spec.template.spec.nodeClassRef.kind === "AKSNodeClass");
  const scope = { subscriptionID: ANY_SUBSCRIPTION, resourceGroup: "nodes" };
  const defaults = clusterSchema.parse({
    name: "plan",
    mode: "observe",
    uid: "none",
    server: "https://cluster.invalid",
    ca: "none",
    access: { kind: "entra" },
    defaults: { ...scope, location },
    scopes: [scope],
  });
  return {
    ...defaults,
    defaults: { subscriptionID, resourceGroup, location },
    aksID: isAks
      ? `/subscriptions/${subscriptionID}/resourceGroups/aks/providers/Microsoft.ContainerService/managedClusters/aks`
      : undefined,
    aksNodes,
    scheduling: { preferencePolicy, minValuesPolicy, defaultSpread },
  };
}

/** The class of each pool, moved to where the catalog is. */
function classesIn(objects: Objects, notes: string[]): NodeClass[] {
  const refs = objects.NodePool.map(({ spec }) => spec.template.spec.nodeClassRef);
  return [...new Map(refs.map((ref) => [classKey(ref), ref])).values()].flatMap(({ kind, name }): NodeClass[] => {
    if (!isClassKind(kind)) return [];
    const written = classNamed(objects, { kind, name });
    if (!written) notes.push(`${kind} ${name} was not given, so its defaults are used.`);
    const found = written ?? withDefaults(kind, name, {});
    if (found.kind === "AKSNodeClass") return [found];
    // With no image to go by, GPU sizes are offered too.
    const { imageFamily = "Ubuntu" } = found.spec;
    return [{ ...found, spec: { ...found.spec, imageFamily, subscriptionID: undefined, location: undefined } }];
  });
}
