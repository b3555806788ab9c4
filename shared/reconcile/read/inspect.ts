import type { Cluster } from "../../api/cluster.ts";
import type { Effect } from "../../model/effects.ts";
import { update, type Pass, type Wake } from "../pass-state.ts";
import type { Ports } from "../ports.ts";
import { readCommitments } from "../steps/commitments.ts";
import { withRecords } from "../store/ledger.ts";
import { readOfferings } from "./offerings.ts";
import { openPass } from "./open-pass.ts";
import { readRequests } from "./requests.ts";
import { readRoomSources } from "./room-sources.ts";

/** Reads what a pass would read. It takes no lease and leaves the ledger alone, so a running pass never notices. */
export async function inspect(ports: Ports, cluster: Cluster, wake: Wake = { inline: true }): Promise<Pass> {
  const { pass, overlays } = await openPass(ports, cluster, wake);
  const inMemory = (_pass: Pass, records: Effect[][]) =>
    update(pass, { ledger: withRecords(pass.facts.ledger, records.flat()) });
  await Promise.all([readOfferings(pass, overlays, inMemory), readCommitments(pass)]);
  if (cluster.mode === "manage") await readRequests(pass);
  await readRoomSources(pass);
  return pass;
}
