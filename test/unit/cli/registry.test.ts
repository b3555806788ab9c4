import { DEFAULT_SCOPES } from "../../../sandbox/azure/layout.ts";
import { BlobStore } from "../../../sandbox/simulate/storage.ts";
import { machineTags } from "../../../shared/model/machines/ownership.ts";
import { removeCluster } from "../../../shared/reconcile/operator/remove-cluster.ts";
import { writeHeartbeat } from "../../../shared/reconcile/store/heartbeat.ts";
import {
  addCluster,
  clusterNames,
  dropRetiredScope,
  readCluster,
  updateCluster,
} from "../../../shared/reconcile/store/registry.ts";

const [HOME, AWAY] = DEFAULT_SCOPES.map(({ subscriptionID, resourceGroup }) => ({ subscriptionID, resourceGroup }));
const ENTRY = {
  name: "shop",
  uid: "1",
  server: "https://shop.invalid",
  ca: "CA",
  access: { kind: "entra" },
  defaults: { ...HOME, location: "westus2" },
  scopes: [HOME, AWAY],
};
const NOW_MS = 1e12;

async function registry() {
  const blobs = new BlobStore({ nowMs: NOW_MS }).asOperator();
  await addCluster(blobs, ENTRY);
  const setScopes = async (...scopes) => (await updateCluster(blobs, "shop", (entry) => ({ ...entry, scopes }))).scopes;
  return { blobs, setScopes };
}

describe("the registry", () => {
  test("refuses a name that is taken, a bad entry, and a name that is a path", async () => {
    const { blobs } = await registry();
    await expect(addCluster(blobs, { ...ENTRY, uid: "2" })).rejects.toThrow("already registered");
    await expect(addCluster(blobs, { ...ENTRY, name: "b", server: "http://b" })).rejects.toThrow(/https[^]*server/);
    await expect(readCluster(blobs, "../shop")).rejects.toThrow("lower-case letters");
    await expect(updateCluster(blobs, "b", (entry) => entry)).rejects.toThrow("No cluster is named b");
    expect(await clusterNames(blobs)).toEqual(["shop"]);
    expect((await readCluster(blobs, "shop")).uid).toBe("1");
  });

  test("keeps a scope that is taken away as retired, through later edits, until it is given back", async () => {
    const { setScopes } = await registry();
    expect(await setScopes(HOME)).toEqual([HOME, { ...AWAY, retired: true }]);
    expect(await setScopes(HOME)).toEqual([HOME, { ...AWAY, retired: true }]);
    const respelt = { ...AWAY, resourceGroup: AWAY.resourceGroup.toUpperCase() };
    expect(await setScopes(HOME, respelt)).toEqual([HOME, respelt]);
  });

  test("drops a scope only while it is retired", async () => {
    const { blobs, setScopes } = await registry();
    expect((await dropRetiredScope(blobs, "shop", AWAY)).scopes).toEqual([HOME, AWAY]);
    await setScopes(HOME);
    expect((await dropRetiredScope(blobs, "shop", AWAY)).scopes).toEqual([HOME]);
  });

  test("loses neither of two edits made at once", async () => {
    const { blobs } = await registry();
    const edit = (change) => updateCluster(blobs, "shop", (entry) => ({ ...entry, ...change }));
    await Promise.all([edit({ mode: "observe" }), edit({ caps: { nodes: 3 } })]);
    expect(await readCluster(blobs, "shop")).toMatchObject({ mode: "observe", caps: { nodes: 3 } });
  });
});

describe("removing a cluster", () => {
  const idOf = (type) =>
    `/subscriptions/${AWAY.subscriptionID}/resourceGroups/${AWAY.resourceGroup}/providers/${type}/a`;
  const [VM, NIC] = ["Microsoft.Compute/virtualMachines", "Microsoft.Network/networkInterfaces"].map(idOf);
  const tags = machineTags({ installation: "one", cluster: ENTRY }, { metadata: { name: "a", uid: "u" } }, 1);
  const found = (value) => ({ state: "found", value });
  const UNKNOWN = { state: "unknown", reason: "403" };
  const listing = (id) => (scopes) => found(scopes[0].subscriptionID === AWAY.subscriptionID ? [{ id, tags }] : []);

  const passAt = (succeededAtMs) => (blobs) =>
    writeHeartbeat({ blobs }, "shop", undefined, {
      startedAtMs: 0,
      durationMs: 0,
      failures: 0,
      warnings: [],
      machines: 2,
      succeededAtMs,
    });
  const removing = (blobs) => {
    const removals = { a: { machineId: VM, claim: "a", claimUid: "u", reason: "", sinceMs: 0, drain: false } };
    return blobs.write("clusters/shop/ledger.json", JSON.stringify({ version: 1, value: { removals } }), "any");
  };

  /** The second subscription is retired, which changes nothing. */
  async function remove({ prepare = () => undefined, ...answers }) {
    const { blobs, setScopes } = await registry();
    await setScopes(HOME);
    await prepare(blobs);
    const cloud = { search: () => found([]), machine: () => found({ tags }), part: () => found({ tags }), ...answers };
    const error = await removeCluster({ installation: "one", blobs, cloud, nowMs: () => NOW_MS }, "shop").catch(String);
    return { error, left: await blobs.list("") };
  }

  test.each([
    ["a VM remains", { search: listing(VM) }, /still has machines.*virtualmachines\/a/],
    ["only a NIC remains", { search: listing(NIC), machine: undefined }, /still has.*networkinterfaces\/a/],
    ["the last pass knew of machines that no list shows yet", { prepare: passAt(NOW_MS) }, /still has 2 machines/],
    ["only the ledger knows of one", { prepare: removing }, /still has machines/],
    ["a subscription cannot be listed", { search: () => UNKNOWN }, /Cannot tell.*403/],
    ["a machine cannot be read", { search: listing(VM), machine: () => UNKNOWN }, /Cannot tell.*403/],
  ])("is refused while %s", async (_, world, pattern) => {
    const { error, left } = await remove(world);
    expect(error).toMatch(pattern);
    expect(left).toContain("registry/shop.json");
  });

  test.each([
    ["a list is out of date", { search: listing(VM), machine: () => ({ state: "absent" }), prepare: removing }],
    ["the machine is no longer ours", { search: listing(VM), machine: () => found({ tags: {} }) }],
    ["the last pass that knew of machines was long ago", { prepare: passAt(0) }],
  ])("takes its entry and its state when %s", async (_, world) => {
    expect(await remove(world)).toEqual({ error: undefined, left: [] });
  });
});
