import type { Commitment } from "../../shared/commitments/commitment.ts";
import { KubeError } from "../../shared/reconcile/ports.ts";
import { DAY_S } from "../../shared/report/demand/rows.ts";
import { someOf } from "../../shared/report/words.ts";
import { playDay } from "../../sandbox/replay/play.ts";
import { UsageError } from "../errors.ts";
import type { CatalogRows } from "../manifests/catalog-files.ts";
import type { Manifests } from "../manifests/manifests.ts";
import { commitmentsForDay } from "./commitments.ts";
import { dayFrom, type PreparedDay } from "./day.ts";
import type { Demand } from "./demand.ts";
import { resultOf, type ReplayResult } from "./result.ts";

export interface Side {
  name: string;
  manifests: Manifests;
}

export interface Settings {
  catalog: CatalogRows;
  seed: number;
  commitments?: Commitment[];
  onProgress?: (side: number, atS: number) => void;
}

/** Plays one day on one set of manifests, or on two. Both are checked before either is played. */
export async function replay(
  sides: Side[],
  demand: Demand,
  { catalog, seed, commitments, onProgress }: Settings,
): Promise<ReplayResult> {
  const { rows, title, startMs, lengthS = DAY_S } = demand;
  const days = sides.map(({ manifests }) => ({ ...dayFrom(manifests, rows, catalog, seed), startMs, lengthS }));
  for (const [side, day] of days.entries())
    day.commitments = commitments && commitmentsForDay(commitments, sides[side]!.manifests, day);
  for (const day of days) day.notes.push(...lackedBy(day, days));

  const results: ReplayResult[] = [];
  for (const [side, day] of days.entries()) {
    const played = await playDay(day, (_, atS) => onProgress?.(side, atS)).catch((error: unknown) => {
      throw error instanceof KubeError
        ? new UsageError(`${sides[side]!.name}: Kubernetes would refuse this: ${error.message}`)
        : error;
    });
    results.push(await resultOf(day, played, { manifests: sides[side]!.name, demand: title }));
  }
  return { ...results[0]!, compared: results[1] };
}

/** A set that was meant as a patch on the other, and so lacks its DaemonSets, would look cheaper than it is. */
function lackedBy(day: PreparedDay, days: PreparedDay[]): string[] {
  const namesIn = ({ objects }: PreparedDay) =>
    objects.flatMap(({ kind, metadata }) => (kind === "Namespace" ? [] : `${kind} ${metadata.name}`));
  const own = new Set(namesIn(day));
  const lacked = days.flatMap(namesIn).filter((name) => !own.has(name));
  return lacked.length > 0 ? [`Unlike the other set, it has no ${someOf(lacked)}.`] : [];
}
