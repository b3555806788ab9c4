import type { HttpRequest, HttpResponseInit } from "@azure/functions";
import * as z from "zod";
import { clusterName, type Cluster } from "../../shared/api/cluster.ts";
import { claimsToBeRelay, type TokenCheck } from "../../shared/kube/relay-token.ts";
import type { Ports } from "../../shared/reconcile/ports.ts";
import { noteCall } from "../../shared/reconcile/store/last-heard.ts";
import { readCluster } from "../../shared/reconcile/store/registry.ts";
import { RecentMap } from "../../shared/util/recent-map.ts";
import { rateLimit, readJson, HttpError } from "./guard.ts";

const LIMITS = { bytes: 4096, depth: 4 };
const hintSchema = z
  .object({
    podsVersion: z
      .string()
      .regex(/^\d{1,20}$/)
      .optional(),
    kinds: z.array(z.string()).optional(),
  })
  .default({});

type Verify = (cluster: Cluster, token: string) => Promise<TokenCheck>;
type Pass = (ports: Ports, cluster: Cluster, hint: z.infer<typeof hintSchema>) => Promise<{ callAgainInMs?: number }>;

/** Lets a cluster's own relay, and nobody else, start that cluster's pass. */
export function relayCalls(verify: Verify, pass: Pass) {
  // Apart, so that strangers cannot use up a working relay's share.
  const limitStrangers = rateLimit({ perSecond: 20, burst: 200 });
  const limitRelay = rateLimit({ perSecond: 20, burst: 100 });
  const lastAccepted = new RecentMap<string>(Date.now);

  async function authenticate(request: HttpRequest, ports: Ports): Promise<Cluster> {
    // The same answer whatever was wrong, so that it does not reveal which clusters exist.
    const unauthorized = new HttpError(401, "Unknown cluster or bad token.");
    const name = clusterName.safeParse(request.params.name).data;
    const token = /^Bearer ([\w.-]{1,8192})$/i.exec(request.headers.get("authorization") ?? "")?.[1];
    if (!name || !token || !claimsToBeRelay(token)) throw unauthorized;
    if (lastAccepted.get(name) !== token) limitStrangers();
    else limitRelay(name);

    const cluster = await readCluster(ports.blobs, name, ports.cache);
    const check = cluster ? await verify(cluster, token) : { accepted: false, reason: "not in the registry" };
    if (!cluster || !check.accepted) {
      if (lastAccepted.get(name) === token) lastAccepted.delete(name);
      ports.telemetry.log("warn", "Relay call refused", { cluster: name, ...check });
      throw unauthorized;
    }
    lastAccepted.set(name, token);
    return cluster;
  }

  return async (request: HttpRequest, ports: Ports): Promise<HttpResponseInit> => {
    const cluster = await authenticate(request, ports);
    const hint = hintSchema.safeParse(await readJson(request, LIMITS));
    if (!hint.success)
      throw new HttpError(400, 'The body must be an object, "podsVersion" a string of digits, and "kinds" a list.');

    const noted = noteCall(ports, cluster.name, "relay");
    return { jsonBody: await pass(ports, cluster, hint.data).finally(() => noted) };
  };
}
