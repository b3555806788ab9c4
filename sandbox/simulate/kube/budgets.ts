import { refOf, type ObjectRef } from "../../../shared/api/kinds.ts";
import type { Pod, PodDisruptionBudget } from "../../../shared/api/core/kubernetes.ts";
import type { Clock } from "../clock.ts";
import { isReady } from "./conditions.ts";
import { selects } from "./filters.ts";
import { BySelector, PodsByLabel } from "./label-index.ts";
import { hasFinished, type ApiServer } from "./server.ts";
import type { Deployments } from "./workloads.ts";

const guards = (budget: PodDisruptionBudget, pod: Pod) =>
  budget.metadata.namespace === pod.metadata.namespace && selects(budget.spec.selector, pod.metadata.labels);

const amountOf = (value: number | string, total: number) =>
  typeof value === "number" ? value : Math.ceil((parseInt(value) * total) / 100);

/** Pod disruption budgets: their status, and the Eviction API that obeys them. */
export class Budgets {
  private readonly api: ApiServer;
  private readonly deployments: Deployments;
  private readonly pods = new PodsByLabel();
  private readonly budgets = new BySelector<PodDisruptionBudget>();

  constructor(api: ApiServer, clock: Clock, deployments: Deployments) {
    this.api = api;
    this.deployments = deployments;
    const stale = new Set<string>();
    const wake = clock.coalesce(100, () => {
      for (const budget of api.list("PodDisruptionBudget")) if (stale.has(budget.metadata.uid!)) this.refresh(budget);
      stale.clear();
    });
    const look = (budget: PodDisruptionBudget) => {
      stale.add(budget.metadata.uid!);
      wake();
    };
    api.watch("Pod", (after, before) => {
      this.pods.replace(before, after);
      for (const pod of [after, before]) if (pod) this.guarding(pod).forEach(look);
    });
    api.watch("PodDisruptionBudget", (budget, before) => {
      if (before) this.budgets.delete(before.metadata.uid!, before.spec.selector);
      if (budget) this.budgets.set(budget.metadata.uid!, budget.spec.selector, budget);
      // Its status too, since a restore can bring back an old one.
      if (budget) look(budget);
    });
  }

  evict(ref: ObjectRef): "evicted" | "gone" | "blocked" {
    const pod = this.api.get("Pod", ref.name, ref.namespace);
    if (!pod || (ref.uid && ref.uid !== pod.metadata.uid)) return "gone";
    const serving = !hasFinished(pod) && pod.status?.phase !== "Pending" && !pod.metadata.deletionTimestamp;
    const budgets = serving ? this.guarding(pod) : [];
    if (budgets.length > 1 || !budgets.every((budget) => this.spares(budget, pod))) return "blocked";
    this.api.delete(refOf(pod));
    for (const budget of budgets) this.refresh(budget);
    return "evicted";
  }

  private guarding(pod: Pod): PodDisruptionBudget[] {
    return this.budgets.candidates(pod.metadata.labels).filter((budget) => guards(budget, pod));
  }

  private spares(budget: PodDisruptionBudget, pod: Pod): boolean {
    const { disruptionsAllowed, currentHealthy, desiredHealthy } = this.statusOf(budget);
    if (disruptionsAllowed > 0) return true;
    const met = desiredHealthy > 0 && currentHealthy >= desiredHealthy;
    return !isReady(pod) && (met || budget.spec.unhealthyPodEvictionPolicy === "AlwaysAllow");
  }

  private refresh(budget: PodDisruptionBudget): void {
    this.api.amend(budget, { status: this.statusOf(budget) });
  }

  private statusOf(budget: PodDisruptionBudget) {
    const { minAvailable = 0, maxUnavailable } = budget.spec;
    const pods = this.pods.candidates(budget.spec.selector).filter((pod) => guards(budget, pod));
    const owners = [...new Set(pods.map((pod) => this.deployments.ownerOf(pod)))];
    const relative = maxUnavailable !== undefined || typeof minAvailable === "string";
    const expectedPods = relative ? owners.reduce((sum, owner) => sum + (owner?.spec.replicas ?? 0), 0) : pods.length;
    const desiredHealthy =
      maxUnavailable === undefined
        ? amountOf(minAvailable, expectedPods)
        : Math.max(0, expectedPods - amountOf(maxUnavailable, expectedPods));
    const currentHealthy = pods.filter((pod) => isReady(pod) && !pod.metadata.deletionTimestamp).length;
    const disruptionsAllowed = expectedPods > 0 ? Math.max(0, currentHealthy - desiredHealthy) : 0;
    const observedGeneration = budget.metadata.generation;
    return { expectedPods, desiredHealthy, currentHealthy, disruptionsAllowed, observedGeneration };
  }
}
