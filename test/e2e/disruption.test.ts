import { azureClass, disruptionBudget, onDemandPool, onePerNode } from "../../sandbox/simulate/builders.ts";
import { conditionOf } from "../../shared/api/core/conditions.ts";
import { TAINT } from "../../shared/api/names.ts";
import { sharedSandbox, ticking, waitFor } from "./support.ts";

const world = sharedSandbox({ clusterFlags: ["--validation-period=1s"] });

const pool = (disruption, options = {}) =>
  onDemandPool({ disruption: { budgets: [{ nodes: "100%" }], ...disruption }, ...options });
const isTainted = ({ spec }) => spec.taints?.some(({ key }) => key === TAINT.disrupted.key);
const isServing = ({ metadata, status }) =>
  !metadata.deletionTimestamp && status.conditions?.some(({ type, status }) => type === "Ready" && status === "True");

test("a cluster shrinks with its pods, down to nothing, and so does a static pool", async () => {
  const taints = [{ key: "example.com/reserved", effect: "NoSchedule" as const }];
  await world.apply(azureClass(), pool({}), onDemandPool({ name: "fixed", replicas: 1, taints }));
  await world.deploy("web", 3, onePerNode("web"));
  await world.running("web", 3);
  expect(await world.readyClaims()).toHaveLength(4);

  await world.scale("web", 0);
  await world.cluster.kubectl(["scale", "nodepool/fixed", "--replicas=0"]);
  await waitFor("no claim is left", async () => (await world.list("NodeClaim")).length === 0);

  expect(await world.list("Node")).toEqual([]);
  expect(world.azure.resources()).toEqual([]);
  expect(world.made()).toHaveLength(4);
});

test("a drift roll replaces every node, and never breaks a pod disruption budget", async () => {
  const rolling = (release) => pool({ consolidateAfter: "Never" }, { labels: { release } });
  await world.apply(azureClass(), rolling("1"), disruptionBudget("web", { minAvailable: 2 }));
  await world.deploy("web", 3, onePerNode("web"));
  await world.running("web", 3);
  await waitFor(
    "the budget has a pod to spare",
    async () => (await world.list("PodDisruptionBudget"))[0].status?.disruptionsAllowed,
  );
  const { items, resourceVersion } = await world.cluster.kube.list("Pod");

  await world.apply(rolling("2"));
  const isRolled = async () => (await world.list("Node")).every(({ metadata }) => metadata.labels.release === "2");
  await ticking(world, waitFor("only new nodes are left", isRolled));
  await world.running("web", 3);

  // Every state that the pods went through, from the API server's own history.
  const { changes } = await world.cluster.kube.podChanges(resourceVersion);
  const serving = new Set(items.filter(isServing).map(({ metadata }) => metadata.uid));
  const counts = changes.map(({ type, object: pod }) => {
    if (type === "changed" && isServing(pod)) serving.add(pod.metadata.uid);
    else serving.delete(pod.metadata.uid);
    return serving.size;
  });
  expect(Math.min(...counts)).toBe(2);
  expect(world.made()).toHaveLength(6);
  await world.cluster.kubectl(["delete", "pdb", "web"]);
});

test("pods that tolerate every taint leave a large node by eviction, and stay away", async () => {
  const sizes = ["Standard_D2as_v5", "Standard_D16as_v5"];
  await world.apply(azureClass(), pool({}, { sizes: sizes.slice(1) }), disruptionBudget("db", { maxUnavailable: 1 }));
  await world.deploy("db", 4, { cpu: "300m", tolerations: [{ operator: "Exists" }] });
  await world.running("db", 4);

  await world.apply(pool({}, { sizes }));
  await ticking(
    world,
    waitFor("the large VM is deleted", () => world.made()[0].state === "deleted"),
  );

  const homes = (await world.list("Pod")).map(({ spec }) => spec.nodeName);
  expect(homes).toEqual(Array(4).fill(world.made()[1].name));
  await world.cluster.kubectl(["delete", "pdb", "db"]);
});

test("with the host killed in mid-replacement, the move is finished and nothing is left over", async () => {
  const sizes = ["Standard_D2as_v5", "Standard_D8as_v5"];
  await world.apply(azureClass(), pool({}, { sizes: sizes.slice(1) }));
  await world.deploy("web", 1);
  await world.running("web", 1);

  let killed: Promise<void>;
  // This runs inside the replacement's create call, when the old node is already tainted.
  world.azure.onSchedule(() => {
    if (world.made().length === 2) killed ??= world.control({ kind: "killHost" });
  });
  await world.apply(pool({}, { sizes }));
  await waitFor("the host is killed", () => killed !== undefined);
  expect((await world.list("Node")).filter(isTainted)).toHaveLength(1);
  await killed;
  await ticking(
    world,
    waitFor("the large VM is deleted", () => world.made()[0].state === "deleted"),
  );
  await world.running("web", 1);
  await waitFor("one claim is left", async () => (await world.list("NodeClaim")).length === 1);

  expect(world.made().map(({ size }) => size.name)).toEqual(sizes.toReversed());
  expect((await world.list("Node")).filter(isTainted)).toEqual([]);
  expect(conditionOf((await world.list("NodeClaim"))[0], "DisruptionReason")).toBeUndefined();
});
