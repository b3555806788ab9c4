// A volume on a node's own disk is lost with the node, whether or not a pod uses it now.
import type { Node, PersistentVolume } from "../../api/core/kubernetes.ts";
import { LABEL } from "../../api/names.ts";
import { allows } from "../../scheduling/matching/requirements.ts";
import { perObject } from "../../util/memo.ts";
import { nodeOf, ourClaims } from "../claims.ts";
import { record, type Effect } from "../effects.ts";
import { podsOn, type Facts } from "../facts.ts";

const REASON = "LocalVolume";
const keyOf = (claimName: string): string => `${claimName}/${REASON}`;

/** The nodes that a volume names, under any key: a CSI driver for local disks has a key of its own. */
function homesOf(facts: Facts, { spec }: PersistentVolume, byName: Map<string, Node>): Node[] {
  const terms = spec.nodeAffinity?.required?.nodeSelectorTerms ?? [];
  const named = terms
    .flatMap(({ matchExpressions = [], matchFields = [] }) => [...matchExpressions, ...matchFields])
    .flatMap(({ operator, values = [] }) => (operator === "In" ? values : []))
    .flatMap((value) => byName.get(value) ?? []);
  if (named.length > 0 || !(spec.local ?? spec.hostPath)) return named;
  // It may pick its node by some other label.
  const matching = [...facts.nodes.values()].filter(({ metadata }) =>
    terms.some(({ matchExpressions }) => matchExpressions?.length && allows(matchExpressions, metadata.labels ?? {})),
  );
  return matching.length === 1 ? matching : [];
}

/** Such a volume ends with its pod anyway. */
const isEphemeral = (facts: Facts, node: Node, { spec: { claimRef } }: PersistentVolume): boolean =>
  podsOn(facts, node).some(
    ({ metadata, spec }) =>
      metadata.namespace === claimRef?.namespace &&
      spec.volumes?.some(({ name, ephemeral }) => ephemeral && `${metadata.name}-${name}` === claimRef?.name),
  );

/** By Node name: a sentence that names a bound volume which is on that node alone. */
function localVolumesIn(facts: Facts, volumes: PersistentVolume[]): Map<string, string> {
  const byName = new Map<string, Node>();
  for (const [name, node] of facts.nodes)
    byName.set(name, node).set(node.metadata.labels?.[LABEL.hostname] ?? name, node);
  const found = new Map<string, string>();
  for (const volume of volumes) {
    const { claimRef } = volume.spec;
    if (!claimRef || ["Available", "Released", "Failed"].includes(volume.status?.phase ?? "")) continue;
    const message = `Volume ${volume.metadata.name} of PersistentVolumeClaim ${claimRef.namespace}/${claimRef.name} is on this node alone, and would be lost with it`;
    for (const node of homesOf(facts, volume, byName))
      if (!found.has(node.metadata.name) && !isEphemeral(facts, node, volume)) found.set(node.metadata.name, message);
  }
  return found;
}

const volumesByClaim = perObject((verdicts: Facts["ledger"]["verdicts"]) => {
  const keys = Object.keys(verdicts).filter((key) => key.endsWith(keyOf("")));
  return new Map(keys.map((key) => [key.split("/")[0]!, verdicts[key]!.detail]));
});

/** As of the last look, which is taken before anything is chosen to go. */
export const localVolumeOn = (facts: Facts, claimName: string): string | undefined =>
  volumesByClaim(facts.ledger.verdicts).get(claimName);

export const hasLocalVolumes = (facts: Facts): boolean =>
  [...volumesByClaim(facts.ledger.verdicts)].some(([name, detail]) => detail && facts.claims.has(name));

function changedEntries(facts: Facts, volumes: PersistentVolume[]) {
  const found = localVolumesIn(facts, volumes);
  return ourClaims(facts).flatMap((claim) => {
    const { name } = claim.metadata;
    const detail = found.get(nodeOf(facts, claim)?.metadata.name ?? "");
    if (detail === localVolumeOn(facts, name)) return [];
    return { key: keyOf(name), value: { reason: REASON, detail, atMs: facts.nowMs } };
  });
}

export const noticeLocalVolumes = (facts: Facts, volumes: PersistentVolume[]): Effect[] =>
  changedEntries(facts, volumes).map(({ key, value }) => record("verdicts", key, value.detail ? value : undefined));

/** The facts as they would be after that, for those who may not write. */
export function withLocalVolumes(facts: Facts, volumes: PersistentVolume[]): Facts {
  const verdicts = { ...facts.ledger.verdicts };
  for (const { key, value } of changedEntries(facts, volumes)) verdicts[key] = value;
  return { ...facts, ledger: { ...facts.ledger, verdicts } };
}
