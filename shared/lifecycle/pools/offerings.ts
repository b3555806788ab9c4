import type { KubeletSettings } from "../../api/resources/kubelet.ts";
import type { NodeClass } from "../../api/resources/node-class.ts";
import { usesLocalDNS } from "../../catalog/class-sizes.ts";
import { instanceTypesFor } from "../../catalog/instance-types.ts";
import type { NodeOptions } from "../../catalog/node-options.ts";
import type { OverlayPool } from "../../catalog/overlays.ts";
import type { Catalog, InstanceType, Offering, UnavailableOffering } from "../../catalog/types.ts";
import { regionKey, type Facts } from "../../model/facts.ts";
import { imageOf } from "../../model/machines/images.ts";
import { AGENT_POOL } from "../../model/kinds/agent-pool.ts";
import { launchTemplateOf } from "../../model/kinds/kinds.ts";
import { reservedPlacesFor } from "../../model/machines/reservation-groups.ts";
import { BoundedMap, cached, perObject } from "../../util/memo.ts";
import { HOUR } from "../../util/time.ts";
import { sparesSpotTaint } from "../join/spot-taint.ts";
import { preferredVcpus } from "./scarce-pools.ts";

/** What Azure bills, whatever the overlays say. */
export const listPrice = (type: InstanceType, offering: Offering): number =>
  type.size.prices[offering.capacityType] ?? offering.price;

const remembered = perObject<Catalog, BoundedMap<InstanceType[]>>(() => new BoundedMap(64));

/** No new node gets a size in its last week, since Azure stops the VMs that still have it. */
const RETIRING_MS = 7 * 24 * HOUR;
const retiringSizes = perObject(({ sizes }: Catalog) => sizes.filter(({ retiresAtMs }) => retiresAtMs !== undefined));

const retiredIn = (catalog: Catalog, nowMs: number): UnavailableOffering[] =>
  retiringSizes(catalog)
    .filter(({ retiresAtMs = Infinity }) => nowMs >= retiresAtMs - RETIRING_MS)
    .map(({ name }) => ({ size: name, reason: "SizeRetired", untilMs: Infinity }));

/** The one source of sizes and prices, so that planning, launch and consolidation cannot disagree. */
export function instanceTypesOf(
  facts: Facts,
  nodeClass: NodeClass,
  kubelet: KubeletSettings,
  pool: OverlayPool,
  options?: NodeOptions,
): InstanceType[] {
  const template = launchTemplateOf(nodeClass, facts.cluster);
  const region = facts.regions.get(regionKey(template.region));
  if (region?.catalog.state !== "found") return [];

  const catalog = region.catalog.value;
  const imageKey = template.imageKey(kubelet);
  const prefix = `${imageKey}/`;
  const ofImage = Object.entries(facts.ledger.learnt).filter(([name]) => name.startsWith(prefix));
  const learnt = Object.fromEntries(ofImage.map(([name, capacity]) => [name.slice(prefix.length), capacity]));
  const unavailable = [...region.blocks, ...retiredIn(catalog, facts.nowMs)].filter(
    (block) => block.untilMs > facts.nowMs && (block.imageKey ?? imageKey) === imageKey,
  );
  const { overlays } = facts;
  const untaintedSpot = sparesSpotTaint(facts, template.kind);
  const input = {
    kubelet,
    pool,
    options,
    untaintedSpot,
    learnt,
    unavailable,
    reserved: reservedPlacesFor(facts, nodeClass),
    image: imageOf(facts, nodeClass),
    placeLabels: template.labels,
    preferredVcpus: template.kind === AGENT_POOL ? preferredVcpus(facts) : undefined,
  };
  const specs = [nodeClass, ...overlays].map(({ kind, metadata, spec }) => [kind, metadata.name, spec]);
  return cached(
    remembered(catalog),
    JSON.stringify([input, specs, nodeClass.kind === "AKSNodeClass" && usesLocalDNS(nodeClass)]),
    () => instanceTypesFor({ ...input, catalog, nodeClass, overlays }),
  );
}
