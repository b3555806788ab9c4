import { refOf } from "../../../shared/api/kinds.ts";
import type { Pod, PodTemplate } from "../../../shared/api/core/kubernetes.ts";
import { SECOND, type Clock } from "../clock.ts";
import { frozen } from "./json.ts";
import { hasFinished, type ApiServer } from "./server.ts";
import { CONTROLLER_DELAY_MS, podFrom } from "./workloads.ts";

/** Like a Deployment, it lives beside the API server. */
export interface Job {
  kind: "Job";
  metadata: { name: string; namespace: string };
  spec: { completions: number; parallelism: number; backoffLimit: number; template: PodTemplate };
}

interface JobStatus {
  state: "Running" | "Complete" | "Failed";
  succeeded: number;
  failed: number;
}

interface Entry {
  job: Job;
  status: JobStatus;
  active: Map<string, Pod>;
  retryAtMs: number;
}

const FIRST_RETRY_MS = 10 * SECOND;
const LONGEST_RETRY_MS = 360 * SECOND;

/** Runs each Job to its completions. A pod that is deleted before it succeeds counts against `backoffLimit`. */
export class Jobs {
  private readonly api: ApiServer;
  private readonly clock: Clock;
  private readonly byUid = new Map<string, Entry>();

  constructor(api: ApiServer, clock: Clock) {
    this.api = api;
    this.clock = clock;
    api.watch("Pod", (after, before) => {
      const { metadata } = (after ?? before)!;
      const uid = metadata.ownerReferences?.[0]?.uid ?? "";
      const entry = this.byUid.get(uid);
      if (!entry) return;
      if (after && !metadata.deletionTimestamp && !hasFinished(after)) entry.active.set(metadata.uid!, after);
      else if (entry.active.delete(metadata.uid!)) this.count(entry, after?.status?.phase === "Succeeded");
      clock.after(Math.max(CONTROLLER_DELAY_MS, entry.retryAtMs - clock.nowMs), () => this.sync(uid));
    });
  }

  add(job: Job): void {
    const uid = `job-${job.metadata.namespace}-${job.metadata.name}`;
    const status: JobStatus = { state: "Running", succeeded: 0, failed: 0 };
    this.byUid.set(uid, { job: frozen(job), status, active: new Map(), retryAtMs: 0 });
    this.clock.after(CONTROLLER_DELAY_MS, () => this.sync(uid));
  }

  statusOf(name: string, namespace = "default"): JobStatus {
    const entry = this.byUid.get(`job-${namespace}-${name}`);
    if (!entry) throw new Error(`There is no Job ${namespace}/${name}.`);
    return { ...entry.status };
  }

  /** Ends every Job that is still running. */
  cancelAll(): void {
    for (const [uid, { status }] of this.byUid) {
      if (status.state === "Running") status.state = "Failed";
      this.sync(uid);
    }
  }

  private count(entry: Entry, hasSucceeded: boolean): void {
    const { status, job } = entry;
    if (status.state !== "Running") return;
    if (hasSucceeded) {
      if (++status.succeeded >= job.spec.completions) status.state = "Complete";
    } else if (++status.failed > job.spec.backoffLimit) status.state = "Failed";
    else entry.retryAtMs = this.clock.nowMs + Math.min(LONGEST_RETRY_MS, FIRST_RETRY_MS * 2 ** (status.failed - 1));
  }

  private sync(uid: string): void {
    const { job, status, active, retryAtMs } = this.byUid.get(uid)!;
    if (status.state !== "Running") return [...active.values()].forEach((pod) => this.api.delete(refOf(pod)));
    if (this.clock.nowMs < retryAtMs) return;
    const { metadata, spec } = job;
    const owner = frozen({ apiVersion: "batch/v1", kind: "Job", name: metadata.name, uid, controller: true });
    const wanted = Math.min(spec.parallelism, spec.completions - status.succeeded);
    for (let missing = wanted - active.size; missing > 0; missing--) {
      this.api.create(podFrom(spec.template, spec.template.spec, owner, metadata.namespace));
    }
  }
}
