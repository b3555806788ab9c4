// Whatever a round trip would change travels in an annotation, and is put back unless the field was edited meanwhile.
import * as z from "zod";
import { nodeClaimSpec } from "../resources/node-claim.ts";
import { disruption, replicas, templateSpec } from "../resources/node-pool.ts";
import { CLASS_REF, disruptionField, fillV1, KUBELET, moveToV1, moveToV1beta1, nodeField } from "./fields.ts";
import { annotation, get, isJson, parseJson, set, stableJson, take, type Json, type Path } from "./json.ts";
import { noResources } from "./v1beta1.ts";

/** A field that the other version may be unable to hold. The API server never checks what is put back, so we do. */
type Keepable = [path: Path, schema: z.ZodType];

interface Version {
  apiVersion: string;
  /** Holds this version's fields while the object is in the other. */
  keptIn: Path;
  keepable: (object: Json) => Keepable[];
  move: (object: Json) => void;
  fill?: (object: Json) => void;
}

const COMPATIBILITY: Keepable[] = [
  [KUBELET, z.string().optional()],
  [CLASS_REF, z.string().optional()],
];

const V1: Version = {
  apiVersion: "karpenter.sh/v1",
  keptIn: annotation("joinery.dev/v1-fields"),
  keepable(object) {
    const isPool = object.kind === "NodePool";
    const { requirements, terminationGracePeriod, expireAfter } = (isPool ? templateSpec : nodeClaimSpec).shape;
    const node = Object.entries({ requirements, terminationGracePeriod, expireAfter });
    const pool = Object.entries(disruption.shape).map(([name, schema]): Keepable => [disruptionField(name), schema]);
    return [
      ...COMPATIBILITY,
      ...node.map(([name, schema]): Keepable => [nodeField(object, name), schema]),
      ...(isPool ? [...pool, [["spec", "replicas"], replicas] satisfies Keepable] : []),
    ];
  },
  move: moveToV1,
  fill: fillV1,
};

const V1BETA1: Version = {
  apiVersion: "karpenter.sh/v1beta1",
  keptIn: annotation("joinery.dev/v1beta1-fields"),
  keepable: (object) => [...COMPATIBILITY, [nodeField(object, "resources"), noResources]],
  move: moveToV1beta1,
};

/** Takes a NodePool or a NodeClaim of either version, and throws on anything else. */
export const toV1 = (object: object): Json => convert(object, V1BETA1, V1);
export const toV1beta1 = (object: object): Json => convert(object, V1, V1BETA1);

function convert(input: object, from: Version, to: Version): Json {
  const source = copy(input);
  const isKnownKind = source.kind === "NodePool" || source.kind === "NodeClaim";
  if (isKnownKind && source.apiVersion === to.apiVersion) return source;
  if (!isKnownKind || source.apiVersion !== from.apiVersion) {
    throw new Error(`only a NodePool or a NodeClaim of ${V1.apiVersion} or ${V1BETA1.apiVersion} can be converted`);
  }

  const kept = parseJson(take(source, to.keptIn));
  const result = moved(source, to);
  if (isJson(kept)) putBack(result, kept, to);
  to.fill?.(result);

  set(result, from.keptIn, whatWouldChange(source, moved(result, from), from));
  if (stableJson(get(result, ["metadata", "annotations"])) === "{}") take(result, ["metadata", "annotations"]);
  return result;
}

const copy = (object: object) => JSON.parse(JSON.stringify(object)) as Json;

function moved(object: Json, to: Version): Json {
  const result = { ...copy(object), apiVersion: to.apiVersion };
  to.move(result);
  return result;
}

/** By field: the `value` that it had, and what that `replaces` on the way back. */
function whatWouldChange(source: Json, returned: Json, version: Version): string | undefined {
  const filled = copy(returned);
  version.fill?.(filled);
  const changes = version
    .keepable(source)
    .filter(([path]) => stableJson(get(source, path)) !== stableJson(get(filled, path)))
    .map(([path]) => [path.join("."), { value: get(source, path), replaces: get(returned, path) }] as const);
  return changes.length > 0 ? stableJson(Object.fromEntries(changes)) : undefined;
}

function putBack(object: Json, kept: Json, version: Version): void {
  for (const [path, schema] of version.keepable(object)) {
    const change = kept[path.join(".")];
    if (!isJson(change) || stableJson(change.replaces) !== stableJson(get(object, path))) continue;
    if (schema.safeParse(change.value).success) set(object, path, change.value);
  }
}
