import type { DemandRow } from "../../shared/report/demand/rows.ts";
import type { Day } from "../../sandbox/replay/play.ts";
import { manifest } from "../../sandbox/simulate/builders.ts";
import type { CatalogRows } from "../manifests/catalog-files.ts";
import type { Manifests } from "../manifests/manifests.ts";
import { buffersFor } from "./buffers.ts";
import { clusterFrom, type PreparedCluster } from "./cluster.ts";
import { templatesFor } from "./templates.ts";

const BUILT_IN_NAMESPACES = ["default", "kube-system"];

export type PreparedDay = Day & Omit<PreparedCluster, "objects">;

/** All that `playDay` needs. */
export function dayFrom(manifests: Manifests, demand: DemandRow[], catalog: CatalogRows, seed: number): PreparedDay {
  const cluster = clusterFrom(manifests, catalog);
  const templates = templatesFor(demand, manifests.objects, cluster.pools, cluster.notes);
  const { stored, followers } = buffersFor(manifests.objects, templates, cluster.notes);
  const used = [...cluster.objects, ...stored, ...templates.values()].flatMap(
    ({ metadata }) => metadata?.namespace ?? [],
  );
  const namespaces = [...new Set(used)]
    .filter((name) => !BUILT_IN_NAMESPACES.includes(name))
    .map((name) => {
      const { labels } = manifests.objects.Namespace.find(({ metadata }) => metadata.name === name)?.metadata ?? {};
      return manifest("Namespace", name, {}, { labels: { ...labels, "kubernetes.io/metadata.name": name } });
    });
  return { ...cluster, objects: [...namespaces, ...cluster.objects, ...stored], demand, templates, followers, seed };
}
