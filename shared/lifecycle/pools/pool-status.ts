import type { ConditionChange } from "../../api/core/conditions.ts";
import { POOL_HASH_VERSION, poolHash } from "../../api/resources/hash.ts";
import type { KubeletSettings } from "../../api/resources/kubelet.ts";
import { AKS_DOMAIN, ANNOTATION } from "../../api/names.ts";
import type { NodeClass } from "../../api/resources/node-class.ts";
import type { NodePool } from "../../api/resources/node-pool.ts";
import { formatResources, type Resources } from "../../api/core/quantity.ts";
import type { NodeOptions } from "../../catalog/node-options.ts";
import { annotate, setStatus, type Effect } from "../../model/effects.ts";
import { classKey, type Facts } from "../../model/facts.ts";
import { launchTemplateOf } from "../../model/kinds/kinds.ts";
import { isDeleting } from "../../model/objects.ts";
import { requirementsFrom } from "../../scheduling/matching/requirements.ts";
import type { PlanPool } from "../../scheduling/types.ts";
import { HOUR } from "../../util/time.ts";
import { restrictionsOn, restrictionWords } from "../breaker/backoffs.ts";
import { howToRetry } from "../breaker/generations.ts";
import { recentOutcomes } from "../breaker/outcomes.ts";
import { aksOf } from "../versions/aks-releases.ts";
import { classUnready, type Unready } from "./class-status.ts";
import { instanceTypesOf } from "./offerings.ts";
import { optionsOfPool, overlayPoolOf, poolSettings } from "./pool-settings.ts";

export interface ReadyPool extends PlanPool {
  nodeClass: NodeClass;
  kubelet: KubeletSettings;
}

/** AKS writes its node resource group there, cut short and with other characters in place of some. */
function otherClusterProblems(facts: Facts, { spec: { template } }: NodePool): string[] {
  const group = template.spec.nodeClassRef.kind === "AKSNodeClass" && aksOf(facts)?.nodeResourceGroup;
  if (!group) return [];
  const key = `${AKS_DOMAIN}/cluster`;
  const plain = (name: string) =>
    name
      .slice(0, 62)
      .toLowerCase()
      .replace(/[^a-z0-9]/g, "");
  const namesAnother = [...template.spec.requirements, ...requirementsFrom(template.metadata?.labels)]
    .filter((each) => each.key === key && each.operator === "In")
    .some(
      ({ values = [] }) => !values.some((value) => plain(value).replace(/z$/, "") === plain(group).replace(/z$/, "")),
    );
  return namesAnother
    ? [`spec.template: on this cluster's nodes, ${key} is ${group}; ask for that, or leave it out`]
    : [];
}

function inspect(facts: Facts, pool: NodePool) {
  const ref = pool.spec.template.spec.nodeClassRef;
  const nodeClass = facts.classes.get(classKey(ref));
  const { kubelet, problems } = poolSettings(pool, nodeClass);
  const ofKind = nodeClass && kubelet ? launchTemplateOf(nodeClass, facts.cluster).kubeletProblems(kubelet) : [];
  const unready = classUnready(facts, nodeClass, `${ref.kind} ${ref.name}`);
  return {
    nodeClass,
    kubelet,
    problems: [...new Set([...problems, ...ofKind, ...otherClusterProblems(facts, pool)])],
    unready,
  };
}

/** A pool with all that is needed to plan for it, or why it cannot be used. */
export function resolvePool(facts: Facts, pool: NodePool): ReadyPool | { problem: string } {
  if (isDeleting(pool)) return { problem: "is being deleted" };
  const { nodeClass, kubelet, problems, unready } = inspect(facts, pool);
  if (problems.length > 0 || unready || !nodeClass || !kubelet) {
    return { problem: `is not ready: ${problems[0] ?? unready?.message}` };
  }
  const sizesWith = (options: NodeOptions) => instanceTypesOf(facts, nodeClass, kubelet, overlayPoolOf(pool), options);
  return {
    pool,
    nodeClass,
    kubelet,
    instanceTypes: sizesWith(optionsOfPool(pool)),
    ...(nodeClass.kind === "AKSNodeClass" && { sizesWith }),
  };
}

const NOTHING: Resources = { cpu: 0, memory: 0, pods: 0, "ephemeral-storage": 0, nodes: 0 };

export function decidePool(facts: Facts, pool: NodePool, used: Resources = NOTHING): Effect[] {
  if (isDeleting(pool)) return [];
  const { nodeClass, problems, unready } = inspect(facts, pool);
  const conditions = [validation(problems), classReadiness(unready), registrationHealth(facts, pool)];
  return [
    ...annotate(pool, { [ANNOTATION.poolHash]: poolHash(pool), [ANNOTATION.poolHashVersion]: POOL_HASH_VERSION }),
    ...setStatus(pool, conditions, facts.nowMs, {
      resources: formatResources({ ...NOTHING, ...used }),
      nodes: used.nodes ?? 0,
      nodeClassObservedGeneration: nodeClass?.metadata.generation,
    }),
  ];
}

function validation(problems: string[]): ConditionChange {
  const type = "ValidationSucceeded";
  if (problems.length === 0) return { type, status: "True" };
  return { type, status: "False", reason: "NodePoolValidationFailed", message: problems.join("; ") };
}

function classReadiness(unready: Unready | undefined): ConditionChange {
  return { type: "NodeClassReady", ...unready, status: unready ? "False" : "True" };
}

function registrationHealth(facts: Facts, pool: NodePool): ConditionChange {
  const type = "NodeRegistrationHealthy";
  const recent = recentOutcomes(facts, pool);
  const failures = recent.filter(({ failure }) => failure);
  // A size or a zone that nothing has needed for hours says little of the pool's health.
  const restrictions = restrictionsOn(facts, pool).filter(
    ({ scope, untilMs }) => !scope || facts.nowMs < untilMs + 6 * HOUR,
  );
  if (restrictions[0]) {
    const message = `${restrictions.slice(0, 3).map(restrictionWords).join(" ")} ${howToRetry(pool)}`;
    return { type, status: "False", reason: restrictions[0].reason, message };
  }
  if (failures.length >= 2) {
    const message = `${failures.length} of the last ${recent.length} launches gave no working node`;
    return { type, status: "False", reason: failures.at(-1)?.failure, message };
  }
  if (failures.length < recent.length) return { type, status: "True" };
  return {
    type,
    status: "Unknown",
    reason: "AwaitingReconciliation",
    message:
      failures.length > 0 ? "Its last launch gave no working node" : "No node has registered since the last edit",
  };
}
