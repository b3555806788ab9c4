import { clusterRoutes } from "../aks/clusters.ts";
import { machineRoutes } from "../aks/machines.ts";
import { poolRoutes } from "../aks/pools.ts";
import { imageRoutes } from "../compute/images.ts";
import { releaseRoutes } from "../aks/releases.ts";
import { partRoutes } from "../compute/parts.ts";
import { quotaRoutes } from "../compute/quota.ts";
import { reservationGroupRoutes } from "../compute/reservation-groups.ts";
import { sizeRoutes } from "../compute/sizes.ts";
import { vmRoutes } from "../compute/vms.ts";
import { notModelled, Refusal } from "../refusal.ts";
import { answerTenant, commitmentRoutes } from "../services/commitments.ts";
import type { State } from "../state.ts";
import type { AzureCall, AzureRequest, AzureResponse, Principal } from "../types.ts";
import { fixtureRoutes, hasGroup } from "./fixtures.ts";
import { operationRoutes } from "./operations.ts";
import { outageAt } from "./outage.ts";
import { parsePath } from "./path.ts";
import { may, unauthorised } from "./permissions.ts";
import { subscriptionRoutes } from "./subscription.ts";
import { throttle } from "./throttle.ts";

const VERBS: Record<string, string> = { GET: "read", PUT: "write", PATCH: "write", POST: "action", DELETE: "delete" };

const ROUTES = new Map(
  Object.entries({
    ...vmRoutes,
    ...partRoutes,
    ...sizeRoutes,
    ...quotaRoutes,
    ...commitmentRoutes,
    ...reservationGroupRoutes,
    ...clusterRoutes,
    ...poolRoutes,
    ...machineRoutes,
    ...releaseRoutes,
    ...operationRoutes,
    ...fixtureRoutes,
    ...imageRoutes,
    ...subscriptionRoutes,
  }).map(([route, answer]) => {
    const [method = "", shape = ""] = route.split(" ");
    // A feature's path ends in its own provider, but Microsoft.Features answers for it.
    const type = shape.replaceAll("/*", "").replace(/^[\w.]+(?=\/features$)/, "Microsoft.Features/providers");
    return [route.toLowerCase(), { answer, action: `${type}/${VERBS[method]}` }];
  }),
);

export function requireApiVersion(url: URL): void {
  if (/^\d{4}-\d\d-\d\d/.test(url.searchParams.get("api-version") ?? "")) return;
  throw new Refusal(400, "MissingApiVersionParameter", "The api-version query parameter is required for all requests.");
}

/** Fills in `log` and `headers` as it learns, so that a refusal has them too. */
export function answerArm(
  state: State,
  request: AzureRequest,
  { url, actor, log, headers }: { url: URL; actor: Principal; log: AzureCall; headers: Record<string, string> },
): AzureResponse {
  const id = log.path;
  const ofTenant = log.method === "GET" && answerTenant(state, actor, id, url);
  if (ofTenant) return ofTenant;
  const path = parsePath(id);
  const route = ROUTES.get(`${log.method.toLowerCase()} ${path?.shape}`);
  log.subscriptionID = path?.subscriptionID;
  log.resourceGroup = path?.resourceGroup?.toLowerCase();
  log.action = route?.action;
  if (!path || !route) throw notModelled(`${log.method} ${id}`);
  requireApiVersion(url);

  const { subscriptionID, resourceGroup } = path;
  const outage = actor === "app" && outageAt(state, id, subscriptionID);
  if (outage) throw outage;
  if (subscriptionID && !state.subscriptions.includes(subscriptionID)) {
    throw new Refusal(404, "SubscriptionNotFound", `The subscription '${subscriptionID}' could not be found.`);
  }
  if (!may(state, actor, route.action, id)) throw unauthorised(route.action, id);

  const call = { ...path, state, actor, action: route.action, id, url, headers: request.headers, body: request.body };
  throttle(call, log.method, headers);
  if ((resourceGroup !== undefined || log.method === "PUT") && !hasGroup(state, path)) {
    throw new Refusal(404, "ResourceGroupNotFound", `Resource group '${resourceGroup ?? ""}' could not be found.`);
  }
  return route.answer(call);
}
