// The pods of each workload: the demand's requests, on the template of the manifests' workload of that name, if any.
import type { PodSpec, PodTemplate, Toleration } from "../../shared/api/core/kubernetes.ts";
import { isLabelValue } from "../../shared/api/core/labels.ts";
import { ANNOTATION, LABEL } from "../../shared/api/names.ts";
import { formatResources } from "../../shared/api/core/quantity.ts";
import { optsOutOfSurge, rollsWithSurge } from "../../shared/model/workloads/deployments.ts";
import { GPU, type DemandRow } from "../../shared/report/demand/rows.ts";
import { idOf, namespaceOf } from "../../shared/scheduling/pods/pod-terms.ts";
import { specRequests } from "../../shared/scheduling/pods/requests.ts";
import type { PlanPool } from "../../shared/scheduling/types.ts";
import { someOf } from "../../shared/report/words.ts";
import { UsageError } from "../errors.ts";
import type { Objects } from "../manifests/manifests.ts";
import type { Workload } from "../manifests/workload.ts";
import { admissionBy } from "../plan/admission.ts";

const NAME = /^(?:([a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?)\/)?([^@]*)/;

/** Without its namespace and revision. */
export const workloadNameOf = (workload: string): string | undefined => NAME.exec(workload)?.[2];

/** Nothing in a replay would attach a volume, allocate a device, lift a gate or be another scheduler. */
export function playable(given: PodSpec): PodSpec {
  const { volumes, resourceClaims, schedulingGates, schedulerName, nodeName, ...spec } = given;
  return spec;
}

/** In a dump of a cluster, a Deployment stands for its ReplicaSets. */
export const workloadsIn = ({ Deployment, StatefulSet, ReplicaSet, Job, made }: Objects): Workload[] => [
  ...Deployment,
  ...StatefulSet,
  ...ReplicaSet.filter(({ metadata }) => !metadata.ownerReferences?.length),
  ...Job,
  ...made,
];

const hasVolumeClaims = ({ spec }: Workload) =>
  spec.volumeClaimTemplates?.length ||
  spec.template.spec.volumes?.some((volume) => volume.persistentVolumeClaim ?? volume.ephemeral);

/** Every workload is played as a Deployment with no volumes, so one that could not surge in its cluster opts out. */
const maySurge = (workload: Workload): boolean =>
  workload.kind === "Deployment" &&
  rollsWithSurge(workload.spec.strategy) &&
  !hasVolumeClaims(workload) &&
  !optsOutOfSurge(workload.spec.template.metadata?.annotations, workload.metadata.annotations);

export function templatesFor(
  demand: DemandRow[],
  objects: Objects,
  pools: PlanPool[],
  notes: string[],
): Map<string, PodTemplate> {
  const admit = admissionBy(objects);
  const written = workloadsIn(objects);
  const byName = Map.groupBy(written, ({ metadata }) => metadata.name);
  const lenders = new Set<Workload>();

  function baseOf(workload: string): PodTemplate {
    const [, namespace, name = ""] = NAME.exec(workload)!;
    const [lender, other] = (byName.get(name) ?? []).filter((each) => !namespace || namespaceOf(each) === namespace);
    if (lender && other && idOf(lender) !== idOf(other))
      throw new UsageError(
        `The demand's workload ${workload} could be ${idOf(lender)} or ${idOf(other)}; write it as NAMESPACE/NAME`,
      );
    if (!lender)
      return {
        metadata: { namespace, labels: isLabelValue(name) ? { app: name } : {} },
        spec: admit({ containers: [] }, ""),
      };
    lenders.add(lender);
    const { metadata, spec } = lender.spec.template;
    const annotations = { ...metadata?.annotations, ...(!maySurge(lender) && { [ANNOTATION.surge]: "false" }) };
    return {
      metadata: { ...metadata, annotations, namespace: namespaceOf(lender) },
      spec: playable(admit(spec, namespaceOf(lender))),
    };
  }

  const rows = new Map(demand.map((row) => [row.workload, row]));
  const templates = new Map([...rows].map(([workload, row]) => [workload, templateOf(row, baseOf(workload), pools)]));
  const say = (workloads: Workload[], what: string) =>
    workloads.length > 0 && notes.push(`${what}: ${someOf(workloads.map(idOf))}.`);
  say(
    written.filter((each) => !lenders.has(each)),
    "These workloads are left out, as the demand does not name them",
  );
  say([...lenders].filter(hasVolumeClaims), "These workloads are played without their volumes");
  return templates;
}

function templateOf(
  { cpuMilli, memoryMiB, gpus, runS, pool }: DemandRow,
  { metadata, spec: base }: PodTemplate,
  pools: PlanPool[],
): PodTemplate {
  const { containers, initContainers, resources, overhead, ...spec } = base;
  const amounts = Object.entries({
    ...specRequests(base),
    pods: 0,
    cpu: cpuMilli,
    memory: Math.ceil(memoryMiB * 2 ** 20),
    [GPU]: gpus,
  });
  const requests = formatResources(Object.fromEntries(amounts.filter(([, amount]) => amount > 0)));
  const ports = containers.flatMap((each) => each.ports?.filter(({ hostPort }) => hostPort) ?? []);
  const tolerated = [
    ...(gpus > 0 ? [GPU] : []),
    ...taintKeysOf(pools.find((each) => each.pool.metadata.name === pool)),
  ];
  const tolerations = [
    ...(spec.tolerations ?? []),
    ...tolerated.map((key): Toleration => ({ key, operator: "Exists" })),
  ];
  return {
    metadata: {
      ...metadata,
      annotations: { ...metadata?.annotations, ...(runS && { [ANNOTATION.doNotDisrupt]: "true" }) },
    },
    spec: {
      ...spec,
      containers: [{ name: "main", resources: { requests }, ...(ports.length > 0 && { ports }) }],
      restartPolicy: runS ? "Never" : "Always",
      ...(tolerations.length > 0 && { tolerations }),
      ...(pool && { nodeSelector: { ...spec.nodeSelector, [LABEL.nodePool]: pool } }),
    },
  };
}

/** Its own, and those that the platform adds to some of its nodes. */
function taintKeysOf(found: PlanPool | undefined): Set<string> {
  const added = found?.instanceTypes.flatMap(({ offerings }) => offerings.flatMap(({ taints }) => taints)) ?? [];
  return new Set([...(found?.pool.spec.template.spec.taints ?? []), ...added].map(({ key }) => key));
}
