import type { Region } from "../../api/cluster.ts";
import type { Read } from "../../api/read.ts";
import { regionKey } from "../../model/facts.ts";
import { QUOTA_TOTALS, type Quota } from "../../model/machines/machines.ts";
import type { RegionQuota } from "../answers.ts";

export function quotaRows(region: Region, read: Read<Quota>): RegionQuota {
  if (read.state !== "found") {
    const problem = read.state === "unknown" ? read.reason : "Azure has no such region.";
    return { region: regionKey(region), buckets: [], problem: `Quota cannot be read: ${problem}` };
  }
  const totals = QUOTA_TOTALS.flatMap(([bucket, name]) => (read.value[bucket] ? { name, ...read.value[bucket] } : []));
  const families = Object.entries(read.value)
    .filter(([bucket, { used }]) => bucket.endsWith("family") && used > 0)
    .map(([bucket, quota]) => ({ name: `${bucket.replace(/^standard|family$/g, "").trim()} family`, ...quota }));
  return { region: regionKey(region), buckets: [...totals, ...families] };
}
