import { refOf } from "../../../shared/api/kinds.ts";
import type {
  DaemonSet,
  Deployment,
  Node,
  OwnerReference,
  Pod,
  PodSpec,
  PodTemplate,
} from "../../../shared/api/core/kubernetes.ts";
import { LABEL } from "../../../shared/api/names.ts";
import type { Clock } from "../clock.ts";
import { pinnedNodeOf, toleratesNode, wantsNode } from "./fit.ts";
import { frozen } from "./json.ts";
import { inOrderOfScaleDown } from "./scale-down.ts";
import { hasFinished, type ApiServer } from "./server.ts";

export const CONTROLLER_DELAY_MS = 100;

export const podFrom = ({ metadata }: PodTemplate, spec: PodSpec, owner: OwnerReference, namespace?: string): Pod => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { ...metadata, name: "", generateName: `${owner.name}-`, namespace, ownerReferences: [owner] },
  spec,
});

export const ownerUidOf = ({ metadata }: Pick<Deployment, "metadata">) =>
  `replicaset-${metadata.namespace}-${metadata.name}`;

const hashOf = ({ metadata }: PodTemplate) => metadata?.labels?.[LABEL.templateHash];

/**
 * Keeps each Deployment at its number of pods. A changed template applies only to pods made afterwards.
 * One whose template has no hash stands for a bare ReplicaSet, and only its pods are in the API server.
 */
export class Deployments {
  private readonly api: ApiServer;
  private readonly clock: Clock;
  private readonly byOwnerUid = new Map<string, { deployment: Deployment; pods: Map<string, Pod>; wake(): void }>();

  constructor(api: ApiServer, clock: Clock) {
    this.api = api;
    this.clock = clock;
    api.watch("Pod", (after, before) => {
      const { metadata } = (after ?? before)!;
      const entry = this.byOwnerUid.get(metadata.ownerReferences?.[0]?.uid ?? "");
      if (!entry) return;
      const isSelected = after && hashOf(after) === hashOf(entry.deployment.spec.template);
      if (isSelected && !metadata.deletionTimestamp && !hasFinished(after)) entry.pods.set(metadata.uid!, after);
      else entry.pods.delete(metadata.uid!);
      if (entry.pods.size !== entry.deployment.spec.replicas) entry.wake();
    });
  }

  all(): Deployment[] {
    return [...this.byOwnerUid.values()].map(({ deployment }) => deployment);
  }

  named(name: string, namespace = "default"): Deployment | undefined {
    return this.byOwnerUid.get(ownerUidOf({ metadata: { name, namespace } }))?.deployment;
  }

  ownerOf(pod: Pod): Deployment | undefined {
    return this.byOwnerUid.get(pod.metadata.ownerReferences?.find(({ controller }) => controller)?.uid ?? "")
      ?.deployment;
  }

  apply(input: Deployment): void {
    const [deployment, uid] = [frozen(input), ownerUidOf(input)];
    const wake = this.clock.coalesce(CONTROLLER_DELAY_MS, () => this.sync(uid));
    const entry = { pods: new Map<string, Pod>(), wake, ...this.byOwnerUid.get(uid), deployment };
    this.byOwnerUid.set(uid, entry);
    entry.wake();
    if (!hashOf(deployment.spec.template)) return;
    const stored = this.api.get("Deployment", deployment.metadata.name, deployment.metadata.namespace);
    if (stored) this.api.amend(stored, { metadata: deployment.metadata, spec: deployment.spec });
    else this.api.create(deployment);
  }

  private sync(uid: string): void {
    const { deployment, pods } = this.byOwnerUid.get(uid)!;
    const { metadata, spec } = deployment;
    const name = [metadata.name, hashOf(spec.template) ?? []].flat().join("-");
    const owner = frozen({ apiVersion: "apps/v1", kind: "ReplicaSet", name, uid, controller: true });
    for (let missing = spec.replicas - pods.size; missing > 0; missing--) {
      this.api.create(podFrom(spec.template, spec.template.spec, owner, metadata.namespace));
    }
    if (pods.size <= spec.replicas) return;
    const surplus = inOrderOfScaleDown([...pods.values()], this.clock.nowMs).slice(0, pods.size - spec.replicas);
    for (const pod of surplus) this.api.delete(refOf(pod));
  }
}

const DAEMON_TOLERATIONS = [
  { key: "node.kubernetes.io/not-ready", operator: "Exists", effect: "NoExecute" },
  { key: "node.kubernetes.io/unreachable", operator: "Exists", effect: "NoExecute" },
  { key: "node.kubernetes.io/unschedulable", operator: "Exists", effect: "NoSchedule" },
] as const;

/** Gives each Node one pod of every DaemonSet that may run there, pinned by affinity and left to the scheduler. */
export function runDaemonSets(api: ApiServer, clock: Clock): void {
  const podByPlace = new Map<string, Pod>();
  const changedNodes = new Set<string>();

  const place = (set: DaemonSet, node: Node) => {
    const { name, namespace, uid } = set.metadata;
    const { template } = set.spec;
    const spec = { ...template.spec, tolerations: [...(template.spec.tolerations ?? []), ...DAEMON_TOLERATIONS] };
    if (podByPlace.has(`${uid} ${node.metadata.name}`) || !wantsNode(spec, node) || !toleratesNode(spec, node)) return;
    const matchFields = [{ key: "metadata.name", operator: "In" as const, values: [node.metadata.name] }];
    const nodeAffinity = { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchFields }] } };
    const owner = { apiVersion: "apps/v1", kind: "DaemonSet", name, uid: uid!, controller: true };
    api.create(podFrom(template, { ...spec, affinity: { ...spec.affinity, nodeAffinity } }, owner, namespace));
  };
  const wake = clock.coalesce(CONTROLLER_DELAY_MS, () => {
    const names = [...changedNodes];
    changedNodes.clear();
    for (const set of api.list("DaemonSet")) {
      for (const name of names) {
        const [node, pod] = [api.get("Node", name), podByPlace.get(`${set.metadata.uid} ${name}`)];
        if (node) place(set, node);
        else if (pod && !pod.spec.nodeName) api.delete(refOf(pod));
      }
    }
  });
  const look = (nodeName: string) => {
    changedNodes.add(nodeName);
    wake();
  };

  api.watch("Node", (after, before) => look((after ?? before)!.metadata.name));
  api.watch("DaemonSet", () => api.list("Node").forEach((node) => look(node.metadata.name)));
  api.watch("Pod", (after, before) => {
    const { metadata, spec } = (after ?? before)!;
    const owner = metadata.ownerReferences?.[0];
    if (owner?.kind !== "DaemonSet") return;
    const nodeName = spec.nodeName ?? pinnedNodeOf((after ?? before)!) ?? "";
    if (after) podByPlace.set(`${owner.uid} ${nodeName}`, after);
    else if (podByPlace.delete(`${owner.uid} ${nodeName}`)) look(nodeName);
  });
}
