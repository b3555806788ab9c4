// A cluster has only 100 agent pools, and each of Joinery's holds one node. So nodes grow as the pools run out.
import type { Pod } from "../../api/core/kubernetes.ts";
import { hostPortsOf } from "../pods/host-ports.ts";
import { podRulesOf } from "../pods/pod-rules.ts";

/** No node is made to hold more than this share of the pods, since that is what may stand idle on it. */
const LARGEST_SHARE = 0.25;
const LARGEST_VCPUS = 64;
const MEMORY_PER_VCPU = 4 * 2 ** 30;

/** More room on a node is of no use to pods that keep apart. */
export function sharingCpus(pod: Pod): number {
  const rules = podRulesOf(pod);
  if ("problem" in rules) return 0;
  const { cpu = 0, memory = 0 } = rules.requests;
  const keepsApart = pod.spec.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.length;
  return keepsApart || hostPortsOf(pod.spec).length > 0 ? 0 : Math.max(cpu / 1000, memory / MEMORY_PER_VCPU);
}

/** The size of node at which the pools that are left would hold these CPUs twice over. A power of 2. */
export function vcpusToPrefer(cpus: number, poolsLeft: number): number {
  const wanted = cpus * Math.min(LARGEST_SHARE, 2 / Math.max(poolsLeft, 1));
  return Math.min(LARGEST_VCPUS, 2 ** Math.floor(Math.log2(Math.max(wanted, 1))));
}
