import { noticeLocalVolumes } from "../../model/workloads/local-volumes.ts";
import { apply } from "../apply/apply.ts";
import type { Pass } from "../pass-state.ts";

const READ_VOLUMES = "read local volumes";

/** A list of every volume can be large, so it is read only before a node is chosen, or while a volume keeps one. */
export async function readLocalVolumes(pass: Pass, isAgain = false): Promise<void> {
  if (pass.tried.has(READ_VOLUMES) && !isAgain) return;
  const { items } = await pass.kube.list("PersistentVolume");
  pass.tried.set(READ_VOLUMES, true);
  await apply(pass, [noticeLocalVolumes(pass.facts, items)]);
}
