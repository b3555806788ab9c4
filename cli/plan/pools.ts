import type { Cluster } from "../../shared/api/cluster.ts";
import { isClassKind } from "../../shared/api/kinds.ts";
import type { KubeletSettings } from "../../shared/api/resources/kubelet.ts";
import { GROUP, LABEL } from "../../shared/api/names.ts";
import type { NodeClass } from "../../shared/api/resources/node-class.ts";
import type { NodePool } from "../../shared/api/resources/node-pool.ts";
import { addResources, parseResources, type Resources } from "../../shared/api/core/quantity.ts";
import { buildCatalog } from "../../shared/catalog/catalog.ts";
import { imageProblems, type Image } from "../../shared/catalog/image.ts";
import { instanceTypesFor } from "../../shared/catalog/instance-types.ts";
import type { NodeOptions } from "../../shared/catalog/node-options.ts";
import { judgeOverlays } from "../../shared/catalog/overlays.ts";
import { SIZE_LABEL } from "../../shared/catalog/sizes.ts";
import type { Catalog, InstanceType } from "../../shared/catalog/types.ts";
import { optionsOfPool, overlayPoolOf, poolSettings } from "../../shared/lifecycle/pools/pool-settings.ts";
import { someOf } from "../../shared/report/words.ts";
import { poolLimits } from "../../shared/scheduling/supply/limits.ts";
import type { PlanInput } from "../../shared/scheduling/types.ts";
import { cached } from "../../shared/util/memo.ts";
import { UsageError } from "../errors.ts";
import type { CatalogRows } from "../manifests/catalog-files.ts";
import { imageOf } from "../manifests/images.ts";
import { classNamed, withDefaults, type Manifests, type Objects } from "../manifests/manifests.ts";

interface Assumed {
  learnt?: Record<string, Resources>;
  aksNodes?: Cluster["aksNodes"];
  images?: Manifests["images"];
  /** For agent pools. */
  preferredVcpus?: () => number;
}

/** The pools that can make nodes, with what each may choose from. `notes` learns why any other cannot. */
export function poolsFrom(
  objects: Objects,
  rows: CatalogRows,
  nodeCost: number,
  notes: string[],
  { learnt, aksNodes, images, preferredVcpus }: Assumed = {},
): Pick<PlanInput, "pools" | "limits"> & { catalog: Catalog } {
  const catalog = pricedCatalog(rows, notes);
  if (objects.NodePool.length === 0) {
    notes.push("No NodePool was given, so a default one is used: on-demand amd64 sizes of families D, E, F and N.");
  }

  // Until overlays or devices tell them apart, pools with the same class and kubelet settings are offered the same.
  const offered = new Map<string, InstanceType[]>();
  const usable = (objects.NodePool.length > 0 ? objects.NodePool : [defaultPool()]).flatMap((pool) => {
    const settings = settingsOf(pool, objects, notes, images);
    if ("problem" in settings) {
      notes.push(`NodePool ${pool.metadata.name} is not used: ${settings.problem}`);
      return [];
    }
    const asked = {
      ...settings,
      options: optionsOfPool(pool),
      untaintedSpot: aksNodes === "machines",
      preferredVcpus: settings.nodeClass.kind === "AKSNodeClass" ? preferredVcpus?.() : undefined,
    };
    const input = { ...asked, catalog, nodeCost, learnt, pool: overlayPoolOf(pool), overlays: [] };
    const instanceTypes = cached(
      offered,
      JSON.stringify([asked, objects.ResourceSlice.length > 0 && pool.metadata.name]),
      () => instanceTypesFor(input),
    );
    return [{ ...input.pool, pool, input, instanceTypes }];
  });

  const { accepted, rejected } = judgeOverlays(objects.NodeOverlay, usable);
  for (const { overlay, message } of rejected)
    notes.push(`NodeOverlay ${overlay.metadata.name} is not used: ${message}`);

  return {
    catalog,
    pools: usable.map(({ pool, input, instanceTypes }) => ({
      pool,
      instanceTypes: accepted.length > 0 ? instanceTypesFor({ ...input, overlays: accepted }) : instanceTypes,
      ...(input.nodeClass.kind === "AKSNodeClass" && {
        sizesWith: (options: NodeOptions) => instanceTypesFor({ ...input, overlays: accepted, options }),
      }),
    })),
    limits: usable.flatMap(({ pool, name }) => {
      const nodes = objects.Node.filter(({ metadata }) => metadata.labels?.[LABEL.nodePool] === name);
      const capacities = nodes.map(({ status }) => parseResources(status?.capacity ?? status?.allocatable));
      return poolLimits(pool, capacities.reduce(addResources, { nodes: nodes.length }));
    }),
  };
}

/** A plan is a price, so it uses only the offerings that have one. */
export function pricedCatalog({ location, skus, prices }: CatalogRows, notes: string[]): Catalog {
  const catalog = buildCatalog(location, skus, prices);
  const sizes = catalog.sizes.filter((size) => size.prices["on-demand"] !== undefined);
  if (sizes.length === 0) {
    throw new UsageError(`No size in ${location} has a Linux price; give --skus and --prices for the same region`);
  }
  if (sizes.length < catalog.sizes.length) {
    const unpriced = catalog.sizes.flatMap(({ name, prices }) => (prices["on-demand"] === undefined ? name : []));
    notes.push(`Left out ${unpriced.length} of the sizes: they have no Linux price (${someOf(unpriced)}).`);
  }
  for (const size of sizes) size.spotCapable &&= size.prices.spot !== undefined;
  return { ...catalog, sizes };
}

type Settings = { nodeClass: NodeClass; kubelet: KubeletSettings; image?: Image } | { problem: string };

function settingsOf(pool: NodePool, objects: Objects, notes: string[], images: Manifests["images"]): Settings {
  if (pool.spec.replicas !== undefined) return { problem: "it has replicas, so it does not grow for pods." };
  const { kind, name } = pool.spec.template.spec.nodeClassRef;
  const written = classNamed(objects, { kind, name });
  const found = written ?? (isClassKind(kind) ? withDefaults(kind, name, {}) : undefined);
  const { kubelet, problems } = poolSettings(pool, found);
  if (problems.length > 0) return { problem: problems.join("; ") };
  if (!found || !kubelet) return { problem: `its class is of kind ${kind}; use AzureNodeClass or AKSNodeClass.` };
  if (!written && objects.NodePool.length > 0) notes.push(`${kind} ${name} was not given, so its defaults are used.`);
  // With no image to go by, GPU sizes are offered too.
  const nodeClass = { ...found, spec: { ...found.spec, imageFamily: found.spec.imageFamily ?? "Ubuntu" } } as NodeClass;
  if (nodeClass.kind === "AKSNodeClass") return { nodeClass, kubelet };
  const image = imageOf(nodeClass, images, notes);
  const [problem] = imageProblems(nodeClass.spec, image);
  return problem ? { problem: `AzureNodeClass ${name}: ${problem}` } : { nodeClass, kubelet, image };
}

function defaultPool(): NodePool {
  const spec = {
    nodeClassRef: { group: GROUP.azure, kind: "AzureNodeClass", name: "default" },
    requirements: [
      { key: LABEL.arch, operator: "In", values: ["amd64"] },
      { key: LABEL.capacityType, operator: "In", values: ["on-demand"] },
      { key: SIZE_LABEL.family, operator: "In", values: ["D", "E", "F", "N"] },
    ],
  };
  return withDefaults("NodePool", "default", { template: { spec } });
}
