import type { Command } from "commander";
import type { Adoption } from "../../shared/adoption/plan.ts";
import type { Cluster } from "../../shared/api/cluster.ts";
import { adopt, survey } from "../../shared/reconcile/operator/adopt.ts";
import type { Ports } from "../../shared/reconcile/ports.ts";
import { counted } from "../../shared/report/words.ts";
import { print } from "../terminal.ts";
import { askFirst, handoverCommand, type Options } from "./handover.ts";
import { planText, reportOf, resultText } from "./text.ts";

export const adoptCommand = (): Command =>
  handoverCommand("adopt", "Take over the nodes of a stopped Karpenter or gpu-provisioner", takeOver);

async function takeOver(ports: Ports, cluster: Cluster, options: Options): Promise<void> {
  const { output, dryRun, yes, skip } = options;
  let found = await survey(ports, cluster, skip);
  const planned = reportOf(cluster, found);
  const goesOn = !dryRun && found.refusals.length === 0 && found.adoptions.length > 0;
  if (output === "text" || !goesOn) print(output, planned, planText);
  if (found.refusals.length > 0) process.exitCode = 1;
  if (!goesOn) return;

  if (!yes) {
    await askFirst(`Adopt ${counted(found.adoptions.length, "claim")}?`, options);
    // Tags may have changed meanwhile, and the other controller may be back.
    const agreed = new Set(found.adoptions.map(identityOf));
    found = await survey(ports, cluster, skip);
    if (found.refusals[0]) throw new Error(`Nothing was changed. ${found.refusals[0].message}`);
    found.adoptions = found.adoptions.filter((each) => agreed.has(identityOf(each)));
  }
  const failures = await adopt(ports, cluster, found.adoptions);
  print(output, reportOf(cluster, found, failures), resultText);
  if (failures.length > 0) process.exitCode = 1;
}

const identityOf = ({ claim, attempt }: Adoption) => `${claim.metadata.uid} ${attempt.machineId}`;
