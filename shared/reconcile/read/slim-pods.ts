// Pods cut down to what decisions read, with what replicas have in common held once.
import * as z from "zod";
import type { Container, ContainerStatus, Pod } from "../../api/core/kubernetes.ts";
import { ANNOTATION, CONSUMES_REQUEST } from "../../api/names.ts";
import { claimToleratedBy } from "../../model/workloads/pod-patches.ts";
import { isDaemonPod, readySince } from "../../model/workloads/pods.ts";
import { perObject } from "../../util/memo.ts";

/** Raise it when a slim pod gains a field, so that a stored index which lacks the field is listed afresh. */
export const SLIM_REVISION = 5;

const SHARED_ANNOTATIONS = [
  ANNOTATION.doNotDisrupt,
  ANNOTATION.safeToEvict,
  ANNOTATION.disruptionCost,
  ...CONSUMES_REQUEST,
];
const COSTS = [ANNOTATION.podDeletionCost, ANNOTATION.ourDeletionCost];

const pick = <T extends object, K extends keyof T>(object: T, keys: readonly K[]) =>
  Object.fromEntries(keys.flatMap((key) => (object[key] === undefined ? [] : [[key, object[key]]]))) as Pick<T, K>;

const SPEC_FIELDS = [
  "resources",
  "overhead",
  "nodeSelector",
  "topologySpreadConstraints",
  "hostNetwork",
  "priority",
  "priorityClassName",
  "preemptionPolicy",
  "restartPolicy",
  "schedulerName",
  "schedulingGates",
  "resourceClaims",
  "terminationGracePeriodSeconds",
] as const;

const slimContainer = (container: Container) => pick(container, ["name", "resources", "ports", "restartPolicy"]);
const slimStatus = (status: ContainerStatus) => pick(status, ["name", "resources", "allocatedResources"]);

/** What pinned a DaemonSet's pod to its node is of no more use once it is there, and would give each its own shape. */
const affinityOf = (pod: Pod) =>
  pod.spec.nodeName && isDaemonPod(pod) ? { ...pod.spec.affinity, nodeAffinity: undefined } : pod.spec.affinity;

/** All of a pod that its replicas may share. */
function shapeOf(pod: Pod) {
  const { metadata, spec, status = {} } = pod;
  const tolerations = spec.tolerations?.filter((each) => !claimToleratedBy(each));
  return {
    metadata: {
      ...pick(metadata, ["namespace", "labels", "ownerReferences"]),
      annotations: pick(metadata.annotations ?? {}, SHARED_ANNOTATIONS),
    },
    spec: {
      ...pick(spec, SPEC_FIELDS),
      affinity: affinityOf(pod),
      tolerations: tolerations?.length ? tolerations : undefined,
      containers: spec.containers.map(slimContainer),
      initContainers: spec.initContainers?.map(slimContainer),
      volumes: spec.volumes?.filter(
        (volume) => volume.persistentVolumeClaim ?? volume.ephemeral ?? volume.csi ?? volume.azureDisk,
      ),
    },
    status: {
      ...pick(status, ["phase", "nominatedNodeName"]),
      conditions: status.conditions
        ?.filter(({ type }) => ["PodScheduled", "Ready", "PodResizePending"].includes(type))
        .map((condition) => pick(condition, ["type", "status", "reason"])),
      containerStatuses: status.containerStatuses?.map(slimStatus),
      initContainerStatuses: status.initContainerStatuses?.map(slimStatus),
    },
  };
}

type Shape = ReturnType<typeof shapeOf>;

const text = z.string();
/** What Joinery's own patches make differ between replicas. */
const patchedSchema = z.object({ cost: text.optional(), ourCost: text.optional(), claims: z.array(text).optional() });
/** Shape number, name, UID, Node, and when it was created, started, is to end and became Ready. Empty where there is none. */
const rowSchema = z.tuple([z.int(), text, text, text, text, text, text, text.optional(), patchedSchema.optional()]);
type Row = z.infer<typeof rowSchema>;

