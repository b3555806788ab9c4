import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { clientFor } from "../../sandbox/http.ts";
import { operatorOf } from "../../sandbox/operator.ts";
import { azureClass, classIn, onDemandPool } from "../../sandbox/simulate/builders.ts";
import { TAG } from "../../shared/model/machines/machines.ts";
import { sharedSandbox, waitFor } from "./support.ts";

const world = sharedSandbox({
  clusters: ["shop", "lab"],
  clusterFlags: ["--collect-interval=2s", "--orphan-grace-period=2s", "--poll-interval=2s"],
});

async function statusOf(origin: string, token: string, method: string, path: string, body?: object) {
  const client = clientFor(origin, world.cluster.plane.ca, { authorization: `Bearer ${token}` });
  const refusal = await client.call(method, path, { body }).then(
    () => ({ status: 200, message: "" }),
    (error) => error,
  );
  client.close();
  return refusal;
}

test("a burst exhausts one subscription's quota and lands in another region, with the host killed on the way", async () => {
  const [, away, home] = world.info.scopes;
  await world.control({ kind: "quota", bucket: "cores", limit: 16, subscriptionID: home.subscriptionID });
  const sizes = ["Standard_D8s_v5"];
  await world.apply(
    classIn("home", home),
    classIn("away", away),
    onDemandPool({ name: "home", nodeClass: "home", weight: 10, sizes }),
    onDemandPool({ name: "away", nodeClass: "away", sizes }),
  );
  await world.deploy("burst", 10, { cpu: "3" });
  await waitFor("the second subscription is in use", () =>
    world.made().some(({ location }) => location === away.location),
  );
  await world.control({ kind: "killHost" });
  await world.running("burst", 10);

  const countIn = ({ subscriptionID }) => world.made().filter((each) => each.subscriptionID === subscriptionID).length;
  expect([countIn(home), countIn(away)]).toEqual([2, 3]);
  expect(world.azure.calls().filter(({ code }) => code === "OperationNotAllowed")).toEqual([]);

  // A host that starts afresh has only Blob to tell it where the machines are.
  await world.control({ kind: "killHost" });
  await world.removeAll();
  expect(world.azure.resources()).toEqual([]);
});

test("two clusters in one resource group leave each other's machines alone", async () => {
  const [shop, lab] = world.clusters.map((cluster) => operatorOf(cluster, world.azure));
  for (const operator of [shop, lab]) {
    await operator.apply(azureClass(), onDemandPool());
    await operator.deploy("web", 2);
  }
  const [, pods] = await Promise.all([shop.running("web", 2), lab.running("web", 2)]);
  expect(new Set(world.made().map(({ resourceGroup }) => resourceGroup)).size).toBe(1);

  // A leak of shop's own shows that its collector has been through the group.
  const like = world.made().find(({ tags }) => tags[TAG.cluster] === "shop").id;
  await world.control({
    kind: "leakVm",
    name: "leaked",
    like,
    tags: { [TAG.claimUid]: randomUUID() },
    ageMs: 3_600_000,
  });
  await shop.removeAll();
  await waitFor("the leak is collected", () => world.azure.machines().every(({ name }) => name !== "leaked"));

  expect(world.azure.machines()).toMatchObject([{ name: pods[0].spec.nodeName, state: "running" }]);
  expect(await lab.list("Node")).toHaveLength(1);

  await expect(world.joinery(["cluster", "remove", "lab"])).rejects.toThrow(/machine/);
  expect(await world.joinery(["cluster", "list"])).toContain("lab");
});

test("one cluster's relay token is useless for another", async () => {
  const [shop, lab] = world.clusters;
  const wake = async (name: string, token: string) =>
    (await statusOf(world.info.functionsUrl, token, "POST", `/api/clusters/${name}/events`, {})).status;

  expect(await wake("lab", await lab.relayToken())).toBe(200);
  expect(await wake("shop", await lab.relayToken())).toBe(401);
  expect(await wake("lab", await shop.relayToken())).toBe(401);
  expect(await wake("lab", await lab.appToken())).toBe(401);
});

test.each([0, 1])("in cluster %i the app can read no Secret, make no ordinary one, and start no pod", async (index) => {
  const cluster = world.clusters[index];
  const asApp = async (method: string, path: string, body?: object) =>
    statusOf(cluster.plane.server, await cluster.appToken(), method, `/api/v1/${path}`, body);
  const secrets = "namespaces/kube-system/secrets";

  expect(await asApp("GET", "nodes")).toMatchObject({ status: 200 });
  expect(await asApp("GET", secrets)).toMatchObject({ status: 403 });
  expect(await asApp("POST", "namespaces/default/pods", { metadata: { name: "web" } })).toMatchObject({ status: 403 });
  const refusal = await asApp("POST", secrets, { metadata: { name: "plain" }, type: "Opaque" });
  expect(refusal).toMatchObject({ status: 403, message: expect.stringContaining("ValidatingAdmissionPolicy") });
});

test("uninstalling the chart deletes no node, and installing it again takes them back", async () => {
  const { cluster } = world;
  await world.apply(azureClass(), onDemandPool());
  await world.deploy("web", 2);
  await world.running("web", 2);
  const [claim] = await world.readyClaims();

  await cluster.helm(["uninstall", "joinery", "--namespace", "joinery", "--wait"]);
  const token = await cluster.appToken();
  await waitFor(
    "the app is locked out",
    async () => (await statusOf(cluster.plane.server, token, "GET", "/api/v1/nodes")).status === 403,
  );
  const logged = readFileSync(world.app.logFile, "utf8").length;
  await world.control({ kind: "tick" });
  await waitFor("a pass has failed", () => readFileSync(world.app.logFile, "utf8").includes("Pass failed", logged));
  await world.control({ kind: "relay", on: false });
  await cluster.install();

  const claims = await world.list("NodeClaim");
  expect(claims.map(({ metadata }) => [metadata.uid, metadata.deletionTimestamp])).toEqual([
    [claim.metadata.uid, undefined],
  ]);
  expect(world.made().map(({ state }) => state)).toEqual(["running"]);
  await world.running("web", 2);
});
