import { DEFAULT_SCOPES, scopeIn } from "../../sandbox/azure/layout.ts";
import { azureClass, classIn, onDemandPool } from "../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE } from "../../sandbox/simulate/clock.ts";
import { conditionOf } from "../../shared/api/core/conditions.ts";
import { LABEL } from "../../shared/api/names.ts";
import { TAG } from "../../shared/model/machines/machines.ts";
import { createsIn, deletedBy, expectInStep, saidOf, scene, serving, statusOf, web } from "./support.ts";

const [HOME, AWAY, SIBLING] = DEFAULT_SCOPES;
const away = () => ({ nodeClasses: [classIn("default", AWAY)] });
const classOf = (world, name = "default") => world.cluster.get("AzureNodeClass", name);
const scopeOf = ({ subscriptionID, resourceGroup }) => ({ subscriptionID, resourceGroup });
const callsInto = (world, { subscriptionID }) =>
  world.calls.made(({ name, sent }) => name.startsWith("azure.") && JSON.stringify(sent).includes(subscriptionID));

describe("machines in another subscription", () => {
  test("are made there, and labelled so that the cloud provider leaves them alone", async () => {
    const world = await serving(1, away());

    expect(world.azure.machines()).toMatchObject([{ ...scopeOf(AWAY), location: AWAY.location }]);
    expect(world.cluster.nodes()[0].metadata.labels).toMatchObject({
      [LABEL.managed]: "false",
      [LABEL.region]: AWAY.location,
    });
  });

  test("are deleted there after a restart, a lost ledger and an edit of the class", async () => {
    const world = await serving(1, away());
    world.cluster.patch(classOf(world), { spec: classIn("default", HOME).spec });
    world.blobs.lose(/ledger/);
    world.host.restart();

    world.cluster.delete(world.cluster.get("NodePool", "general"));
    await world.runUntil(() => world.cluster.claims().length === 0, 3 * MINUTE);

    expect(world.azure.vmsEverCreated()).toMatchObject([{ ...scopeOf(AWAY), state: "deleted" }]);
  });

  test.each([403, 429])("keep their claims while it answers %i, which say why", async (status) => {
    const world = await serving(1, away());
    const { subscriptionID } = AWAY;
    if (status === 429) world.azure.control({ kind: "throttle", subscriptionID, forMs: 30 * MINUTE });
    else world.azure.control({ kind: "outage", subscriptionID, status, forMs: 30 * MINUTE });

    world.cluster.delete(world.cluster.get("NodePool", "general"));
    await world.runFor(29 * MINUTE);
    expectInStep(world, 1);
    expect(saidOf(world, "NodeClaim")).toMatch(/40[39]|429|authoriz|TooManyRequests|throttl|pause/i);

    await world.runUntil(() => world.cluster.claims().length === 0, 10 * MINUTE);
    expectInStep(world, 0);
  });

  test("are collected there after their class has gone", async () => {
    const world = await serving(1, away());
    const like = world.azure.machines()[0].id;
    world.azure.control({ kind: "leakVm", name: "leaked", like, tags: { [TAG.claimUid]: world.random.uuid() } });

    world.cluster.delete(world.cluster.get("NodePool", "general"), classOf(world));
    world.host.restart();
    await world.runFor(20 * MINUTE);

    expect(deletedBy(world)).toHaveLength(2);
    expectInStep(world, 0);
  });

  test("that cannot be reached delay no launch at home", async () => {
    const world = scene({
      nodeClasses: [azureClass(), classIn("away", AWAY)],
      nodePools: [onDemandPool(), onDemandPool({ name: "away", nodeClass: "away", weight: 50 })],
      objects: [web(2)],
    });
    world.azure.control({ kind: "outage", subscriptionID: AWAY.subscriptionID, forMs: HOUR });

    await world.runUntil(() => world.cluster.running() === 2, 90_000);

    expect(callsInto(world, AWAY)).not.toEqual([]);
    expect(world.azure.machines()).toMatchObject([scopeOf(HOME), scopeOf(HOME)]);
  });
});

test("a class that names only a group keeps the cluster's subscription, region and subnet", async () => {
  const second = scopeIn(HOME.subscriptionID, "second", HOME.location);
  const nodeClasses = [azureClass("default", { resourceGroup: "second" })];
  const world = await serving(1, { azure: { scopes: [HOME, second] }, nodeClasses });

  expect(world.azure.machines()).toMatchObject([{ ...scopeOf(second), location: HOME.location }]);
  expect(JSON.stringify(createsIn(world)[0].sent)).toContain(HOME.vnetSubnetID);
  expect(world.cluster.nodes()[0].metadata.labels[LABEL.resourceGroup]).toBe("second");
  expect(world.cluster.nodes()[0].metadata.labels[LABEL.managed]).toBeUndefined();
});

test("a class's identities are added to the cluster's, once each", async () => {
  const managedIdentities = [HOME.identityID.replace("joinery-nodes", "JOINERY-NODES"), SIBLING.identityID];
  const nodeClasses = [azureClass("default", { managedIdentities })];
  const world = await serving(1, { nodeClasses, settings: { nodeIdentities: [HOME.identityID] } });

  const { identity } = createsIn(world)[0].sent.body;
  expect(Object.keys(identity.userAssignedIdentities)).toEqual([HOME.identityID, SIBLING.identityID]);
});

