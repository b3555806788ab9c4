import { requestSource } from "../../lifecycle/requests/source.ts";
import { targetRefOf } from "../../lifecycle/room/buffer-pods.ts";
import { bufferSource } from "../../lifecycle/room/buffers.ts";
import { isDeleting } from "../../model/objects.ts";
import { isServed, requestsIn } from "../../model/room/requests.ts";
import { sourceKeyOf, type RoomSource } from "../../model/room/room.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { update, type Pass } from "../pass-state.ts";
import { readDevices } from "./devices.ts";
import { readHeadroom } from "./headroom.ts";
import { listOptional, tolerantly } from "./optional-kinds.ts";

/** Gives each source of one kind, or only its key if it could not be read. */
type Reader = (pass: Pass, mayWrite: boolean) => Promise<(RoomSource | string)[]>;

const knownKeys = ({ facts }: Pass, kind: string) =>
  Object.keys(facts.ledger.room).filter((key) => key.startsWith(`${kind}/`));

const readBuffers: Reader = async (pass) => {
  const known = knownKeys(pass, "CapacityBuffer");
  const buffers = await listOptional(pass, "CapacityBuffer", known.length > 0);
  if (buffers === "unknown") return known;
  return mapConcurrent(
    buffers.filter((buffer) => !isDeleting(buffer)),
    async (buffer) => {
      const ref = targetRefOf(buffer);
      if ("reason" in ref) return bufferSource(buffer);
      const get = () => pass.kube.get(ref.kind, ref.name, buffer.metadata.namespace);
      const read = await tolerantly(pass, `${ref.kind} ${ref.name}`, get);
      if (read.state === "unknown") return sourceKeyOf(buffer);
      return bufferSource(buffer, read.state === "found" ? read.value : undefined);
    },
  );
};

/** The pass has read them already. */
const requestSources: Reader = (pass) => {
  const { facts } = pass;
  if (facts.requests === "unknown") return Promise.resolve(knownKeys(pass, "ProvisioningRequest"));
  const served = requestsIn(facts).filter(({ request }) => isServed(request, facts.nowMs));
  return Promise.resolve(
    served.map(({ request, templates }) =>
      templates ? requestSource(facts, request, templates) : sourceKeyOf(request),
    ),
  );
};

const READERS = [requestSources, readBuffers, readHeadroom];

const hasClaims = (source: RoomSource | string): source is RoomSource =>
  typeof source !== "string" && source.pods.some(({ spec }) => spec.resourceClaims?.length);

/** Puts the sources in the facts, and gives the keys of those that could not be read. */
export async function readRoomSources(pass: Pass, mayWrite = false): Promise<Set<string>> {
  const read = (await Promise.all(READERS.map((reader) => reader(pass, mayWrite)))).flat();
  await readDevices(pass, read.some(hasClaims));
  // Room that is held stays so while its pods' claims cannot be read.
  const isHeld = ({ key }: RoomSource) => Object.keys(pass.facts.ledger.room[key]?.nodes ?? {}).length > 0;
  const all = read.map((each) => (pass.facts.devices?.problem && hasClaims(each) && isHeld(each) ? each.key : each));
  const sources = all.filter((each) => typeof each !== "string");
  if (sources.length > 0) update(pass, { roomSources: new Map(sources.map((source) => [source.key, source])) });
  return new Set(all.filter((each) => typeof each === "string"));
}
