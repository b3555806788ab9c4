// Finds a live Karpenter or gpu-provisioner, and keeps out of its way.
import type { Lease } from "../../api/core/kubernetes.ts";
import { followCommands } from "../../disruption/commands/follow.ts";
import {
  announceRivals,
  CLUSTER_AUTOSCALER,
  isContested,
  likelyNamespaces,
  liveRivals,
  podsLeftWaiting,
  rememberLeases,
  withoutContestedClaims,
} from "../../lifecycle/rivals.ts";
import { claimsIn } from "../../model/claims.ts";
import { forgetWhere } from "../../model/effects.ts";
import { byName } from "../../model/objects.ts";
import { checkRivalSigns, type CheckResult } from "../../report/doctor/checks.ts";
import { MINUTE } from "../../util/time.ts";
import { apply } from "../apply/apply.ts";
import type { AzureProbes } from "../operator/doctor-probes.ts";
import { update, type Pass } from "../pass-state.ts";
import { asWhenRead, searchNamespaces } from "../read/leases.ts";
import { launch } from "./launch.ts";

/** Works out which rivals are live, and leaves out of the facts the claims that they may be launching. */
export async function noticeRivals(pass: Pass, thoroughly = false): Promise<void> {
  if (pass.cluster.mode === "observe") return;
  const leases = await leasesOf(pass, thoroughly);
  pass.rivals = liveRivals(asWhenRead(pass), leases);
  if (!pass.rivals.karpenter && !pass.rivals.gpuProvisioner) return;
  const claims = withoutContestedClaims(pass.facts, pass.rivals);
  pass.contested = [...pass.facts.claims.values()].filter(({ metadata }) => !claims.has(metadata.name));
  update(pass, { claims });
}

async function leasesOf(pass: Pass, thoroughly: boolean): Promise<Lease[]> {
  if (pass.leases.areAll) return pass.leases.found;
  if (thoroughly) return (pass.leases = { found: await searchNamespaces(pass), areAll: true }).found;
  // With no better clue, the two usual namespaces take turns.
  const usual = Math.floor(pass.facts.nowMs / MINUTE) % 2 === 0 ? "kube-system" : "karpenter";
  const likely = likelyNamespaces(pass.facts);
  return (pass.leases.found = await searchNamespaces(pass, likely.length > 0 ? likely : [usual]));
}

export const tellOfRivals = (pass: Pass): Promise<boolean> =>
  apply(pass, [
    rememberLeases(asWhenRead(pass), pass.leases.found),
    announceRivals(pass.facts, pass.rivals, pass.contested),
  ]);

/** Calls off the moves that are under way, so that no node is left tainted for one that will never come. */
export async function standBy(pass: Pass): Promise<void> {
  const { facts } = pass;
  const commands = forgetWhere(facts.ledger, "commands");
  pass.plan = { claims: [], placements: [], unschedulable: podsLeftWaiting(facts, pass.rivals) };
  await apply(pass, [commands, forgetWhere(facts.ledger, "proposals")]);
  if (commands.length > 0) await apply(pass, followCommands(pass.facts));
}

/** Launches the claims that no rival reads, such as KAITO's own beside Karpenter. */
export async function launchUncontested(pass: Pass): Promise<void> {
  const held = claimsIn(pass.facts, "pending").filter((claim) => isContested(pass.rivals, claim));
  if (held.length === 0) return launch(pass);
  update(pass, { claims: byName([...pass.facts.claims.values()].filter((claim) => !held.includes(claim))) });
  try {
    await launch(pass);
  } finally {
    update(pass, { claims: byName([...pass.facts.claims.values(), ...held]) });
  }
}

/** For doctor. */
export async function checkRivals(pass: Pass, probes: AzureProbes): Promise<CheckResult[]> {
  const autoscaler = await pass.kube.get("Lease", CLUSTER_AUTOSCALER.lease, "kube-system");
  const { aksID } = pass.cluster;
  const pools = aksID ? await probes.autoscaledPools(aksID) : undefined;
  const leases = [...(await leasesOf(pass, true)), autoscaler];
  return checkRivalSigns(pass.facts, leases, pools?.state === "found" ? pools.value : []);
}
