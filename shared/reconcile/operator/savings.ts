// Reads each cluster afresh, as `explain` does, so that no pass pays for it.
import type { Saving, Savings } from "../../report/answers.ts";
import { savingsIn } from "../../report/savings/savings.ts";
import { sentence } from "../../report/words.ts";
import { messageOf } from "../../util/text.ts";
import type { Ports } from "../ports.ts";
import { inspect } from "../read/inspect.ts";
import { readQuota } from "../read/quota.ts";
import { readCluster } from "../store/registry.ts";
import { namesFor } from "./status.ts";

async function savingsOf(ports: Ports, name: string): Promise<Saving[]> {
  const cluster = await readCluster(ports.blobs, name);
  if (!cluster) return [];
  const pass = await inspect(ports, cluster);
  const [workloads] = await Promise.all([pass.workloads(), readQuota(pass)]);
  return savingsIn(pass.facts, workloads).map((saving) =>
    saving.kind === "unusedCommitment" ? saving : { cluster: name, ...saving },
  );
}

export async function readSavings(ports: Ports, cluster: string | undefined): Promise<Savings> {
  const answer: Savings = { savings: [], notes: [] };
  // One at a time, since each is held in memory whole.
  for (const name of await namesFor(ports, cluster)) {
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
