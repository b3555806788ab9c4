// Finds the workloads that go by a label which only the old pools' nodes have.
import type { ObjectMeta } from "../../shared/api/core/kubernetes.ts";
import { AKS_DOMAIN, LABEL } from "../../shared/api/names.ts";
import { SIZE_LABEL } from "../../shared/catalog/sizes.ts";
import { compareText } from "../../shared/util/text.ts";
import { isFields, type Fields } from "../manifests/documents.ts";

export interface Selecting {
  /** Such as `Deployment shop/web`. */
  workload: string;
  selects: string;
  change: string;
}

interface Rule {
  place: "nodeSelector" | "required affinity" | "preferred affinity" | "topologyKey";
  key: string;
  operator: string;
  values: string[];
}

const POOL_KEYS: string[] = ["agentpool", LABEL.agentPool];

/** AKS's older labels, which Joinery cannot foresee on a new node. */
const SUCCESSORS = new Map([
  ["accelerator", `Use ${AKS_DOMAIN}/accelerator.`],
  ["storageprofile", "Remove it: every node has managed disks."],
  ["storagetier", `Use ${SIZE_LABEL.premiumStorage}.`],
]);

/** The admission plugin PodNodeSelector reads this on a Namespace. */
const NAMESPACE_SELECTOR = "scheduler.alpha.kubernetes.io/node-selector";

const equals = ([key = "", value]: unknown[]): Rule => ({
  place: "nodeSelector",
  key: String(key).trim(),
  operator: "In",
  values: [String(value).trim()],
});

/** Looks at every depth, so that it finds the pod templates of any operator's kinds too. */
function rulesIn(value: unknown, place?: Rule["place"]): Rule[] {
  if (Array.isArray(value)) return value.flatMap((each) => rulesIn(each, place));
  if (!isFields(value)) return [];
  const { key, operator, values } = value;
  if (place && typeof key === "string" && typeof operator === "string")
    return [{ place, key, operator, values: Array.isArray(values) ? values.map(String) : [] }];
  return Object.entries(value).flatMap(([name, child]): Rule[] => {
    if (name === "status" || name === "managedFields") return [];
    if (name === "topologyKey") return [{ place: name, key: String(child), operator: "", values: [] }];
    if (name === NAMESPACE_SELECTOR)
      return String(child)
        .split(",")
        .map((pair) => equals(pair.split("=")));
    if (name === "nodeSelector" && isFields(child) && !child.nodeSelectorTerms)
      return Object.entries(child).map(equals);
    return rulesIn(
      child,
      name === "nodeSelectorTerms" ? "required affinity" : name === "preference" ? "preferred affinity" : place,
    );
  });
}

/** Nothing where the rule means the same on the new nodes. */
function changeFor({ place, key, operator, values }: Rule, kind: string, imported: Set<string>): string | undefined {
  if (!POOL_KEYS.includes(key)) return operator === "In" || operator === "Exists" ? SUCCESSORS.get(key) : undefined;
  if (place === "topologyKey") return `Use ${LABEL.nodePool} once the pods have moved.`;
  const moved = values.filter((name) => imported.has(name));
  if (moved.length === 0) return undefined;
  const rule = `${LABEL.nodePool} ${operator} [${moved.join(", ")}]`;
  if (operator === "NotIn") return `Add ${rule} to the same term.`;
  if (place !== "nodeSelector") return `Add a copy of the term, with ${rule} in its place.`;
  // A daemon must run on the old nodes and the new at once.
  return kind === "DaemonSet"
    ? `Make it a required affinity of two terms: this one, and ${rule}.`
    : `Use ${LABEL.nodePool}: ${moved[0]}.`;
}

/** Whether the same workload has that change already. */
const isCured = ({ key, operator, values }: Rule, rules: Rule[], imported: Set<string>): boolean =>
  POOL_KEYS.includes(key) &&
  values.length > 0 &&
  values.every(
    (name) =>
      !imported.has(name) ||
      rules.some((other) => other.key === LABEL.nodePool && other.operator === operator && other.values.includes(name)),
  );

const wordsOf = ({ place, key, operator, values }: Rule): string => {
  if (place === "topologyKey") return `${place} ${key}`;
  return place === "nodeSelector"
    ? `${place} ${key}: ${values[0]}`
    : `${place} ${key} ${operator} [${values.join(", ")}]`;
};

const metadataOf = ({ metadata }: Fields): Partial<ObjectMeta> => (isFields(metadata) ? metadata : {});

const titleOf = (kind: unknown, name = "", namespace?: string) =>
  `${String(kind)} ${namespace ? `${namespace}/` : ""}${name}`;

/** A dump may lack ReplicaSets, but a pod's hash tells its Deployment. */
function ownerOf({ ownerReferences, labels }: Partial<ObjectMeta>): { kind: string; name: string } | undefined {
  const owner = Array.isArray(ownerReferences) ? ownerReferences.find((each) => each?.controller) : undefined;
  const suffix = `-${labels?.[LABEL.templateHash]}`;
  const isOfDeployment = owner?.kind === "ReplicaSet" && String(owner.name).endsWith(suffix);
  return isOfDeployment ? { kind: "Deployment", name: owner.name.slice(0, -suffix.length) } : owner;
}

/** A pod or a ReplicaSet is not what its user edits, so its owner speaks for it, or is named if it is not there. */
export function selectingIn(objects: Fields[], imported: Set<string>): Selecting[] {
  const present = new Set(objects.map((each) => titleOf(each.kind, metadataOf(each).name, metadataOf(each).namespace)));
  const found = objects.flatMap((object): Selecting[] => {
    const { name, namespace } = metadataOf(object);
    const owner = ownerOf(metadataOf(object));
    const workload = titleOf(owner?.kind ?? object.kind, owner?.name ?? name, namespace);
    if (owner && present.has(workload) && ["Pod", "ReplicaSet", "Job"].includes(String(object.kind))) return [];
    const rules = rulesIn(object);
    return rules.flatMap((rule) => {
      const change = changeFor(rule, String(object.kind === "Pod" ? owner?.kind : object.kind), imported);
      return change && !isCured(rule, rules, imported) ? { workload, selects: wordsOf(rule), change } : [];
    });
  });
  const distinct = new Map(found.map((each) => [`${each.workload} ${each.selects}`, each]));
  return [...distinct.values()].sort((a, b) => compareText(a.workload, b.workload));
}
