import { guarded } from "../../../functions/http/guard.ts";
import { statusCalls } from "../../../functions/http/status-calls.ts";
import { manifest } from "../../../sandbox/simulate/builders.ts";
import type { World } from "../../../sandbox/simulate/world.ts";
import { LABEL } from "../../../shared/api/names.ts";
import { OPERATIONS, targetOf } from "../../../shared/azure/arm.ts";
import { probesOver } from "../../../shared/azure/probes.ts";
import { sectionsOf } from "../../../shared/report/explain/sections.ts";

/** Dearer than SMALL, and of another family, so that it is not blocked with it. */
export const SECOND_CHOICE = "Standard_D2s_v5";

const probesOf = ({ azure }: World, changes) => ({
  ...probesOver(async (call) =>
    azure.handle({
      method: OPERATIONS[call.operation].method,
      url: `https://azure.invalid${targetOf(call)}`,
      headers: { authorization: `Bearer ${azure.token("app")}` },
    }),
  ),
  kubeAllows: async () => true,
  hasTelemetry: true,
  ...changes,
});

export const handlerFor = (world: World, probes = {}) => guarded(statusCalls(probesOf(world, probes)));

/** A GET of `status` and whatever `path` adds to it, through the function's own handler. */
export async function get(world: World, path = "", handler = handlerFor(world)) {
  const request = { url: `https://app.invalid/api/status${path}`, params: { view: /^\/(\w+)/.exec(path)?.[1] } };
  let reply, invocation;
  world.host.deliverRequest(
    async (ports) => (reply = await handler(request, ports)),
    (ended) => (invocation = ended),
  );
  await world.runUntil(() => invocation);
  if (invocation.error) throw invocation.error;
  const writes = world.calls.log.filter((call) => call.invocation === invocation && call.sideEffect);
  return { status: reply.status ?? 200, body: reply.body ?? JSON.parse(JSON.stringify(reply.jsonBody)), writes };
}

export const statusOf = async (world: World, name = "main") => (await get(world, `?cluster=${name}`)).body.clusters[0];

/** A scrape, by series as Prometheus writes them. */
export async function scrape(world: World, query = "") {
  const { body, writes } = await get(world, `/metrics${query}`);
  expect(writes).toEqual([]);
  return Object.fromEntries([...body.matchAll(/^(\w.*) (\S+)$/gm)].map(([, series, value]) => [series, Number(value)]));
}

export const journalOf = async (world: World, action?: string) =>
  (await get(world, "/journal?limit=1000")).body.entries.filter((entry) => !action || entry.action === action);

/** `text` is all that a person would be shown. No explanation may write anything. */
export async function explain(world: World, kind: string, name: string) {
  const { status, body, writes } = await get(world, `/explain?kind=${kind}&name=${name}`);
  expect({ status, error: body.error, writes }).toEqual({ status: 200, error: undefined, writes: [] });
  const text = [body.summary, ...sectionsOf(body).flatMap(({ title, lines }) => [`${title}:`, ...lines])].join("\n");
  if (process.env.STORY) process.stdout.write(`\n${kind} ${name} (${body.state})\n${text}\n`);
  return { ...body, text };
}

/** Starts a node that is not Joinery's, of a size with 4 GiB to each vCPU. */
export function addStrangeNode(world: World, name: string, cpus: number, options = {}, cluster = world.cluster) {
  const { labels, taints, size = `Standard_D${cpus}s_v5` } = options;
  const { location } = world.azure.scopes[0];
  const resources = { cpu: String(cpus), memory: `${cpus * 3.6}Gi`, pods: "110" };
  const known = {
    [LABEL.hostname]: name,
    [LABEL.instanceType]: size,
    [LABEL.arch]: "amd64",
    [LABEL.region]: location,
    [LABEL.zone]: `${location}-1`,
  };
  const fields = {
    spec: { providerID: `other:///${name}`, taints },
    status: { capacity: resources, allocatable: resources },
  };
  cluster.kubelets.start(manifest("Node", name, fields, { labels: { ...known, ...labels } }));
}
