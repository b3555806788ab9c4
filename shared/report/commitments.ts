// What `joinery commitments` shows, and doctor checks.
import { whyNotInForce, type Commitment } from "../commitments/commitment.ts";
import { balanceAt, coverByVm } from "../commitments/cover.ts";
import {
  commitmentsAt,
  LAST_GOOD_MS,
  liveIn,
  usageIn,
  type CommitmentList,
  type FleetUsage,
} from "../commitments/stored.ts";
import { counted, sumOf } from "../util/figures.ts";
import { HOUR } from "../util/time.ts";

/** Amounts are VMs for a reservation, and dollars an hour for a savings plan. */
interface CommitmentRow {
  name: string;
  kind: Commitment["kind"];
  size?: string;
  location?: string;
  flexible?: boolean;
  term?: string;
  discount?: number;
  scopes?: string[];
  expires?: string;
  quantity: number;
  used: number;
  usedByOthers: number;
  unused: number;
  /** Why it covers nothing now. */
  notInForce?: string;
}

/** What `joinery commitments -o json` prints. Fields may be added, but never renamed or removed. */
export interface CommitmentReport {
  source: "none" | "file" | "azure";
  commitments: CommitmentRow[];
  /** Their on-demand VMs, at list prices. */
  clusters: { name: string; vms: number; pricePerHour: number; uncoveredPerHour: number }[];
  problems: { message: string; cure: string }[];
  notes: string[];
}

const rounded = (value: number) => Number(value.toFixed(4));

const LISTS = [
  { kind: "reservation", noun: "reservations", role: "Reservations Reader" },
  { kind: "savingsPlan", noun: "savings plans", role: "Savings plan Reader" },
] as const;

function problemsOf({ azure, commitments }: CommitmentList, nowMs: number): CommitmentReport["problems"] {
  const ofReads = LISTS.flatMap(({ kind, noun, role }) => {
    const { atMs, problem } = azure?.reads[kind] ?? {};
    if (!problem) return [];
    const hours = Math.ceil(((atMs ?? -Infinity) + LAST_GOOD_MS - nowMs) / HOUR);
    const effect = hours > 0 ? `the last figures stand for ${counted(hours, "more hour")}` : "none is counted";
    return {
      message: `Azure's ${noun} could not be read, so ${effect}. ${problem}`,
      cure: `Give the app the role ${role} (docs/commitments.md), or apply a file.`,
    };
  });
  const isEmpty = azure?.samples.length && commitments.length === 0 && ofReads.length === 0;
  const cure = `Give the app the roles ${LISTS[0].role} and ${LISTS[1].role} (docs/commitments.md).`;
  return isEmpty ? [{ message: "Azure shows the app no commitments for VMs.", cure }] : ofReads;
}

export function commitmentReport(
  list: CommitmentList | undefined,
  stored: FleetUsage,
  nowMs: number,
): CommitmentReport {
  if (!list) return { source: "none", commitments: [], clusters: [], problems: [], notes: [] };
  const [all, fleet] = [commitmentsAt(list, nowMs), liveIn(stored, nowMs)];
  const before = balanceAt(all, nowMs);
  const { balance, sharesOf } = coverByVm(before, usageIn(fleet));

  const commitments = all.map((commitment): CommitmentRow => {
    const { name, kind, term, discount, scopes, expiresAtMs, quantity, usedByOthers = 0 } = commitment;
    const at = before.commitments.indexOf(commitment);
    return {
      name,
      kind,
      ...(commitment.kind === "reservation" && {
        size: commitment.size,
        location: commitment.location,
        flexible: commitment.flexible ?? false,
      }),
      term,
      discount,
      scopes,
      expires: expiresAtMs === undefined ? undefined : new Date(expiresAtMs).toISOString(),
      quantity,
      used: rounded((before.left[at] ?? 0) - (balance.left[at] ?? 0)),
      usedByOthers,
      unused: rounded(balance.left[at] ?? 0),
      notInForce: whyNotInForce(commitment, nowMs),
    };
  });
  const clusters = fleet.map((entry) => {
    const own = usageIn([entry]);
    return {
      name: entry.cluster,
      vms: sumOf(own, ({ count }) => count),
      pricePerHour: rounded(sumOf(own, ({ vm, count }) => vm.listPrice * count)),
      uncoveredPerHour: rounded(sumOf(own, ({ vm, count }) => vm.listPrice * count * sharesOf(vm).uncovered)),
    };
  });
  const notes = [
    ...(list.azure?.samples.length === 0 ? ["The app reads Azure's lists within three minutes."] : []),
    ...commitments.flatMap(({ name, notInForce }) => (notInForce ? `${name} is not counted. ${notInForce}.` : [])),
  ];
  return { source: list.azure ? "azure" : "file", commitments, clusters, problems: problemsOf(list, nowMs), notes };
}
