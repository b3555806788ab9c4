import { existsSync, readFileSync } from "node:fs";
import type { RequestOptions } from "node:https";
import { delimiter } from "node:path";
import { KubeConfig } from "@kubernetes/client-node";
import { messageOf } from "../util/text.ts";
import { KubeClient } from "./client.ts";

/** The files that a KUBECONFIG variable lists. kubectl passes over those that do not exist. */
export function kubeconfigFiles(list: string): string[] {
  const named = list.split(delimiter).filter(Boolean);
  const existing = named.filter((file) => existsSync(file));
  return existing.length > 0 ? existing : named;
}

function loadFile(file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    config.loadFromFile(file);
  } catch (error) {
    // eslint-disable-next-line preserve-caught-error -- A YAML error goes on to quote the file, which holds secrets.
    throw new Error(messageOf(error).split("\n")[0]);
  }
  return config;
}

/** Kubeconfig files, merged as kubectl does: the first to give a name, or a current context, wins. */
function merged(files: string[]) {
  const parts = files.filter((file) => /^[ \t]*[^\s#]/m.test(readFileSync(file, "utf8"))).map(loadFile);
  // The library looks names up from the front.
  return {
    clusters: parts.flatMap(({ clusters }) => clusters),
    users: parts.flatMap(({ users }) => users),
    contexts: parts.flatMap(({ contexts }) => contexts),
    currentContext: parts.find(({ currentContext }) => currentContext)?.currentContext ?? "",
  };
}

/** Kubeconfig files on this machine or, given none, the pod's own service account. */
export function loadKubeConfig(files?: string[], context?: string): KubeConfig {
  const config = new KubeConfig();
  if (files === undefined) config.loadFromCluster();
  else config.loadFromOptions(merged(files));
  if (context !== undefined) config.setCurrentContext(context);
  return config;
}

export async function connectWith(config: KubeConfig): Promise<{ client: KubeClient; server: string; ca?: string }> {
  const cluster = config.getCurrentCluster();
  if (!cluster) throw new Error(`The kubeconfig has no cluster for the context "${config.getCurrentContext()}"`);

  const authenticate = async () => {
    const options: RequestOptions & { headers: Record<string, string> } = { headers: {} };
    await config.applyToHTTPSOptions(options);
    const [ca, cert, key] = [options.ca, options.cert, options.key].map((pem) =>
      (pem as Buffer | undefined)?.toString(),
    );
    return { ca, cert, key, token: options.headers.Authorization?.replace(/^Bearer /, "").trim() };
  };
  const { ca } = await authenticate();
  const { server, tlsServerName: servername } = cluster;
  return { client: new KubeClient({ server, ca, servername, credentials: authenticate }), server, ca };
}
