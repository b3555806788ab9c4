// Room that is kept for pods which do not exist yet. A source asks for it as virtual pods, which live only in memory.
// Each pass places them after the real pods, and the ledger's `room` says where.
import type { Pod, PodTemplate } from "../../api/core/kubernetes.ts";
import type { Resources } from "../../api/core/quantity.ts";
import { digest } from "../../util/digest.ts";
import { cached, perObject } from "../../util/memo.ts";
import { compareText } from "../../util/text.ts";
import type { KubeObject } from "../effects.ts";
import type { Facts } from "../facts.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { fullName } from "../objects.ts";
import { totalRequests } from "../workloads/pods.ts";
import type { RoomSource as Source } from "./room-source.ts";

export type RoomSource = Source<Facts>;

/** For one source. */
export const MOST_VIRTUAL_PODS = 10_000;

const UID_PREFIX = "virtual/";

export const isVirtualUid = (uid: string | undefined): boolean => uid?.startsWith(UID_PREFIX) ?? false;
export const isVirtual = ({ metadata }: Pod): boolean => isVirtualUid(metadata.uid);

export const sourceKeyOf = (owner: KubeObject): string => `${owner.kind}/${fullName(owner)}`;

/** The fields of a source that follow from its pods, which are named `NAME-1` onwards. */
export function virtualPods(
  owner: KubeObject,
  name: string,
  sets: { template: PodTemplate; count: number }[],
  keepsClaims = false,
): Pick<RoomSource, "key" | "owner" | "pods" | "edition"> {
  const key = sourceKeyOf(owner);
  const { apiVersion, kind, metadata } = owner;
  const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: key, controller: true }];
  const pods: Pod[] = [];
  for (const { template, count } of sets) {
    // A future pod's claims do not exist yet, and another pod's would tie it to that pod's place.
    const volumes = template.spec.volumes?.filter(
      (volume) => (keepsClaims || !volume.persistentVolumeClaim) && !volume.ephemeral,
    );
    const spec = { ...template.spec, nodeName: undefined, volumes };
    const shared = { namespace: metadata.namespace ?? "default", labels: template.metadata?.labels, ownerReferences };
    for (let made = 0; made < count; made++) {
      const own = { name: `${name}-${pods.length + 1}`, uid: `${UID_PREFIX}${key}/${pods.length}` };
      pods.push({ apiVersion: "v1", kind: "Pod", metadata: { ...shared, ...own }, spec });
    }
  }
  const templates = sets.map(({ template }) => template);
  return { key, owner, pods, edition: digest(10, templates) };
}

const NONE: never[] = [];

const sourceKeysByNode = perObject((room: Ledger["room"]) => {
  const keys = new Map<string, string[]>();
  for (const [key, { nodes }] of Object.entries(room))
    for (const name of Object.keys(nodes)) cached(keys, name, () => []).push(key);
  return keys;
});

/** Here and below, a node goes by its claim's name, or by its Node's where it has no claim. */
export const sourceKeysOn = (facts: Facts, name: string): string[] =>
  sourceKeysByNode(facts.ledger.room).get(name) ?? NONE;

export const holdsRoom = (facts: Facts, name: string): boolean => sourceKeysOn(facts, name).length > 0;

/** The sources with room on a node, and their pods there. Empty until the pass has read them, in `keepRoom`. */
export const roomBySourceOn = (facts: Facts, name: string): { source: RoomSource; pods: Pod[] }[] =>
  sourceKeysOn(facts, name).flatMap((key) => {
    const source = facts.roomSources?.get(key);
    const indexes = facts.ledger.room[key]!.nodes[name]!;
    return source ? { source, pods: indexes.flatMap((index) => source.pods[index] ?? []) } : [];
  });

export const roomOn = (facts: Facts, name: string): Pod[] =>
  holdsRoom(facts, name) ? roomBySourceOn(facts, name).flatMap(({ pods }) => pods) : NONE;

/** What the room on a node would request, were its pods real. For each owner's share, see `roomBySourceOn`. */
export const roomRequestsOn = (facts: Facts, name: string): Resources => totalRequests(roomOn(facts, name));

export const roomSourcesOf = ({ roomSources }: Facts): RoomSource[] => [...(roomSources?.values() ?? [])];

export const allVirtualPods = (facts: Facts): Pod[] => roomSourcesOf(facts).flatMap(({ pods }) => pods);

/** The requests that would buy nodes, and for which the last plan found no way. */
export const refusedRequests = (facts: Facts): RoomSource[] =>
  roomSourcesOf(facts).filter(({ key, request }) => request?.buys && facts.ledger.room[key]?.reason);

/** Sorts sources into the order in which they are served. */
export const inTurn = (a: RoomSource, b: RoomSource): number =>
  a.order - b.order ||
  compareText(a.owner.metadata.creationTimestamp ?? "", b.owner.metadata.creationTimestamp ?? "") ||
  compareText(a.key, b.key);
