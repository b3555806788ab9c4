import type { Resources } from "../../api/core/quantity.ts";

export const DAY_S = 86_400;
export const GPU = "nvidia.com/gpu";

/** From this second on, a Deployment has `replicas` pods. With `runS`, a job starts that many. */
export interface DemandRow {
  atS: number;
  /** `NAMESPACE/NAME@REVISION`, of which only the name is needed. */
  workload: string;
  cpuMilli: number;
  memoryMiB: number;
  gpus: number;
  replicas: number;
  runS?: number;
  /** Its pods select this pool, and tolerate its taints. */
  pool?: string;
}

/** What `status/demand` answers. Fields may be added, but never renamed or removed. */
export interface RecordedDemand {
  cluster: string;
  startMs: number;
  /** Less than a day, until the app has watched for that long. */
  lengthS: number;
  rows: DemandRow[];
}

export const requestsInRow = ({ cpu = 0, memory = 0, [GPU]: gpus = 0 }: Resources) => ({
  cpuMilli: cpu,
  memoryMiB: Math.ceil(memory / 2 ** 20),
  gpus,
});
