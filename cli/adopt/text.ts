import type { Cluster } from "../../shared/api/cluster.ts";
import { nameIn } from "../../shared/api/resource-id.ts";
import { kindOf } from "../../shared/model/kinds/kinds.ts";
import type { Survey } from "../../shared/reconcile/operator/adopt.ts";
import type { AdoptionProblem } from "../../shared/reconcile/operator/handover.ts";
import { agentPoolWords, counted, dollars, MORE_THAN_POOLS } from "../../shared/report/words.ts";
import { columns, section, wrapped } from "../terminal.ts";

/** What `joinery adopt -o json` prints. */
export function reportOf(
  cluster: Cluster,
  { adoptions, refusals, leftovers, agentPools }: Survey,
  failures?: AdoptionProblem[],
) {
  const claims = adoptions.map(({ claim: { metadata }, node, attempt, taggings, warnings }) => ({
    name: metadata.name,
    node: node?.metadata.name,
    kind: kindOf(attempt.machineId)?.name ?? "vm",
    machineID: attempt.machineId,
    size: attempt.size,
    pricePerHour: attempt.pricePerHour,
    toTag: taggings.map(({ id }) => id),
    warnings,
    adopted: failures?.every(({ claim }) => claim !== metadata.name) ?? false,
  }));
  return {
    cluster: cluster.name,
    mode: cluster.mode,
    claims,
    refusals,
    leftovers,
    agentPools,
    failures: failures ?? [],
  };
}
type AdoptReport = ReturnType<typeof reportOf>;

const PART_NOUNS: Record<string, string> = { networkinterfaces: "NIC", disks: "disk" };
export const nounOf = (id: string) => kindOf(id)?.noun ?? PART_NOUNS[id.split("/").at(-2)?.toLowerCase() ?? ""];

export const lines = (problems: AdoptionProblem[]) =>
  problems.flatMap(({ claim, message }) => wrapped(claim ? `${claim}: ${message}` : message));

function agentPoolOutlook(pools: NonNullable<Survey["agentPools"]>): string {
  const { used, limit, needed } = pools;
  return [
    agentPoolWords(pools),
    needed > 0 ? `Replacing the adopted nodes, as drift and expiry will, takes up to ${needed} more.` : [],
    used + needed >= limit ? `Those that do not fit will stay unpatched. ${MORE_THAN_POOLS}` : [],
  ]
    .flat()
    .join(" ");
}

export function planText({ cluster, claims, refusals, leftovers, agentPools }: AdoptReport): string {
  const rows = claims.map(({ name, node = "none", machineID, size, pricePerHour, toTag }) => [
    name,
    node,
    size,
    `${dollars(pricePerHour)}/h`,
    `${nounOf(machineID)} ${nameIn(machineID)}`,
    toTag.map(nounOf).join(", ") || "nothing",
  ]);
  const lead =
    claims.length > 0
      ? `${counted(claims.length, "claim")} of ${cluster} will be stamped as Joinery's and up to date. Their machines get its tags, and keep their own.`
      : `Cluster ${cluster} has no claim that ${refusals.length > 0 ? "can be adopted now" : "another controller launched"}.`;
  const warnings = claims.flatMap(({ name, warnings }) => warnings.map((message) => ({ claim: name, message })));
  const cure = refusals.some(({ claim }) => claim) ? ", or leave a claim out with --skip" : "";
  return [
    ...wrapped(lead, 0),
    ...(rows.length > 0 ? ["", ...columns(rows, ["CLAIM", "NODE", "SIZE", "PRICE", "MACHINE", "TO TAG"])] : []),
    ...section("What will follow", lines(warnings)),
    ...section("Agent pools", agentPools ? wrapped(agentPoolOutlook(agentPools)) : []),
    ...section("Left behind", lines(leftovers.map((message) => ({ message })))),
    ...section(`Refused: nothing is adopted until you cure these${cure}`, lines(refusals)),
  ].join("\n");
}

export function resultText({ cluster, mode, claims, failures }: AdoptReport): string {
  const next = mode === "observe" ? `cluster update ${cluster} --mode manage` : `doctor --cluster ${cluster}`;
  return [
    ...section("Failed: run this again to finish them", lines(failures)),
    "",
    `Adopted ${counted(claims.length - failures.length, "claim")}.${failures.length > 0 ? "" : ` Next, run: joinery ${next}`}`,
  ].join("\n");
}
