import { roomCost, takenByRoom } from "../../lifecycle/room/cost.ts";
import { standingOf, standingWords } from "../../lifecycle/room/standing.ts";
import type { Facts } from "../../model/facts.ts";
import { roomBySourceOn } from "../../model/room/room.ts";
import { compareText } from "../../util/text.ts";
import { sentence } from "../words.ts";
import { amountsOf } from "./node-rows.ts";
import type { NodeRow, Report } from "./stored.ts";

/** Undefined for a cluster that keeps none. */
export function roomRows(facts: Facts): Report["room"] {
  const keys = Object.keys(facts.cluster.mode === "manage" ? facts.ledger.room : {}).sort(compareText);
  const rows = keys.map((key) => {
    const source = facts.roomSources?.get(key);
    const { wanted, ready, coming, ...rest } = standingOf(facts, source ?? { key, pods: [] });
    const { besidePods, alone } = roomCost(facts, key);
    const words = source
      ? [source.problem ?? (wanted > 0 && standingWords({ wanted, ready, coming, ...rest })), source.remark]
      : ["It cannot be read, so its nodes are kept as they are. Run joinery doctor"];
    const message = words.flatMap((each) => (each ? sentence(each) : [])).join(" ") || "It asks for no pods.";
    return { source: key, wanted, ready, coming, pricePerHour: Number((besidePods + alone).toFixed(4)), message };
  });
  return rows.length > 0 ? rows : undefined;
}

export function withRoom(facts: Facts, row: NodeRow): NodeRow {
  const name = row.claim ?? row.name;
  const sources = roomBySourceOn(facts, name).map(({ source }) => source.key);
  return sources.length > 0 ? { ...row, room: { sources, requests: amountsOf(takenByRoom(facts, name)) } } : row;
}
