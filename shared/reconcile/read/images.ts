import { record, type Effect } from "../../model/effects.ts";
import { imageRecordKey } from "../../model/machines/images.ts";
import type { LaunchTemplate } from "../../model/kinds/machine-kind.ts";
import { VM } from "../../model/kinds/vm.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { MINUTE, SECOND } from "../../util/time.ts";
import { compareVersions } from "../../util/version.ts";
import type { Pass } from "../pass-state.ts";

const RECHECK_MS = { found: 10 * MINUTE, other: 30 * SECOND };

/** Reads the images of the classes that make VMs, where that is due, and gives the records to keep. */
export function checkImages({ facts, ports, wake }: Pass, templates: LaunchTemplate[]): Promise<Effect[][]> {
  const checkedAtMs = facts.nowMs;
  const withImages = templates.filter(({ kind, imageID }) => kind === VM && imageID);
  return mapConcurrent(new Map(withImages.map((each) => [imageRecordKey(each), each])), async ([key, template]) => {
    const known = facts.ledger.images[key];
    const isFresh = known && checkedAtMs < known.checkedAtMs + RECHECK_MS[known.problem ? "other" : "found"];
    if (isFresh || (known?.image && wake.inline)) return [];

    const read = await ports.cloud.image(template.region, template.imageID!);
    if (read.state !== "found") {
      // While it cannot be read, the last real answer stands.
      const entry = read.state === "absent" ? { problem: "Azure cannot find it" } : { ...known, problem: read.reason };
      return [record("images", key, { ...entry, checkedAtMs })];
    }
    const [before, now] = [known?.image?.version, read.value.version];
    const hasMoved = known && !known.problem && compareVersions(before, now) < 0;
    const unpublishedAtMs = hasMoved ? known.checkedAtMs : before === now ? known?.unpublishedAtMs : undefined;
    return [record("images", key, { image: read.value, unpublishedAtMs, checkedAtMs })];
  });
}
