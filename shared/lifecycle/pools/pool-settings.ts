// The part of resolving a pool that needs no cluster and no Azure. `joinery plan` shares it, so its imports stay light.
import { kubeletSettingsFor, type KubeletSettings } from "../../api/resources/kubelet.ts";
import type { NodeClass } from "../../api/resources/node-class.ts";
import type { NodePool } from "../../api/resources/node-pool.ts";
import { poolProblems } from "../../api/resources/validation.ts";
import { optionsAskedBy } from "../../catalog/node-options.ts";
import type { OverlayPool } from "../../catalog/overlays.ts";
import { perObject } from "../../util/memo.ts";

const problemsOf = perObject(poolProblems);

export function poolSettings(pool: NodePool, nodeClass?: NodeClass): { kubelet?: KubeletSettings; problems: string[] } {
  const problems = problemsOf(pool);
  const parsed = nodeClass && kubeletSettingsFor(pool.metadata.annotations, nodeClass);
  if (parsed && "problem" in parsed) return { problems: [...new Set([...problems, parsed.problem])] };
  return { kubelet: parsed?.settings, problems };
}

export const overlayPoolOf = ({ metadata, spec }: NodePool) =>
  ({ name: metadata.name, labels: spec.template.metadata?.labels }) satisfies OverlayPool;

export const optionsOfPool = ({ spec: { template } }: NodePool) =>
  optionsAskedBy(template.metadata?.labels, template.spec.requirements);
