// The fixtures come from the first release, run in the sandbox and stopped with two nodes at work and two on their way.
// Only the API server's address is changed, and the catalog is cut to three sizes.
import {
  buffer,
  claiming,
  claimTemplate,
  deployment,
  disruptionBudget,
  GPU_CLASS,
  gpuRequest,
  manifest,
  pendingPod,
  provisioningRequest,
  rollingDeployment,
} from "../../sandbox/simulate/builders.ts";
import { MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import { KINDS } from "../../shared/api/kinds.ts";
import { LABEL } from "../../shared/api/names.ts";
import released from "../fixtures/upgrade/rights-0.1.0.json" with { type: "json" };
import state from "../fixtures/upgrade/state-0.1.0.json" with { type: "json" };
import { editPool, evictionsIn, namesOf, quiet } from "./disruption/support.ts";
import { get, handlerFor } from "./operate/support.ts";
import { deletedBy, expectInStep, scene } from "./support.ts";

const words = ({ verb, resource, subresource }) => `${verb} ${resource}${subresource ? `/${subresource}` : ""}`;
const granted = new Set(
  released.rules.flatMap(({ verbs, resources }) => verbs.flatMap((verb) => resources.map((each) => `${verb} ${each}`))),
);

/** Refuses what the first release's chart does not allow, and gives the rights that the app then asked for. */
function underReleasedChart(world): Set<string> {
  const refused = new Set<string>();
  world.calls.intercept(({ name }) => {
    const [port, verb, kind, subresource] = name.split(".");
    if (port !== "kube" || verb === "podChanges") return undefined;
    const right =
      verb === "evict" ? "create pods/eviction" : words({ verb, resource: KINDS[kind].plural, subresource });
    if (granted.has(right)) return undefined;
    refused.add(right);
    return { kind: "error", when: "before", status: 403 };
  });
  return refused;
}

/** Sends the release's own requests to Azure again. AKS numbers its scale sets itself, so names are changed to suit. */
function remakeMachines({ azure }) {
  let text = JSON.stringify(state);
  for (const { name, state: was, path, body } of state.machines) {
    azure.control({ kind: "bootTime", ms: was === "running" ? 1 : 40 * SECOND });
    const headers = { authorization: `Bearer ${azure.token("app")}` };
    const { status } = azure.handle({ method: "PUT", url: `https://azure.invalid${path}`, headers, body });
    expect(status).toBe(201);
    const scaleSetOf = (host) => host.replace(/0{6}$/, "");
    text = text.replaceAll(scaleSetOf(name), scaleSetOf(azure.machinesEverMade().at(-1).name));
  }
  return JSON.parse(text);
}

/** The world as the release left it, at the moment when today's app starts. */
async function upgraded(azure = {}) {
  const world = scene({ name: state.cluster, startMs: state.atMs, nodePools: [], nodeClasses: [], azure });
  const { cluster, host } = world;
  host.installation = state.installation;
  const switchHost = (on) => Object.assign(host.switches, { relay: on, eventGrid: on, timer: on, queue: on });
  switchHost(false);
  const { blobs, objects } = remakeMachines(world);
  await world.runFor(SECOND);

  for (const [path, content] of Object.entries(blobs)) world.blobs.write(path, JSON.stringify(content));
  const { uid } = blobs[`registry/${state.cluster}.json`].value;
  const namespaces = ["default", "kube-system"].map((name) =>
    manifest("Namespace", name, {}, { uid: name === "default" ? name : uid }),
  );
  cluster.api.version = Math.max(...objects.map(({ metadata }) => Number(metadata.resourceVersion)));
  cluster.api.restore([...namespaces, ...objects]);
  for (const node of cluster.nodes()) cluster.kubelets.start(node);
  switchHost(true);
  return world;
}

const failedPasses = (world) => world.host.logs.filter(({ level }) => level === "error");
const uidsOf = (objects, kind) => objects.flatMap((each) => (each.kind === kind ? each.metadata.uid : [])).sort();

test.each(["the first release's", "today's"])(
  "under %s chart and roles, an upgrade replaces no node and finishes the launches in flight",
  async (rights) => {
    const isOld = rights !== "today's";
    const world = await upgraded(isOld ? { roles: released.roles } : {});
    const { cluster, azure } = world;
    if (isOld) underReleasedChart(world);
    expect([cluster.running(), cluster.nodes().length]).toEqual([2, 2]);
    const journal = world.blobs.list("journal/").flatMap((path) => JSON.parse(world.blobs.read(path).text).value);
    await world.runFor(20 * MINUTE);

    expect([azure.vmsEverCreated().length, deletedBy(world), evictionsIn(world)]).toEqual([4, [], []]);
    expectInStep(world, 4);
    expect(cluster.running()).toBe(4);
    expect(uidsOf(cluster.claims(), "NodeClaim")).toEqual(uidsOf(state.objects, "NodeClaim"));
    expect(uidsOf(cluster.pods(), "Pod")).toEqual(uidsOf(state.objects, "Pod"));
    expect([failedPasses(world), world.blobs.list("corrupt/")]).toEqual([[], []]);
    const { entries } = (await get(world, "/journal?limit=1000")).body;
    expect(journal).not.toEqual([]);
    expect(entries).toEqual(expect.arrayContaining(journal));

    // They are still its own to delete.
    cluster.delete(...cluster.pods());
    await world.runUntil(() => azure.resources().length === 0);
  },
);

test("under the first release's chart and roles, only what needs a new right is off, and doctor names each", async () => {
  const world = await upgraded({ roles: released.roles });
  const { cluster } = world;
  const refused = underReleasedChart(world);
  const nodeSelector = { [LABEL.nodePool]: "default" };
  cluster.add(...provisioningRequest("batch", 3, { cpu: "3" }));
  const gpus = claimTemplate("gpu", gpuRequest());
  world.applyCommitments([{ kind: "savingsPlan", name: "plan", quantity: 0.1, discount: 0.3 }]);
  cluster.add(...buffer("spare", 5, { cpu: "3" }), GPU_CLASS, gpus, pendingPod("trainer", claiming(gpus)));
  cluster.add(
    rollingDeployment("lone", 1, { cpu: "3", nodeSelector }),
    deployment("more", 2, { cpu: "1", nodeSelector }),
  );
  cluster.add(
    rollingDeployment("guarded", 1, { cpu: "3", nodeSelector }),
    disruptionBudget("guarded", { minAvailable: 1 }),
  );
  await quiet(world);
  const [lone, guarded] = ["lone", "guarded"].map((app) => namesOf(cluster.pods(app)));
  editPool(world, { spec: { template: { metadata: { labels: { release: "2" } } } } }, "default");
  await quiet(world);

  // With no successor to be had, a lone pod moves as it used to, and its budget keeps the other.
  expect(namesOf(cluster.pods("lone"))).not.toEqual(lone);
  expect(namesOf(cluster.pods("guarded"))).toEqual(guarded);
  expect(["lone", "guarded", "more"].map((app) => cluster.ready(app))).toEqual([1, 1, 2]);
  expect(cluster.pod("trainer").nodeName).toBeUndefined();
  expect(cluster.nodes().filter(({ metadata }) => cluster.api.podsOn(metadata.name).length === 0)).toEqual([]);
  expect([failedPasses(world), world.azure.unownedResources()]).toEqual([[], []]);
  expect((await get(world, "/spend")).body.total).toBeGreaterThan(0);

  const asked = new Set();
  const kubeAllows = async (_, access) => (asked.add(words(access)), granted.has(words(access)));
  const { checks } = (await get(world, "/doctor", handlerFor(world, { kubeAllows }))).body;
  expect(refused.size).toBeGreaterThan(3);
  // Without that list, Karpenter's Lease is looked for in each namespace, so nothing is off.
  expect([...refused].filter((right) => !asked.has(right))).toEqual(["list leases"]);
  const cureOf = (name) => checks.flatMap(({ check, cure }) => (check === name && cure) || []).join();
  for (const check of ["crds", "permissions"]) expect(cureOf(check)).toContain("joinery cluster helm sandbox");
  expect(cureOf("patching")).toContain("npm run onboard");
});

test("the ledger is in a format that the first release refuses for just as long as there are AKS machines", async () => {
  const world = await upgraded();
  const format = () => JSON.parse(world.blobs.read("clusters/sandbox/ledger.json").text).version;
  const machines = () => world.azure.machines().filter(({ kind }) => kind === "aksMachine");
  await world.runFor(2 * MINUTE);
  expect(format()).toBe(1);

  world.calls.observe(() => machines().length > 0 && expect(format()).toBe(2));
  world.configure({ aksNodes: "machines" });
  world.cluster.add(deployment("more", 1, { cpu: "1500m", nodeSelector: { [LABEL.nodePool]: "aks" } }));
  await world.runUntil(() => world.cluster.running("more") === 1);
  expect(machines()).not.toEqual([]);
  world.configure({ aksNodes: "agent-pools" });
  await world.runUntil(() => format() === 1, 30 * MINUTE);
  expect(machines()).toEqual([]);
});
