import { applyControl } from "./apply-control.ts";
import { outageAt } from "./arm/outage.ts";
import { answerArm, requireApiVersion } from "./arm/router.ts";
import type { Control } from "./control.ts";
import { answerGraph, GRAPH_PATH } from "./graph/resources.ts";
import { copyVm } from "./leak.ts";
import { Refusal } from "./refusal.ts";
import { answerIdentity, ARM_AUDIENCE, authenticate, IDENTITY_PATH, issueToken } from "./services/identity.ts";
import { answerPrices, PRICES_PATH } from "./services/prices.ts";
import { answerVault, authenticateToVault } from "./services/vault.ts";
import { createState, instances, type State } from "./state.ts";
import type {
  AzureOptions,
  MachineChange,
  AzureCall,
  AzureRequest,
  AzureResponse,
  LiveResource,
  Principal,
} from "./types.ts";

const TEN_YEARS_MS = 3650 * 86_400_000;
const CALLS_KEPT = 100_000;

function serviceAt(path: string): AzureCall["service"] {
  if (path === IDENTITY_PATH) return "identity";
  if (path === PRICES_PATH) return "prices";
  if (path.startsWith("/secrets/")) return "vault";
  return path.toLowerCase() === GRAPH_PATH ? "graph" : "arm";
}

function decoded(path: string): string {
  try {
    return decodeURIComponent(path);
  } catch {
    throw new Refusal(400, "BadRequest", "The path is not correctly percent-encoded.");
  }
}

function answer(state: State, request: AzureRequest, url: URL, log: AzureCall, headers: Record<string, string>) {
  log.path = decoded(log.path);
  if (log.service === "identity") return answerIdentity(state, request, url);
  if (log.service === "prices" || log.service === "vault") {
    if (log.service === "vault") log.principal = authenticateToVault(state, request, url);
    const outage = outageAt(state, log.path);
    if (outage) throw outage;
    return log.service === "vault" ? answerVault(state, log.method, url) : answerPrices(state, url);
  }
  const actor = (log.principal = authenticate(state, request, ARM_AUDIENCE));
  if (log.service === "arm") return answerArm(state, request, { url, actor, log, headers });
  requireApiVersion(url);
  return answerGraph(state, actor, request.body, headers);
}

function handle(state: State, request: AzureRequest): AzureResponse {
  const url = new URL(request.url);
  const path = url.pathname.replace(/\/{2,}/g, "/").replace(/\/$/, "");
  const method = request.method.toUpperCase();
  const log: AzureCall = {
    atMs: state.agenda.nowMs,
    principal: "anonymous",
    service: serviceAt(path),
    method,
    path,
    status: 0,
  };
  const headers: Record<string, string> = {};
  let response: AzureResponse;
  try {
    response = answer(state, request, url, log, headers);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    response = error.response;
    log.code = error.code;
  }
  log.status = response.status;
  if (state.calls.push(log) > CALLS_KEPT) state.calls.splice(0, CALLS_KEPT / 10);
  return { ...response, headers: { ...headers, ...response.headers } };
}

function resources(state: State): LiveResource[] {
  return [
    ...instances(state).map(({ machine: { id, kind, tags } }) => ({ id, kind, tags })),
    ...[...state.parts.values()].map(({ kind, document: { id, tags = {} }, attachedTo }) => ({
      id,
      kind,
      tags,
      attachedTo,
    })),
  ];
}

export type Azure = ReturnType<typeof createAzure>;

/**
 * A stand-in for Azure: as much of it as Joinery calls, with its failures. It is synchronous, deterministic and free
 * of timers. Listeners run inside `advance`, `handle` and `control`.
 */
export function createAzure(options: AzureOptions) {
  const state = createState(options);
  const { agenda } = state;
  const tokens: Partial<Record<Principal, string>> = {};
  const advance = () => agenda.advanceTo(options.nowMs());
  return {
    scopes: state.scopes,
    aks: state.aks,
    /** Does all that has fallen due. */
    advance,
    nextDueAtMs: () => agenda.nextDueAtMs(),
    handle(request: AzureRequest) {
      advance();
      return handle(state, request);
    },
    /** Throws an Error that says why, if the control is malformed or names nothing that exists. */
    control(control: Control) {
      advance();
      applyControl(state, control);
      advance();
    },
    copyVm(modelID: string, rewrite: (text: string) => string) {
      advance();
      copyVm(state, modelID, rewrite);
    },
    token: (principal: Principal) => (tokens[principal] ??= issueToken(state, principal, ARM_AUDIENCE, TEN_YEARS_MS)),
    onMachine: (listener: (change: MachineChange) => void) => void state.machineListeners.push(listener),
    /** One Event Grid delivery of one event, in the schema that the `events` control chose. */
    onEvent: (listener: (event: Record<string, unknown>) => void) => void state.eventListeners.push(listener),
    /** Called when `nextDueAtMs` may have moved closer. */
    onSchedule: (listener: () => void) => void agenda.listeners.push(listener),
    resources: () => resources(state),
    machines: () =>
      instances(state)
        .map((each) => each.machine)
        .filter((each) => each.state !== "deleted"),
    machinesEverMade: () => state.everMade,
    calls: () => state.calls,
  };
}
