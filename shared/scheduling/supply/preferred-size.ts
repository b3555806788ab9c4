// A cluster has only 100 agent pools, and each of Joinery's holds one node. So nodes grow as the pools run out.
import type { Pod } from "../../api/core/kubernetes.ts";
import { hostPortsOf } from "../pods/host-ports.ts";
import { podRulesOf } from "../pods/pod-rules.ts";
import { requiredAntiAffinity } from "../pods/pod-terms.ts";

/** No node is made to hold more than this share of the pods, since that is what may stand idle on it. */
const LARGEST_SHARE = 0.25;
const LARGEST_VCPUS = 64;
const MEMORY_PER_VCPU = 4 * 2 ** 30;

/** The vCPUs that the pod needs, or 0 if it keeps apart from others, since a larger node is then of no use. */
export function sharingCpus(pod: Pod): number {
  const rules = podRulesOf(pod);
  if ("problem" in rules) return 0;
  const { cpu = 0, memory = 0 } = rules.requests;
  const keepsApart = requiredAntiAffinity(pod.spec).length > 0;
  return keepsApart || hostPortsOf(pod.spec).length > 0 ? 0 : Math.max(cpu / 1000, memory / MEMORY_PER_VCPU);
}

/** The size of node at which the pools that are left would hold these CPUs twice over. A power of 2. */
export function vcpusToPrefer(cpus: number, poolsLeft: number): number {
  const wanted = cpus * Math.min(LARGEST_SHARE, 2 / Math.max(poolsLeft, 1));
  return Math.min(LARGEST_VCPUS, 2 ** Math.floor(Math.log2(Math.max(wanted, 1))));
}
