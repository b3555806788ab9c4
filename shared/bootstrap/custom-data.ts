// The custom data that makes a VM join its cluster, by the kubeadm preset or the user's own script.
import type { Cluster } from "../api/cluster.ts";
import type { AzureNodeClass } from "../api/resources/node-class.ts";
import { BoundedMap, cached } from "../util/memo.ts";
import { caCertHashes, type Join } from "./join.ts";
import { kubeadmCustomData, kubeadmProblems } from "./kubeadm.ts";
import { templateCustomData, templateProblems, variablesIn } from "./template.ts";

/** Azure's limit, before base64. */
const MAX_BYTES = 65535;
/** Room for what differs from claim to claim: its names, labels, taints and kubelet settings. */
const CLAIM_BYTES = 4096;

export function needsToken(nodeClass: AzureNodeClass): boolean {
  const { bootstrap, userData = "" } = nodeClass.spec;
  return bootstrap?.kind === "template" ? variablesIn(userData).includes("JOINERY_TOKEN") : Boolean(bootstrap);
}

/**
 * Plain text, for a class with no `bootstrapProblems`.
 * Throws when a claim's own labels and taints take it over Azure's limit, which no retry can cure.
 */
export function customDataFor(nodeClass: AzureNodeClass, join: Join): string | undefined {
  const name = `AzureNodeClass ${nodeClass.metadata.name}`;
  if (needsToken(nodeClass) && !join.token) throw new Error(`${name} needs a bootstrap token, and none was made`);

  const text = render(nodeClass.spec, join);
  const [problem] = sizeProblems(Buffer.byteLength(text ?? ""));
  if (problem) throw new Error(`${name}: ${problem}`);
  return text;
}

const knownProblems = new BoundedMap<string[]>(64);

export function bootstrapProblems(nodeClass: AzureNodeClass, cluster: Cluster): string[] {
  const { name, ca, server, joinAddress } = cluster;
  return cached(knownProblems, JSON.stringify([nodeClass.spec, name, ca, server, joinAddress]), () =>
    problemsOf(nodeClass.spec, cluster),
  );
}

function problemsOf(spec: AzureNodeClass["spec"], cluster: Cluster): string[] {
  const { bootstrap, userData = "" } = spec;
  if (!bootstrap) return sizeProblems(Buffer.byteLength(userData));

  const problems = bootstrap.kind === "kubeadm" ? kubeadmProblems(spec) : templateProblems(userData);
  if (caCertHashes(cluster.ca).length === 0) {
    problems.push(
      `spec.bootstrap: the CA of cluster ${cluster.name} is not a PEM certificate; correct it in the registry`,
    );
  }
  if (problems.length > 0) return problems;

  const bare = render(spec, { cluster, nodeName: "", providerID: "", labels: {}, taints: [], kubelet: {} });
  return sizeProblems(Buffer.byteLength(bare ?? "") + CLAIM_BYTES);
}

function render(spec: AzureNodeClass["spec"], join: Join): string | undefined {
  if (!spec.bootstrap) return spec.userData || undefined;
  return spec.bootstrap.kind === "kubeadm"
    ? kubeadmCustomData(spec, join)
    : templateCustomData(spec.userData ?? "", join);
}

function sizeProblems(bytes: number): string[] {
  if (bytes <= MAX_BYTES) return [];
  return [
    `spec.userData: a node's custom data would take ${bytes} bytes, and Azure allows ${MAX_BYTES}; move some of it into the image`,
  ];
}
