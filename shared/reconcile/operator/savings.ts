// Reads each cluster afresh, as `explain` does, so that no pass pays for it.
import type { Saving, Savings } from "../../report/answers.ts";
import { savingsIn } from "../../report/savings/savings.ts";
import { counted, figure, sentence } from "../../report/words.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { advance } from "../../util/steps.ts";
import { messageOf } from "../../util/text.ts";
import { SECOND } from "../../util/time.ts";
import type { Ports } from "../ports.ts";
import { inspect } from "../read/inspect.ts";
import { readQuota } from "../read/quota.ts";
import { readCluster } from "../store/registry.ts";
import { openReport } from "../store/reports.ts";
import { namesFor } from "./status.ts";

/** No further cluster is begun after this. The dashboard waits for a minute. */
const STARTS_WITHIN_MS = 30 * SECOND;

async function savingsOf(ports: Ports, name: string): Promise<Saving[]> {
  const cluster = await readCluster(ports.blobs, name);
  if (!cluster) return [];
  const pass = await inspect(ports, cluster);
  const [workloads] = await Promise.all([pass.workloads(), readQuota(pass)]);
  const savings = await advance(ports, savingsIn(pass.facts, workloads), Infinity);
  return savings!.map((saving) => (saving.kind === "unusedCommitment" ? saving : { cluster: name, ...saving }));
}

async function dearestFirst(ports: Ports, names: string[]): Promise<string[]> {
  const priced = await mapConcurrent(names, async (name) => {
    const stored = await openReport(ports, name).catch(() => undefined);
    return { name, price: stored?.value?.report.totals.pricePerHour ?? 0 };
  });
  return priced.sort((a, b) => b.price - a.price).map(({ name }) => name);
}

export async function readSavings(ports: Ports, cluster: string | undefined): Promise<Savings> {
  const answer: Savings = { savings: [], notes: [] };
  const lastStartMs = ports.nowMs() + STARTS_WITHIN_MS;
  const names = await dearestFirst(ports, await namesFor(ports, cluster));
  // One at a time, since each is held in memory whole.
  for (const [done, name] of names.entries()) {
    if (done > 0 && ports.nowMs() > lastStartMs) {
      const reached = `the dearest ${figure(done)} of ${counted(names.length, "cluster")}`;
      answer.notes.push(`There was time only for ${reached}. Ask for any other by its name.`);
      break;
    }
    await savingsOf(ports, name).then(
      (savings) => answer.savings.push(...savings),
      (error: unknown) => answer.notes.push(sentence(`Cluster ${name} could not be read: ${messageOf(error)}`)),
    );
  }
  // Each cluster sees the same commitments.
  answer.savings = [...new Map(answer.savings.map((each) => [`${each.cluster} ${each.obstacle}`, each])).values()];
  answer.savings.sort((a, b) => b.dollarsPerMonth - a.dollarsPerMonth);
  return answer;
}
