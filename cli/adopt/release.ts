import type { Command } from "commander";
import type { Release } from "../../shared/adoption/release.ts";
import type { Cluster } from "../../shared/api/cluster.ts";
import { nameIn } from "../../shared/api/resource-id.ts";
import type { AdoptionProblem } from "../../shared/reconcile/operator/handover.ts";
import { release, surveyRelease, type ReleaseSurvey } from "../../shared/reconcile/operator/release.ts";
import type { Ports } from "../../shared/reconcile/ports.ts";
import { counted, someOf } from "../../shared/report/words.ts";
import { columns, print, section, wrapped } from "../terminal.ts";
import { askFirst, handoverCommand, type Options } from "./handover.ts";
import { lines, nounOf } from "./text.ts";

export const releaseCommand = (): Command =>
  handoverCommand("release", "Hand adopted nodes back to a running Karpenter or gpu-provisioner", handBack);

async function handBack(ports: Ports, cluster: Cluster, options: Options): Promise<void> {
  const { output, dryRun, yes, skip } = options;
  let found = await surveyRelease(ports, cluster, skip);
  const goesOn = !dryRun && found.releases.length > 0;
  if (output === "text" || !goesOn) print(output, reportOf(cluster, found), planText);
  if (found.refusals.length > 0) process.exitCode = 1;
  if (!goesOn) return;

  if (!yes) {
    await askFirst(`Hand back ${counted(found.releases.length, "claim")}?`, options);
    // Tags may have changed meanwhile, and the other controller may have stopped.
    const agreed = new Set(found.releases.map(identityOf));
    found = await surveyRelease(ports, cluster, skip);
    found.releases = found.releases.filter((each) => agreed.has(identityOf(each)));
  }
  const failures = await release(ports, cluster, found.releases);
  print(output, reportOf(cluster, found, failures), resultText);
  if (failures.length + found.refusals.length > 0) process.exitCode = 1;
}

const identityOf = ({ claim, machineId }: Release) => `${claim.metadata.uid} ${machineId}`;

/** What `joinery release -o json` prints. */
function reportOf({ name, mode }: Cluster, { releases, refusals, kept }: ReleaseSurvey, failures?: AdoptionProblem[]) {
  const claims = releases.map(({ claim: { metadata, status }, machineId, taggings, warnings }) => ({
    name: metadata.name,
    node: status?.nodeName,
    machineID: machineId,
    toUntag: taggings.map(({ id }) => id),
    warnings,
    released: failures?.every(({ claim }) => claim !== metadata.name) ?? false,
  }));
  return { cluster: name, mode, claims, refusals, kept, failures: failures ?? [] };
}
type Report = ReturnType<typeof reportOf>;

function planText({ cluster, mode, claims, refusals, kept }: Report): string {
  const rows = claims.map(({ name, node = "none", machineID, toUntag }) => [
    name,
    node,
    `${nounOf(machineID)} ${nameIn(machineID)}`,
    toUntag.map(nounOf).join(", ") || "nothing",
  ]);
  const lead =
    claims.length > 0
      ? `${counted(claims.length, "claim")} of ${cluster} will go back to the other controller, and lose Joinery's annotations and tags. No node is replaced.`
      : `Cluster ${cluster} has no adopted claim${refusals.length > 0 ? " that can go back now" : ""}.`;
  const warnings = claims.flatMap(({ name, warnings }) => warnings.map((message) => ({ claim: name, message })));
  const ours =
    `Joinery made the machines of ${someOf(kept)}, and only it can delete them. ` +
    "If you are leaving it, delete those claims one at a time, and keep it running until they have gone." +
    (mode === "observe" ? ` First run: joinery cluster update ${cluster} --mode manage` : "");
  return [
    ...wrapped(lead, 0),
    ...(rows.length > 0 ? ["", ...columns(rows, ["CLAIM", "NODE", "MACHINE", "TO UNTAG"])] : []),
    ...section("What will follow", lines(warnings)),
    ...section("Still Joinery's", kept.length > 0 ? wrapped(ours) : []),
    ...section("Refused: cure these, and run this again", lines(refusals)),
  ].join("\n");
}

function resultText({ claims, refusals, failures }: Report): string {
  const left = refusals.length > 0 ? ` ${counted(refusals.length, "claim")} could not go back yet.` : "";
  return [
    ...section("Failed: run this again to finish them", lines(failures)),
    "",
    `Handed back ${counted(claims.length - failures.length, "claim")}.${left}`,
  ].join("\n");
}
