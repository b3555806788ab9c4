import type { Kinds } from "../../shared/api/kinds.ts";
import type { ObjectMeta, PersistentVolumeClaim, PodTemplate } from "../../shared/api/core/kubernetes.ts";

export type ClaimTemplate = Pick<PersistentVolumeClaim, "metadata" | "spec">;

export interface Workload {
  apiVersion: string;
  kind: "Deployment" | "ReplicaSet" | "StatefulSet" | "Job";
  metadata: ObjectMeta;
  /** The object of another kind that this stands for. */
  madeBy?: string;
  spec: {
    replicas?: number;
    parallelism?: number;
    completions?: number;
    suspend?: boolean;
    strategy?: Kinds["Deployment"]["spec"]["strategy"];
    template: PodTemplate;
    volumeClaimTemplates?: ClaimTemplate[];
  };
  status?: { succeeded?: number; conditions?: { type: string; status: string }[] };
}
