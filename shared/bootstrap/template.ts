// `bootstrap.kind: template`: the user's own script, given the variables that it uses.
import type { KubeletSettings } from "../api/resources/kubelet.ts";
import { describeTaint } from "../scheduling/matching/taints.ts";
import { shellQuoted } from "../util/text.ts";
import { caCertHashes, joinAddress, KUBELET_FLAGS, labelList, registrationTaints, type Join } from "./join.ts";

const VARIABLES: Record<string, (join: Join) => string> = {
  JOINERY_CLUSTER_NAME: ({ cluster }) => cluster.name,
  JOINERY_JOIN_ADDRESS: ({ cluster }) => joinAddress(cluster),
  JOINERY_CA_CERT: ({ cluster }) => `${cluster.ca.trim()}\n`,
  JOINERY_CA_CERT_HASH: ({ cluster }) => caCertHashes(cluster.ca).join(),
  JOINERY_TOKEN: ({ token }) => token ?? "",
  JOINERY_NODE_NAME: ({ nodeName }) => nodeName,
  JOINERY_PROVIDER_ID: ({ providerID }) => providerID,
  JOINERY_NODE_LABELS: labelList,
  JOINERY_NODE_TAINTS: (join) => registrationTaints(join).map(describeTaint).join(),
  JOINERY_KUBELET_FLAGS: ({ kubelet }) => kubeletFlags(kubelet).join(" "),
  JOINERY_KUBELET_CONFIG: ({ kubelet }) =>
    JSON.stringify({ apiVersion: "kubelet.config.k8s.io/v1beta1", kind: "KubeletConfiguration", ...kubelet }),
};

const SHEBANG = /^#! ?(\/usr\/bin\/env +|(\/usr)?\/bin\/)(ba|da)?sh( [^\r\n]*)?\n/;

/** The variables that a script expands. */
export const variablesIn = (script: string): string[] => [...new Set(script.match(/(?<=\$\{?)JOINERY_\w+/g))];

// Values are assigned above the script and never pasted into it, so no place in it can turn one into code.
export function templateCustomData(script: string, join: Join): string {
  const used = variablesIn(script);
  const assignments = Object.entries(VARIABLES)
    .filter(([name]) => used.includes(name))
    .map(([name, valueOf]) => `${name}=${shellQuoted(valueOf(join))}\n`);
  return script.replace(SHEBANG, (line) => line + assignments.join(""));
}

export function templateProblems(script: string): string[] {
  if (!SHEBANG.test(script)) {
    return ["spec.userData: a template must start with #!/bin/sh or #!/bin/bash, and have Unix line endings"];
  }
  return variablesIn(script)
    .filter((name) => !(name in VARIABLES))
    .map((name) => `spec.userData: $${name} is not one of ${Object.keys(VARIABLES).join(", ")}`);
}

function kubeletFlags(kubelet: KubeletSettings): string[] {
  return Object.entries(KUBELET_FLAGS).flatMap(([field, flag]) => {
    const value = kubelet[field as keyof KubeletSettings];
    if (value === undefined) return [];
    if (typeof value !== "object" || Array.isArray(value)) return [`--${flag}=${String(value)}`];
    const sign = field === "evictionHard" || field === "evictionSoft" ? "<" : "=";
    const pairs = Object.entries(value).map((pair) => pair.join(sign));
    return [`--${flag}=${pairs.join()}`];
  });
}
