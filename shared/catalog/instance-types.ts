import type { KubeletSettings } from "../api/resources/kubelet.ts";
import type { NodeClass } from "../api/resources/node-class.ts";
import type { NodeOverlay } from "../api/resources/node-overlay.ts";
import type { Resources } from "../api/core/quantity.ts";
import { cached } from "../util/memo.ts";
import { labelsFor, suitsClass, suitsOptions } from "./class-sizes.ts";
import { bootTraitsOf, imageFilter, withImage, type Image } from "./image.ts";
import { allocatableOf, completeKubelet, podSlots } from "./kubelet.ts";
import type { NodeOptions } from "./node-options.ts";
import { offeringMaker } from "./offerings.ts";
import { osDiskFor, osDiskPrice } from "./os-disk.ts";
import { overlayApplier, type OverlayPool } from "./overlays.ts";
import { SIZE_LABEL } from "./sizes.ts";
import type { Catalog, InstanceType, ReservedPlace, Size, UnavailableOffering } from "./types.ts";

interface InstanceTypeInput {
  catalog: Catalog;
  nodeClass: NodeClass;
  /** What Azure says of an AzureNodeClass's image. */
  image?: Image;
  kubelet: KubeletSettings;
  pool?: OverlayPool;
  /** Only AKS gives any. */
  options?: NodeOptions;
  /** AKS puts no taint on these nodes when they are spot. */
  untaintedSpot?: boolean;
  /** Labels that follow from where the class puts its machines. */
  placeLabels?: Record<string, string>;
  /** Those that `judgeOverlays` accepted. */
  overlays: NodeOverlay[];
  /** By size name: the capacity that real nodes reported with this class's image and disk. */
  learnt?: Record<string, Resources>;
  /** Only those that have not run out. */
  unavailable?: UnavailableOffering[];
  reserved?: ReservedPlace[];
  /** Per hour. By default, the price of the OS disk. */
  nodeCost?: number;
  /** Smaller sizes are chosen only where no such size will do. */
  preferredVcpus?: number;
}

/** The share of memory that the hypervisor and the kernel leave, until a real node says otherwise. */
const USABLE_MEMORY = 0.925;

/** A little over what a general-purpose vCPU costs in an hour. */
const COST_OF_LACKING_VCPU = 0.06;

/** Every GPU size counts as the smallest, so that no pod is given more GPUs than it needs. */
const scarcityCostOf = ({ vcpus, gpus }: Size, preferredVcpus = 0): number =>
  Math.max(0, preferredVcpus - (gpus > 0 ? 2 : vcpus)) * COST_OF_LACKING_VCPU;

function withAlike(refused: UnavailableOffering, { sizes }: Catalog): UnavailableOffering[] {
  const model = refused.andAlike && sizes.find(({ name }) => name === refused.size);
  if (!model) return [refused];
  const traits = bootTraitsOf(model);
  return sizes.filter((size) => bootTraitsOf(size) === traits).map(({ name }) => ({ ...refused, size: name }));
}

export function instanceTypesFor(input: InstanceTypeInput): InstanceType[] {
  const { catalog, image, learnt, nodeClass: given } = input;
  const nodeClass = given.kind === "AzureNodeClass" ? { ...given, spec: withImage(given.spec, image) } : given;
  const unavailable = (input.unavailable ?? []).flatMap((refused) => withAlike(refused, catalog));
  const options = (nodeClass.kind === "AKSNodeClass" && input.options) || {};
  const offeringsOf = offeringMaker(nodeClass.kind, unavailable, options, input.untaintedSpot, input.reserved);
  const applyOverlays = overlayApplier(input.overlays, input.pool ?? {});

  const resourcesOf = (size: Size, diskGB: number, real?: Resources, added?: Resources) => {
    const kubelet = completeKubelet(input.kubelet, size, nodeClass);
    const capacity: Resources = {
      cpu: real?.cpu || size.vcpus * 1000,
      memory: real?.memory || Math.floor(size.memoryMiB * USABLE_MEMORY) * 2 ** 20,
      // Decimal GB of a disk sized in GiB leaves room for partitions and the file system.
      "ephemeral-storage": real?.["ephemeral-storage"] || diskGB * 1e9,
      pods: podSlots(kubelet, size),
    };
    if (size.gpus > 0) capacity[`${size.labels[SIZE_LABEL.gpuManufacturer]}.com/gpu`] = size.gpus;
    Object.assign(capacity, added);
    return { capacity, allocatable: allocatableOf(capacity, kubelet) };
  };
  // Hundreds of sizes have a few dozen shapes between them.
  const byShape = new Map<string, ReturnType<typeof resourcesOf>>();

  const bootsImage = nodeClass.kind === "AzureNodeClass" ? imageFilter(nodeClass.spec, image) : () => true;

  return catalog.sizes
    .filter((size) => suitsClass(size, nodeClass) && bootsImage(size))
    .filter((size) => suitsOptions(size, options))
    .map((size) => {
      const ofSize = labelsFor(size, nodeClass, options);
      const labels = input.placeLabels ? { ...ofSize, ...input.placeLabels } : ofSize;
      const disk = osDiskFor(nodeClass.spec, size);
      const { offerings, capacity: added } = applyOverlays(labels, offeringsOf(size));
      const real = learnt?.[size.name];
      const shape = real || added || size.gpus > 0 ? size.name : `${size.vcpus}/${size.memoryMiB}`;
      const { capacity, allocatable } = cached(byShape, shape, () => resourcesOf(size, disk.sizeGB, real, added));
      const scarcityCost = scarcityCostOf(size, input.preferredVcpus);
      const nodeCost = (input.nodeCost ?? osDiskPrice(disk, catalog.disks)) + scarcityCost;
      return {
        name: size.name,
        size,
        labels,
        capacity,
        allocatable,
        nodeCost,
        scarcityCost,
        offerings,
        capacityOverlaid: !!added,
      };
    });
}
