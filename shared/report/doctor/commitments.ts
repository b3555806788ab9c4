import type { Cluster } from "../../api/cluster.ts";
import { amountOf } from "../../commitments/commitment.ts";
import { DAY } from "../../util/time.ts";
import type { CommitmentReport } from "../commitments.ts";
import { counted } from "../words.ts";
import { unless, warning, type CheckResult } from "./checks.ts";

const ENDS_SOON_MS = 30 * DAY;

/** Nothing for a fleet that has none. */
export function checkCommitments(report: CommitmentReport, cluster: Cluster, nowMs: number): CheckResult[] {
  if (report.source === "none") return [];
  if (!cluster.commitments)
    return [warning("This cluster has not been told of the commitments", "Run joinery commitments apply again.")];
  const counting = report.commitments.filter(({ notInForce }) => !notInForce);
  const isPaying = report.clusters.some(({ name, uncoveredPerHour }) => name === cluster.name && uncoveredPerHour > 0);
  const idle = counting.filter(({ used, unused }) => isPaying && used === 0 && unused > 0);
  const ending = counting.filter(({ expires, used }) => used > 0 && Date.parse(expires ?? "") < nowMs + ENDS_SOON_MS);
  const faults = [
    ...report.problems.map(({ message, cure }) => warning(message, cure)),
    ...idle.map(({ name, kind, size, location, unused }) =>
      warning(
        `No cluster uses commitment ${name}, which has ${amountOf(kind, unused)} to spare`,
        size
          ? `If nothing else needs it, allow ${size} on demand in a pool in ${location}, within its scope.`
          : "Check its scope. If the price list has no rates for it, give it a discount.",
      ),
    ),
    ...ending.map(({ name, expires }) =>
      warning(
        `Commitment ${name} ends on ${expires?.slice(0, 10)}`,
        "Renew it, or its nodes will move to cheaper sizes.",
      ),
    ),
  ];
  return unless(faults, `Nodes are chosen with ${counted(counting.length, "commitment")} in mind.`);
}
