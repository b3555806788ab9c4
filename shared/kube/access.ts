import type { Cluster } from "../api/cluster.ts";
import { RecentMap } from "../util/recent-map.ts";
import { KubeClient, type Credentials } from "./client.ts";
import { kubeOver } from "./kube.ts";
import { credentialsIn } from "./stored-kubeconfig.ts";

/** What it takes from Azure to sign in to a cluster. */
interface AccessSources {
  aksServer(aksID: string): Promise<string>;
  aksToken(): Promise<{ token: string; expiresOnTimestamp: number }>;
  secret(url: string): Promise<string>;
  nowMs(): number;
}

/** A rotated secret is picked up within this time even while the old one still works. */
const KEPT_MS = 60 * 60_000;
/** A cluster that refuses everything, or a source that fails, must not cost one Azure call per request. */
const RETRY_AFTER_MS = 5_000;
const EXPIRY_MARGIN_MS = 2 * 60_000;

/** One client per cluster, kept while it is used, and until the registry changes how it is reached. */
export function clusterAccess(sources: AccessSources) {
  const known = new RecentMap<{ key: string; client: KubeClient }>(() => sources.nowMs());

  const client = (cluster: Cluster) => {
    const { name, server, ca, access, aksID } = cluster;
    const key = JSON.stringify([server, ca, access, aksID]);
    let entry = known.get(name);
    if (entry?.key !== key) {
      entry = { key, client: new KubeClient({ server, ca, credentials: cachedCredentials(cluster, sources) }) };
      known.set(name, entry);
    }
    return entry.client;
  };
  return { client, kube: (cluster: Cluster) => kubeOver(client(cluster)) };
}

function cachedCredentials(cluster: Cluster, sources: AccessSources) {
  let current: { credentials: Promise<Credentials>; askedAtMs: number; untilMs: number } | undefined;

  return (refused: boolean): Promise<Credentials> => {
    const nowMs = sources.nowMs();
    if (current && nowMs < (refused ? current.askedAtMs + RETRY_AFTER_MS : current.untilMs)) return current.credentials;

    const credentials = signIn(cluster, sources).then(
      ({ untilMs = Infinity, ...found }) => {
        fresh.untilMs = Math.min(fresh.untilMs, untilMs);
        return found;
      },
      (error: unknown) => {
        fresh.untilMs = nowMs + RETRY_AFTER_MS;
        throw error;
      },
    );
    const fresh = (current = { credentials, askedAtMs: nowMs, untilMs: nowMs + KEPT_MS });
    return credentials;
  };
}

async function signIn(cluster: Cluster, sources: AccessSources): Promise<Credentials & { untilMs?: number }> {
  const { name, access, aksID } = cluster;
  if (access.kind === "kubeconfig") return credentialsIn(await sources.secret(access.secretUrl), access.secretUrl);

  const cure = `Correct it with \`joinery cluster update ${name}\`.`;
  if (aksID === undefined) throw new Error(`Cluster ${name} signs in with Entra but has no aksID. ${cure}`);
  // Every AKS cluster accepts the same token, so whoever received it could use it on all the others.
  const server = await sources.aksServer(aksID);
  if (new URL(server).origin !== new URL(cluster.server).origin) {
    throw new Error(`Azure gives ${server} as the server of cluster ${name}, so no token was sent. ${cure}`);
  }
  const { token, expiresOnTimestamp } = await sources.aksToken();
  return { token, untilMs: expiresOnTimestamp - EXPIRY_MARGIN_MS };
}
