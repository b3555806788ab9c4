import type { PodTemplate } from "../../api/core/kubernetes.ts";
import { pendingConsumers } from "../../lifecycle/requests/consumers.ts";
import { ourClaims } from "../../model/claims.ts";
import { fullName, uidOf } from "../../model/objects.ts";
import { bookingOn, isServed, type ReadRequest } from "../../model/room/requests.ts";
import { priorityOf } from "../../scheduling/pods/priority.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { cached, lazy } from "../../util/memo.ts";
import { MINUTE } from "../../util/time.ts";
import { update, type Pass } from "../pass-state.ts";
import { listOptional, tolerantly } from "./optional-kinds.ts";

/** Templates seldom change, and a long queue of requests must not slow every pass. */
const KEPT_MS = MINUTE;

interface Known {
  read: Omit<ReadRequest, "request">;
  untilMs: number;
}

/** Puts the ProvisioningRequests in the facts, with the templates of those that are being served. */
export async function readRequests(pass: Pass): Promise<void> {
  const { facts, kube } = pass;
  const isInUse =
    Object.keys(facts.ledger.room).some((key) => key.startsWith("ProvisioningRequest/")) ||
    pendingConsumers(facts).length > 0 ||
    ourClaims(facts).some(bookingOn);
  const listed = await listOptional(pass, "ProvisioningRequest", isInUse);
  if (listed === "unknown") return void update(pass, { requests: listed });

  const get = (name: string, namespace?: string) =>
    tolerantly(pass, `PodTemplate ${name}`, () => kube.get("PodTemplate", name, namespace));
  const priorities = lazy(() => tolerantly(pass, "PriorityClasses", () => kube.list("PriorityClass")));
  const preempts = async (template: PodTemplate | undefined) => {
    const read = template?.spec.priorityClassName ? await priorities() : undefined;
    return read?.state === "found" && (priorityOf(template!.spec, read.value.items) ?? 0) > 0;
  };
  const reads = new Map<string, ReturnType<typeof get>>();
  const key = `request-templates:${pass.cluster.name}`;
  const before = pass.ports.cache.get(key) as Map<string, Known> | undefined;
  const known = new Map<string, Known>();
  const requests = await mapConcurrent(listed, async (request): Promise<ReadRequest> => {
    if (!isServed(request, facts.nowMs)) return { request };
    const last = before?.get(uidOf(request));
    if (last && facts.nowMs < last.untilMs) {
      known.set(uidOf(request), last);
      return { request, ...last.read };
    }
    const { namespace } = request.metadata;
    const found = await mapConcurrent(request.spec.podSets, ({ podTemplateRef: { name } }) =>
      cached(reads, `${namespace}/${name}`, () => get(name, namespace)),
    );
    if (found.some(({ state }) => state === "unknown")) return { request };
    const templates = found.map((read) => (read.state === "found" ? read.value.template : undefined));
    const read = { templates, preempts: (await Promise.all(templates.map(preempts))).includes(true) };
    if (templates.every(Boolean)) known.set(uidOf(request), { read, untilMs: facts.nowMs + KEPT_MS });
    return { request, ...read };
  });
  pass.ports.cache.set(key, known);
  update(pass, { requests: new Map(requests.map((each) => [fullName(each.request), each])) });
}
