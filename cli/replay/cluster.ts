// The manifests as a simulated cluster can store them: without what ties them to a real subscription or cluster.
import type { DaemonSet, ObjectMeta } from "../../shared/api/core/kubernetes.ts";
import type { NodeClass } from "../../shared/api/resources/node-class.ts";
import type { NodePool } from "../../shared/api/resources/node-pool.ts";
import { withImage, type Image } from "../../shared/catalog/image.ts";
import { namespaceOf } from "../../shared/scheduling/pods/pod-terms.ts";
import { whySizeless } from "../../shared/scheduling/reasons/sizeless.ts";
import type { PlanPool } from "../../shared/scheduling/types.ts";
import type { ControlOf } from "../../sandbox/azure/state.ts";
import { visibleMemory } from "../../sandbox/kubelet/boot.ts";
import { scopeFor, type Day } from "../../sandbox/replay/play.ts";
import type { Stored } from "../../sandbox/simulate/kube/server.ts";
import { UsageError } from "../errors.ts";
import type { CatalogRows } from "../manifests/catalog-files.ts";
import { imageOf } from "../manifests/images.ts";
import { classNamed, withDefaults, type Manifests, type Objects } from "../manifests/manifests.ts";
import { admissionBy } from "../plan/admission.ts";
import { hasResourceClaims } from "../plan/devices.ts";
import { poolsFrom, pricedCatalog } from "../plan/pools.ts";
import { playable } from "./templates.ts";

export interface PreparedCluster {
  objects: Stored[];
  /** Those that can make nodes, static ones too, with the room that a simulated node really has. */
  pools: PlanPool[];
  daemonSets: DaemonSet[];
  /** Without the sizes that have no price, and so could not be billed. */
  catalog: CatalogRows;
  images: Day["images"];
  notes: string[];
}

export function clusterFrom({ objects, images, notes: earlier }: Manifests, rows: CatalogRows): PreparedCluster {
  const notes = [...earlier];
  if (hasResourceClaims(objects))
    notes.push("A replay leaves out resourceClaims. Give such pods' GPUs in the gpus column of --demand.");
  if (objects.ProvisioningRequest.length > 0)
    notes.push(
      "A replay leaves out ProvisioningRequests. Give their pods in --demand, or price them with joinery plan.",
    );
  const { sizes } = pricedCatalog(rows, notes);
  const learnt = Object.fromEntries(sizes.map(({ name, memoryMiB }) => [name, { memory: visibleMemory(memoryMiB) }]));
  const asDynamic = objects.NodePool.map((pool) => ({ ...pool, spec: { ...pool.spec, replicas: undefined } }));
  const valid = poolsFrom({ ...objects, NodePool: asDynamic }, rows, 0, notes, { learnt, images }).pools.map(
    (each) => ({
      ...each,
      pool: objects.NodePool.find(({ metadata }) => metadata.name === each.pool.metadata.name) ?? each.pool,
    }),
  );
  const pools = valid.filter((each) => {
    const why = whySizeless(each);
    if (why) notes.push(`NodePool ${each.pool.metadata.name} is not used: it ${why}.`);
    return !why;
  });
  if (pools.length === 0) throw new UsageError(["No pool can make nodes.", ...notes].join("\n"));

  const admit = admissionBy(objects);
  const daemonSets = objects.DaemonSet.map((set) => {
    const template = { ...set.spec.template, spec: playable(admit(set.spec.template.spec, namespaceOf(set))) };
    return { ...set, spec: { ...set.spec, template } };
  });
  const classes = new Map(
    pools.map(({ pool }) => classOf(pool, objects)).map((each) => [each.kind + each.metadata.name, each]),
  );
  const moved = [...classes.values()].map((each, index) => relocated(each, index, rows.location, images, notes));
  const stored = [
    ...objects.PriorityClass,
    ...moved.map(({ nodeClass }) => nodeClass),
    ...pools.map(({ pool }) => pool),
    ...objects.NodeOverlay,
    ...daemonSets,
    ...objects.PodDisruptionBudget,
  ];
  if (objects.Node.length + objects.Pod.length > 0)
    notes.push("Nodes and Pods in the manifests are left out: the day starts with an empty cluster.");
  if (objects.NodeOverlay.length > 0) notes.push("Overlays steer the choice of sizes, but the bill is at list prices.");
  const skus = rows.skus.filter((sku) => Object.hasOwn(learnt, (sku as { name?: string } | null)?.name ?? ""));
  return {
    objects: stored.map(asWritten),
    pools,
    daemonSets,
    catalog: { ...rows, skus },
    images: moved.flatMap(({ image }) => image ?? []),
    notes: [...new Set(notes)],
  };
}

/** A dump of a cluster has owners, finalizers and statuses too. */
function asWritten(object: Stored): Stored {
  const { name, namespace, labels, annotations }: ObjectMeta = object.metadata;
  return { ...object, metadata: { name, namespace, labels, annotations }, status: undefined } as Stored;
}

function classOf({ spec }: NodePool, objects: Objects): NodeClass {
  const ref = spec.template.spec.nodeClassRef;
  return classNamed(objects, ref) ?? withDefaults(ref.kind as NodeClass["kind"], ref.name, {});
}

/** Keeps what decides a node's sizes and room, and joins by kubeadm in the simulated subscription. */
function relocated(
  nodeClass: NodeClass,
  index: number,
  location: string,
  images: Manifests["images"],
  notes: string[],
): { nodeClass: NodeClass; image?: ControlOf<"image"> } {
  if (nodeClass.kind === "AKSNodeClass")
    return { nodeClass: { ...nodeClass, spec: { ...nodeClass.spec, vnetSubnetID: undefined } } };
  const image = imageOf(nodeClass, images, notes);
  const {
    marketplaceImage,
    imageFamily = "Ubuntu",
    kubelet,
    maxPods,
    osDiskSizeGB,
    osDiskType,
    security,
    ...rest
  } = withImage(nodeClass.spec, image);
  if (rest.location && rest.location !== location)
    notes.push(
      `AzureNodeClass ${nodeClass.metadata.name} is in ${rest.location}, but is played in ${location}, the catalog's region.`,
    );
  // An image's name may tell its architecture.
  const [, written = "node"] = /\/images\/([\w.-]+)/i.exec(rest.imageID ?? "") ?? [];
  const name = `${written}-${index}`;
  const source =
    marketplaceImage && !image
      ? { marketplaceImage }
      : { imageID: scopeFor(location).imageID.replace(/\/images\/[^/]+/, `/images/${name}`) };
  const spec = { ...source, imageFamily, kubelet, maxPods, osDiskSizeGB, osDiskType, security };
  return {
    nodeClass: { ...nodeClass, spec: { ...spec, bootstrap: { kind: "kubeadm" } } },
    image: image && published(name, image),
  };
}

const published = (name: string, { arch, generation, controllers }: Image): ControlOf<"image"> => ({
  kind: "image",
  name,
  ...(arch && { architecture: arch === "arm64" ? "Arm64" : "x64" }),
  ...(generation && { generation: generation === "V1" ? "V1" : "V2" }),
  controllers: (["SCSI", "NVMe"] as const).filter((each) => controllers.includes(each.toLowerCase())),
});
