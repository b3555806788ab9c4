import { createHash, X509Certificate } from "node:crypto";
import type { Secret } from "../../shared/api/core/kubernetes.ts";
import type { ControlPlane } from "../control-plane.ts";
import type { Credentials } from "./settings.ts";

const RBAC = "rbac.authorization.k8s.io";

/** What `kubeadm init` sets up so that a bootstrap token may ask for a node's certificate. */
export async function allowJoining({ admin }: ControlPlane): Promise<void> {
  const body = {
    metadata: { name: "kubeadm:kubelet-bootstrap" },
    roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: "system:node-bootstrapper" },
    subjects: [{ apiGroup: RBAC, kind: "Group", name: "system:bootstrappers:kubeadm:default-node-token" }],
  };
  await admin.call("POST", `/apis/${RBAC}/v1/clusterrolebindings`, { body });
}

/** Throws unless the machine trusts this cluster's CA, and the API server lets its token ask for a certificate. */
export async function signIn({ admin, ca }: ControlPlane, credentials: Credentials): Promise<void> {
  const publicKey = new X509Certificate(ca).publicKey.export({ type: "spki", format: "der" });
  const hash = `sha256:${createHash("sha256").update(publicKey).digest("hex")}`;
  const trusts =
    credentials.ca === undefined ? (credentials.caHashes?.includes(hash) ?? true) : credentials.ca.includes(ca.trim());
  if (!trusts) throw new Error("it does not trust the cluster's CA");

  const resourceAttributes = { group: "certificates.k8s.io", resource: "certificatesigningrequests", verb: "create" };
  const review = await admin.call<{ status: { allowed: boolean } }>(
    "POST",
    "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
    {
      headers: { authorization: `Bearer ${credentials.token}` },
      body: { spec: { resourceAttributes } },
    },
  );
  if (!review.status.allowed) throw new Error("its token may not ask for a node's certificate");

  if (!credentials.discoveryToken) return;
  const [id] = credentials.discoveryToken.split(".");
  const { data } = await admin.call<Secret>(
    "GET",
    `/api/v1/namespaces/kube-system/secrets/bootstrap-token-${encodeURIComponent(id!)}`,
  );
  if (data?.["usage-bootstrap-signing"] !== btoa("true")) throw new Error("cluster-info is not signed with its token");
}
