// Moves each field to its place in the other version, and drops what has none. Both functions edit their argument.
import { isClassKind, KINDS } from "../kinds.ts";
import { parseKubeletAnnotation } from "../resources/kubelet.ts";
import { ANNOTATION, GROUP } from "../names.ts";
import { annotation, get, isJson, parseJson, set, stableJson, take, type Json, type Path } from "./json.ts";
import { classRefV1beta1 } from "./v1beta1.ts";

export const KUBELET = annotation(ANNOTATION.kubeletCompatibility);
export const CLASS_REF = annotation(ANNOTATION.nodeClassCompatibility);

export const disruptionField = (name: string): Path => ["spec", "disruption", name];

/** Where a pool or a claim describes its node. */
export const nodeField = ({ kind }: Json, name: string): Path =>
  kind === "NodePool" ? ["spec", "template", "spec", name] : ["spec", name];

const POLICY = disruptionField("consolidationPolicy");
const CONSOLIDATE_AFTER = disruptionField("consolidateAfter");

export function moveToV1(object: Json): void {
  set(object, KUBELET, stableJson(take(object, nodeField(object, "kubelet"))));

  const ref = get(object, nodeField(object, "nodeClassRef"));
  set(object, CLASS_REF, stableJson(ref));
  if (isJson(ref)) set(object, nodeField(object, "nodeClassRef"), classRefToV1(ref));

  if (object.kind !== "NodePool") return;
  take(object, nodeField(object, "resources"));
  set(object, nodeField(object, "expireAfter"), take(object, disruptionField("expireAfter")));
  if (get(object, POLICY) === "WhenUnderutilized") set(object, POLICY, "WhenEmptyOrUnderutilized");
}

/** Spells out what v1beta1 means by silence, where v1 means something else or has to say it. */
export function fillV1(object: Json): void {
  const [path, value] = object.kind === "NodePool" ? [CONSOLIDATE_AFTER, "0s"] : [["spec", "expireAfter"], "Never"];
  if (isJson(get(object, path.slice(0, -1)))) set(object, path, get(object, path) ?? value);
}

export function moveToV1beta1(object: Json): void {
  // A malformed annotation must not fail the conversion, or one bad pool would fail every list of pools.
  const kubelet = take(object, KUBELET);
  if (typeof kubelet === "string" && "settings" in parseKubeletAnnotation(ANNOTATION.kubeletCompatibility, kubelet)) {
    set(object, nodeField(object, "kubelet"), parseJson(kubelet));
  }

  const original = classRefV1beta1.safeParse(parseJson(take(object, CLASS_REF))).data;
  const ref = get(object, nodeField(object, "nodeClassRef"));
  if (isJson(ref)) set(object, nodeField(object, "nodeClassRef"), classRefToV1beta1(ref, original));

  mapList(object, nodeField(object, "requirements"), withoutInclusiveBound);
  take(object, nodeField(object, "terminationGracePeriod"));
  const expireAfter = take(object, nodeField(object, "expireAfter"));

  if (object.kind !== "NodePool") return;
  take(object, ["spec", "replicas"]);
  set(object, disruptionField("expireAfter"), expireAfter);
  mapList(object, disruptionField("budgets"), ({ reasons, ...budget }) => budget);
  const policy = get(object, POLICY);
  if (policy === "WhenEmpty") return;
  if (policy !== undefined) set(object, POLICY, "WhenUnderutilized");
  if (get(object, CONSOLIDATE_AFTER) !== "Never") take(object, CONSOLIDATE_AFTER);
}

function classRefToV1({ apiVersion, kind, name }: Json): Json {
  const group = typeof apiVersion === "string" ? apiVersion.split("/")[0] : "";
  return { group: group || GROUP.azure, kind: kind || "AKSNodeClass", name };
}

function classRefToV1beta1(ref: Json, original: Json | undefined): Json {
  // The reference may have been edited since the annotation was written.
  if (original && stableJson(classRefToV1(original)) === stableJson(ref)) return original;
  const { group, kind, name } = ref;
  const isOurs = group === GROUP.azure && isClassKind(kind);
  return { apiVersion: isOurs ? KINDS[kind].apiVersion : group, kind, name };
}

function mapList(object: Json, path: Path, change: (item: Json) => Json): void {
  const list = get(object, path);
  if (!Array.isArray(list)) return;
  const changed = list.map((item: unknown) => (isJson(item) ? change(item) : item));
  set(object, path, changed);
}

function withoutInclusiveBound(requirement: Json): Json {
  const { operator, values, ...rest } = requirement;
  if ((operator !== "Gte" && operator !== "Lte") || !/^\d{1,18}$/.test(String(values))) return requirement;
  const bound = BigInt(String(values));
  if (operator === "Lte") return { ...rest, operator: "Lt", values: [String(bound + 1n)] };
  return bound > 0n ? { ...rest, operator: "Gt", values: [String(bound - 1n)] } : { ...rest, operator: "Exists" };
}
