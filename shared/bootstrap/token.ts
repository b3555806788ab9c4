import { timestampOf } from "../api/core/conditions.ts";
import type { ObjectRef } from "../api/kinds.ts";
import type { Secret } from "../api/core/kubernetes.ts";
import type { NodeClaim } from "../api/resources/node-claim.ts";

/** The group that a kubeadm cluster lets read its configuration and get a node's certificate. */
const NODE_TOKEN_GROUP = "system:bootstrappers:kubeadm:default-node-token";

export const tokenSecretRef = (id: string): ObjectRef<"Secret"> => ({
  kind: "Secret",
  name: `bootstrap-token-${id}`,
  namespace: "kube-system",
});

interface Token {
  /** 6 lower-case letters and digits. */
  id: string;
  /** 16 of the same. */
  secret: string;
  claim: NodeClaim;
  expiresAtMs: number;
}

export function tokenSecret({ id, secret, claim, expiresAtMs }: Token): Secret {
  const { name, namespace } = tokenSecretRef(id);
  const owner = { apiVersion: claim.apiVersion, kind: claim.kind, name: claim.metadata.name };
  const fields = {
    description: `Lets the machine of NodeClaim ${owner.name} join.`,
    "token-id": id,
    "token-secret": secret,
    expiration: timestampOf(expiresAtMs),
    "usage-bootstrap-authentication": "true",
    // kubeadm trusts cluster-info only once it is signed with the token.
    "usage-bootstrap-signing": "true",
    "auth-extra-groups": NODE_TOKEN_GROUP,
  };
  return {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name, namespace, ownerReferences: [{ ...owner, uid: claim.metadata.uid ?? "" }] },
    type: "bootstrap.kubernetes.io/token",
    data: Object.fromEntries(Object.entries(fields).map(([key, text]) => [key, Buffer.from(text).toString("base64")])),
  };
}