describe("the registry's allowance", () => {
  const onlyHome = { scopes: [scopeOf(HOME)], allowedIDs: [HOME.vnetSubnetID, HOME.imageID] };

  test.each([
    ["subscriptionID", { ...scopeOf(AWAY), location: AWAY.location }],
    ["vnetSubnetID", { vnetSubnetID: AWAY.vnetSubnetID }],
    ["imageID", { imageID: AWAY.imageID }],
    ["networkSecurityGroupID", { networkSecurityGroupID: AWAY.networkSecurityGroupID }],
    ["loadBalancerBackendPoolIDs", { loadBalancerBackendPoolIDs: [AWAY.loadBalancerBackendPoolID] }],
    ["managedIdentities", { managedIdentities: [AWAY.identityID] }],
  ])("keeps a class with a foreign %s unready, and away from Azure", async (_, spec) => {
    const world = scene({ nodeClasses: [azureClass("default", spec)], settings: onlyHome, objects: [web(1)] });

    await world.runFor(20 * MINUTE);

    expect(statusOf(classOf(world), "Ready")).toBe("False");
    expect(saidOf(world, "AzureNodeClass")).toContain(AWAY.subscriptionID);
    expect(statusOf(world.cluster.get("NodePool", "general"), "NodeClassReady")).toBe("False");
    expect([...callsInto(world, AWAY), ...createsIn(world)]).toEqual([]);
  });

  test("is compared by segment, not by prefix", async () => {
    const vnetSubnetID = `${HOME.vnetSubnetID}-of-others`;
    const world = scene({ nodeClasses: [azureClass("default", { vnetSubnetID })], settings: onlyHome });

    await world.runFor(5 * MINUTE);

    expect(statusOf(classOf(world), "ValidationSucceeded")).toBe("False");
    expect(world.calls.made(({ target }) => target === vnetSubnetID)).toEqual([]);
  });

  test("still lets machines be deleted from a scope that was taken away, but none be made", async () => {
    const world = await serving(2, away());

    world.configure({ scopes: [scopeOf(HOME)] });
    await world.runFor(30 * MINUTE);
    expect([statusOf(classOf(world), "Ready"), world.cluster.running()]).toEqual(["False", 2]);
    world.cluster.delete(...world.cluster.claims());
    await world.runUntilQuiet();

    expect(world.azure.vmsEverCreated()).toMatchObject([{ state: "deleted" }, { state: "deleted" }]);
    expectInStep(world, 0);
  });
});

describe("a class's subnet", () => {
  test.each([
    ["does not exist", { vnetSubnetID: `${HOME.vnetSubnetID}-missing` }, /SubnetNotFound/],
    ["is in another subscription than the VMs", { vnetSubnetID: SIBLING.vnetSubnetID }, /subscription/],
    ["is in another region than the VMs", { location: AWAY.location }, /region|location/],
  ])("makes it unready when it %s", async (_, spec, explanation) => {
    const world = scene({ nodeClasses: [azureClass("default", spec)], objects: [web(1)] });

    await world.runFor(10 * MINUTE);

    const { status, reason, message } = conditionOf(classOf(world), "SubnetsReady");
    expect(status).toBe("False");
    expect(`${reason}: ${message}`).toMatch(explanation);
    expect(createsIn(world)).toEqual([]);
  });

  test("stays good through errors in reading it, and launches go on", async () => {
    const world = await serving(1);
    world.azure.control({ kind: "outage", pathContains: "virtualNetworks", forMs: 3 * HOUR });
    world.host.restart();
    await world.runUntil(() => world.azure.calls().some(({ status }) => status === 503), 2 * HOUR);

    world.cluster.scale("web", 2);
    await world.runUntil(() => world.cluster.running() === 2, 2 * MINUTE);

    expect(statusOf(classOf(world), "Ready")).toBe("True");
    expect(world.cluster.claimsEverMade()).toHaveLength(2);
  });
});

test("a class whose zone numbers mean other places than the cluster's is warned of, and still works", async () => {
  const [same, other] = [await serving(1), await serving(1, { nodeClasses: [classIn("default", SIBLING)] })];

  expect(saidOf(same, "AzureNodeClass")).not.toMatch(/zone/i);
  expect(saidOf(other, "AzureNodeClass")).toMatch(/zone/i);
});

describe("a class's tags", () => {
  test("are updated in place, once", async () => {
    const world = await serving(2, { nodeClasses: [azureClass("default", { tags: { team: "shop", old: "yes" } })] });

    world.cluster.patch(classOf(world), { spec: { tags: { team: "search", old: null } } });
    await world.runFor(HOUR);

    for (const { tags } of world.azure.machines()) {
      expect(tags).toMatchObject({ team: "search", [TAG.cluster]: "main" });
      expect(tags.old).toBeUndefined();
    }
    expect(world.calls.made("azure.tagVm")).toHaveLength(2);
    for (const part of ["azure.tagNic", "azure.tagDisk"]) {
      expect(world.calls.made(part).map(({ sent }) => sent.body.tags.team)).toEqual(["search", "search"]);
    }
    expect(world.azure.vmsEverCreated()).toHaveLength(2);
  });

  test("that leave no room for ours make the class unready", async () => {
    const tags = Object.fromEntries(Array.from({ length: 44 }, (_, index) => [`tag${index}`, "x"]));
    const world = scene({ nodeClasses: [azureClass("default", { tags })], objects: [web(1)] });

    await world.runFor(MINUTE);

    expect(saidOf(world, "AzureNodeClass")).toContain("spec.tags: keep at most 43");
    expect(createsIn(world)).toEqual([]);
  });

  test("cannot override ours, in any letter case", async () => {
    const tags = { [TAG.cluster.toUpperCase()]: "another", team: "shop" };
    const world = scene({ nodeClasses: [azureClass("default", { tags })], objects: [web(1)] });

    await world.runUntilQuiet();

    const sent = Object.entries(world.azure.machines()[0].tags).filter(([key]) => key.toLowerCase() === TAG.cluster);
    expect(sent).toEqual([[TAG.cluster, "main"]]);
  });
});
