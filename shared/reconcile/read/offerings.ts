import type { Region } from "../../api/cluster.ts";
import type { NodeOverlay } from "../../api/resources/node-overlay.ts";
import { subnetToCheck } from "../../lifecycle/pools/class-status.ts";
import { decideOverlays } from "../../lifecycle/pools/overlay-status.ts";
import { classOf, isStandaloneKaito, ourClaims } from "../../model/claims.ts";
import { record, type Effect } from "../../model/effects.ts";
import { regionKey, type Facts } from "../../model/facts.ts";
import { launchTemplateOf } from "../../model/kinds/kinds.ts";
import type { LaunchTemplate } from "../../model/kinds/machine-kind.ts";
import { keyOf } from "../../model/ledger/ledger.ts";
import { isDeleting } from "../../model/objects.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { messageOf } from "../../util/text.ts";
import { MINUTE, SECOND } from "../../util/time.ts";
import { apply } from "../apply/apply.ts";
import { update, type Pass } from "../pass-state.ts";
import { readRegion } from "../store/regions.ts";
import { checkAksReleases } from "./aks-releases.ts";
import { checkImages } from "./images.ts";
import { checkReservationGroups } from "./reservation-groups.ts";

const RECHECK_MS = { found: 10 * MINUTE, other: 30 * SECOND };

/** The launch templates that Azure may be asked about: those of the classes that the registry allows. */
export function templatesInUse(facts: Facts): LaunchTemplate[] {
  const kaito = ourClaims(facts).find((claim) => isStandaloneKaito(facts, claim));
  return [...facts.classes.values(), kaito && classOf(facts, kaito)]
    .flatMap((nodeClass) => (nodeClass ? launchTemplateOf(nodeClass, facts.cluster) : []))
    .filter((template) => template.forbidden().length === 0);
}

/** Reads all that decides what a class offers: its region, its subnet, its image and the overlays. */
export async function readOfferings(
  pass: Pass,
  overlays: NodeOverlay[],
  keep: (pass: Pass, records: Effect[][]) => unknown = apply,
): Promise<Effect[][]> {
  const templates = templatesInUse(pass.facts);
  const { subscriptionID, location } = pass.cluster.defaults;
  const wanted = templates.map(({ region }) => region);
  // To compare zone numbers with, and to price the nodes that others made.
  const hasOthers = pass.cluster.mode === "observe" || pass.facts.nodes.size > ourClaims(pass.facts).length;
  if (hasOthers || wanted.some((region) => region.location === location)) wanted.push({ subscriptionID, location });

  const [regions, subnets, images, groups, releases] = await Promise.all([
    readRegions(pass, wanted),
    checkSubnets(pass, templates),
    checkImages(pass, templates),
    checkReservationGroups(pass),
    checkAksReleases(pass),
  ]);
  update(pass, { regions });
  await keep(pass, [...subnets, ...images, ...groups, releases]);
  const { accepted, decisions } = decideOverlays(
    pass.facts,
    overlays.filter((overlay) => !isDeleting(overlay)),
  );
  update(pass, { overlays: accepted });
  return decisions;
}

async function readRegions(pass: Pass, wanted: Region[]): Promise<Facts["regions"]> {
  const distinct = new Map(wanted.map((region) => [regionKey(region), region]));
  const read = await mapConcurrent(distinct.values(), (region) =>
    readRegion(pass.ports, region, pass.wake.inline).catch((error: unknown) => ({
      region,
      catalog: { state: "unknown", reason: messageOf(error) } as const,
      zones: undefined,
      blocks: [],
    })),
  );
  return new Map(read.map((facts) => [regionKey(facts.region), facts]));
}

function checkSubnets(pass: Pass, templates: LaunchTemplate[]): Promise<Effect[][]> {
  const { ledger, nowMs: checkedAtMs } = pass.facts;
  const ids = new Map(templates.flatMap((template) => subnetToCheck(template) ?? []).map((id) => [keyOf(id), id]));
  return mapConcurrent(ids, async ([key, id]) => {
    const known = ledger.subnets[key];
    if (known?.location && pass.wake.inline) return [];
    if (known && checkedAtMs < known.checkedAtMs + RECHECK_MS[known.location ? "found" : "other"]) return [];
    const read = await pass.ports.cloud.subnet(id);
    const answer = read.state === "found" ? read.value : {};
    // While it cannot be read, the last real answer stands.
    const subnet = read.state !== "unknown" ? answer : known && !known.problem ? known : { problem: read.reason };
    return [record("subnets", key, { ...subnet, checkedAtMs })];
  });
}
