// What a launch test asks of Azure, before its machine exists and while it runs.
import { conditionOf } from "../../../api/core/conditions.ts";
import type { NodeClaim } from "../../../api/resources/node-claim.ts";
import { nameIn, sameId } from "../../../api/resource-id.ts";
import { parseNodeImage } from "../../../catalog/node-images.ts";
import { regionKey } from "../../../model/facts.ts";
import { imageOf } from "../../../model/machines/images.ts";
import { aksCollections } from "../../../model/kinds/kinds.ts";
import type { Attempt } from "../../../model/ledger/ledger.ts";
import { tagNamed, type Machine } from "../../../model/machines/machines.ts";
import { clusterTags, ownedBy } from "../../../model/machines/ownership.ts";
import type { Check } from "../../../report/answers.ts";
import { MINUTE } from "../../../util/time.ts";
import type { Ports } from "../../ports.ts";
import { lastHeardMs, NOTED_EVERY_MS } from "../../store/last-heard.ts";
import { verdict } from "./assumptions.ts";
import type { LaunchTest } from "./plan.ts";
import { watch, whyUnread } from "./watch.ts";

/** A test whose node has joined. */
export interface Running extends LaunchTest {
  ports: Ports;
  signal: AbortSignal;
  attempt: Attempt;
  machine: Machine;
  claim: NodeClaim;
}

const TEST_TAG = "joinery_launch-test";
/** Of the right form, and no good to any cluster. */
const NO_TOKEN = "000000.0000000000000000";

export async function probeRegion({ cloud }: Ports, { facts, choice }: LaunchTest): Promise<Check[]> {
  const { region } = choice.template;
  const catalog = facts.regions.get(regionKey(region))?.catalog;
  const hasPrices = catalog?.state === "found" && catalog.value.disks.length > 0;
  const quota = await cloud.quota(region);
  const image = conditionOf(choice.nodeClass, "ImageRead");
  return [
    ...(image ? [verdict("image", image.status === "True", image.message)] : []),
    verdict("prices", hasPrices && choice.offering.capacityType in choice.instanceType.size.prices),
    verdict("spot-quota", quota.state === "found" ? "lowprioritycores" in quota.value : undefined, whyUnread(quota)),
  ];
}

/** Were the two to differ, nodes would go unpatched with nothing said. */
export function probeNodeImage({ choice: { nodeClass } }: LaunchTest, claim: NodeClaim): Check[] {
  if (nodeClass.kind !== "AKSNodeClass") return [];
  const own = claim.status?.imageID;
  const listed = nodeClass.status?.images?.map(({ id }) => parseNodeImage(id)?.series) ?? [];
  if (listed.length === 0) return [verdict("node-image", undefined, "The class's status lists no image")];
  return [verdict("node-image", listed.includes(parseNodeImage(own)?.series), `It names ${own ?? "none"}`)];
}

async function tags({ ports, facts, machine }: Running): Promise<Check> {
  const parts = await Promise.all((machine.partIds ?? []).map((id) => ports.cloud.part(id)));
  const unread = parts.map(whyUnread).find(Boolean);
  const all = [machine, ...parts.flatMap((part) => (part.state === "found" ? part.value : []))];
  const bare = all.filter((each) => !ownedBy(facts, each.tags)).map(({ id }) => nameIn(id));
  return bare.length > 0
    ? verdict("tags", false, `${bare.join(" and ")} lack them`)
    : verdict("tags", unread ? undefined : true, unread);
}

async function createOnly({ ports, facts, choice, claim, attempt, machine }: Running): Promise<Check> {
  const { template, instanceType, labels, kubelet, nodeClass } = choice;
  const [size, image] = [instanceType.size, imageOf(facts, nodeClass)];
  const spec = template.spec({ claim, attempt, size, image, labels, kubelet, tags: machine.tags, token: NO_TOKEN });
  const result = await ports.cloud.create(spec);
  if (result.state === "exists" || result.state === "accepted")
    return verdict("create-only", result.state === "exists");
  return verdict("create-only", undefined, result.state === "refused" ? result.error.message : result.reason);
}

async function retag({ ports, signal, machine }: Running): Promise<Check> {
  const result = await ports.cloud.setTags(machine.id, { ...machine.tags, [TEST_TAG]: "true" });
  if (result.state === "refused") {
    return verdict("retag", result.error.status === 403 ? undefined : false, result.error.message);
  }
  if (result.state !== "accepted") return verdict("retag", undefined, result.reason);
  const isTagged = ({ tags, state }: Machine) => state === "running" && tagNamed(tags, TEST_TAG) !== undefined;
  const read = await watch(
    ports,
    { forMs: 2 * MINUTE, signal },
    () => ports.cloud.machine(machine.id),
    (read) => read.state === "found" && isTagged(read.value),
  );
  return verdict("retag", read.state === "found" ? isTagged(read.value) : undefined, whyUnread(read));
}

async function listing({ ports, signal, facts, choice, machine: { id } }: Running): Promise<Check> {
  const [collection] = aksCollections(facts.cluster, [choice.template.kind]);
  const list = () =>
    collection ? ports.cloud.list(collection.id) : ports.cloud.search(facts.cluster.scopes, clusterTags(facts));
  const shows = (read: Awaited<ReturnType<typeof list>>) =>
    read.state === "found" ? read.value.some((each) => sameId(each.id, id)) : undefined;
  const read = await watch(ports, { forMs: 5 * MINUTE, signal }, list, shows);
  return verdict("listing", shows(read), whyUnread(read));
}

/** Asked last, since for some kinds of machine only the deletion raises an event that is noted. */
export async function probeEvents(ports: Ports, { facts }: LaunchTest, signal: AbortSignal): Promise<Check> {
  const startMs = facts.nowMs;
  // One that was noted just before the launch keeps the next from being noted.
  const heardMs = await watch(
    ports,
    { forMs: 2 * MINUTE, signal },
    async () => (await lastHeardMs(ports.blobs, facts.cluster.name, "vm-events")) ?? 0,
    (atMs) => atMs > startMs - NOTED_EVERY_MS,
  );
  const isHidden = heardMs < startMs && heardMs > startMs - NOTED_EVERY_MS;
  return isHidden
    ? verdict("events", undefined, "An event came just before the launch, which hides later ones")
    : verdict("events", heardMs >= startMs);
}

export const MACHINE_PROBES = [tags, listing, retag, createOnly];