const shapeSchema = z.looseObject({
  metadata: z.looseObject({}),
  spec: z.looseObject({ containers: z.array(z.looseObject({})) }),
});

export const packedPodsSchema = z
  .object({ shapes: z.array(shapeSchema as unknown as z.ZodType<Shape>), rows: z.array(rowSchema) })
  .refine(({ shapes, rows }) => rows.every(([shape]) => shape in shapes), "a pod has no shape");
type Packed = z.infer<typeof packedPodsSchema>;

const shapes = new WeakMap<Pod, Shape>();

function patchedOf({ metadata: { annotations }, spec, toleratedClaims }: Pod): [] | [z.infer<typeof patchedSchema>] {
  const [cost, ourCost] = [annotations?.[ANNOTATION.podDeletionCost], annotations?.[ANNOTATION.ourDeletionCost]];
  // A toleration is of no more use once its pod is bound.
  const found = spec.nodeName ? [] : spec.tolerations?.flatMap((each) => claimToleratedBy(each) ?? []);
  const claims = found?.length ? found : toleratedClaims;
  return (cost ?? ourCost ?? claims) === undefined ? [] : [{ cost, ourCost, claims }];
}

const rowOf = (shape: number, pod: Pod): Row => [
  shape,
  pod.metadata.name,
  pod.metadata.uid ?? "",
  pod.spec.nodeName ?? "",
  pod.metadata.creationTimestamp ?? "",
  pod.status?.startTime ?? "",
  pod.metadata.deletionTimestamp ?? "",
  readySince(pod) ?? "",
  ...patchedOf(pod),
];

function assemble(shape: Shape, [, name, uid, nodeName, created, started, ending, ready, patched]: Row): Pod {
  const conditions = shape.status?.conditions?.map((condition) =>
    ready && condition.type === "Ready" ? { ...condition, lastTransitionTime: ready } : condition,
  );
  const pod: Pod = {
    apiVersion: "v1",
    kind: "Pod",
    metadata: {
      ...shape.metadata,
      name,
      uid,
      creationTimestamp: created || undefined,
      deletionTimestamp: ending || undefined,
    },
    spec: nodeName ? { ...shape.spec, nodeName } : shape.spec,
    status: { ...shape.status, conditions, startTime: started || undefined },
  };
  if (patched) {
    const { cost, ourCost, claims } = patched;
    const costs = { [ANNOTATION.podDeletionCost]: cost, [ANNOTATION.ourDeletionCost]: ourCost };
    pod.metadata.annotations = { ...shape.metadata.annotations, ...pick(costs, COSTS) } as Record<string, string>;
    pod.toleratedClaims = claims;
  }
  shapes.set(pod, shape);
  return pod;
}

const textOf = perObject((shape: Shape) => JSON.stringify(shape));

/** Gives a function that slims pods, sharing among all that it is given. */
export function podSlimmer(): (pod: Pod) => Pod {
  const known = new Map<string, Shape>();
  return (pod) => {
    const json = JSON.stringify(shapeOf(pod));
    const shape = known.get(json) ?? (JSON.parse(json) as Shape);
    known.set(json, shape);
    return assemble(shape, rowOf(0, pod));
  };
}

export function packPods(pods: Pod[]): Packed {
  const numbers = new Map<Shape, number>();
  const byJson = new Map<string, number>();
  const distinct: Shape[] = [];
  const rows = pods.map((pod) => {
    const shape = shapes.get(pod) ?? shapeOf(pod);
    if (!numbers.has(shape)) {
      const json = textOf(shape);
      if (!byJson.has(json)) byJson.set(json, distinct.push(shape) - 1);
      numbers.set(shape, byJson.get(json) ?? 0);
    }
    return rowOf(numbers.get(shape) ?? 0, pod);
  });
  return { shapes: distinct, rows };
}

export const unpackPods = (packed: Packed): Pod[] =>
  packed.rows.map((row) => assemble(packed.shapes[row[0]] as Shape, row));
