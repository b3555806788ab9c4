// What `joinery cluster add` and `remove` ask of AKS, through the SDKs.
import { checkMachines, chooseAksNodes } from "../../cli/cluster/aks-nodes.ts";
import { BlobStore } from "../../sandbox/simulate/storage.ts";
import { removeCluster } from "../../shared/reconcile/operator/remove-cluster.ts";
import { addCluster } from "../../shared/reconcile/store/registry.ts";
import { AKS, HOME, memoryBlobs } from "../unit/azure/fixtures.ts";
import { credentialOf, MINUTE, world } from "./azure-world.ts";

const ENTRY = {
  name: "shop",
  uid: "cluster-uid",
  server: "https://shop.invalid",
  ca: "ca",
  access: { kind: "entra" },
  aksID: AKS,
  defaults: HOME,
  scopes: [HOME],
};

describe("cluster add", () => {
  async function deploymentWith(control) {
    const { azure, server } = await world("through the SDKs");
    azure.control(control);
    return { ...server, credential: credentialOf(azure.token("app")), blobs: memoryBlobs() };
  }

  test.each([
    [{ kind: "aksMachines", registered: true }, "machines", /preview/, true],
    [{ kind: "aksMachines", registered: false }, "agent-pools", /lacks PutMachinePreview.*az feature register/s, false],
    [{ kind: "role", actions: [] }, "agent-pools", /Could not tell.*update shop --aks-nodes machines/s, true],
  ])("with %j chooses %s", async (control, aksNodes, words, mayInsist) => {
    const deployment = await deploymentWith(control);

    expect(await chooseAksNodes(deployment, ENTRY)).toEqual({ aksNodes, note: expect.stringMatching(words) });
    const refusal = await checkMachines(deployment, ENTRY).catch(String);
    expect(refusal).toEqual(mayInsist ? undefined : expect.stringContaining("az feature register"));
  });
});

describe("cluster remove", () => {
  const POOL = `${AKS}/agentPools/jynode`;
  const MACHINES = [POOL, { properties: { mode: "Machines" } }];
  const MACHINE = [`${POOL}/machines/theirs`, { properties: { hardware: { vmSize: "Standard_D2s_v5" } } }];
  const ORDINARY = [POOL, { properties: { count: 1, vmSize: "Standard_D2s_v5", mode: "User" } }];

  test.each([
    ["deletes the empty pool of machines", [MACHINES], {}, 404, /deleting the empty agent pool/],
    ["keeps one that holds another's machine", [MACHINES, MACHINE], {}, 200, /stays/],
    ["keeps an ordinary pool of that name", [ORDINARY], {}, 200, /^$/],
    ["keeps an observed cluster's", [MACHINES], { mode: "observe" }, 200, /^$/],
  ])("%s", async (_, made, settings, status, words) => {
    const { azure, cloud, pass, nowMs } = await world("through the SDKs");
    const send = (method, id, body) =>
      azure.handle({
        method,
        url: `https://azure.invalid${id}?api-version=2026-08-02-preview`,
        headers: { authorization: `Bearer ${azure.token("app")}` },
        body,
      });
    for (const [id, body] of made) {
      expect(send("PUT", id, body).status).toBe(201);
      pass(10 * MINUTE);
    }
    const blobs = new BlobStore({ nowMs: nowMs() }).asOperator();
    await addCluster(blobs, { ...ENTRY, ...settings });

    const note = await removeCluster({ installation: "test", blobs, cloud, nowMs }, "shop");

    pass(10 * MINUTE);
    expect([send("GET", POOL).status, note ?? ""]).toEqual([status, expect.stringMatching(words)]);
  });
});
