import { parse, stringify } from "yaml";
import { planApply, writePlanned } from "../../../cli/cluster/apply.ts";
import { diffLines } from "../../../cli/cluster/diff.ts";
import { readAll } from "../../../cli/cluster/entries.ts";
import { entriesIn, fileOf } from "../../../cli/cluster/file.ts";
import { UsageError } from "../../../cli/errors.ts";
import { BlobStore } from "../../../sandbox/simulate/storage.ts";
import { addCluster, readCluster, setPaused, updateCluster } from "../../../shared/reconcile/store/registry.ts";
import fixture from "../../fixtures/blobs/cluster.json" with { type: "json" };

const SUBSCRIPTION = "aaaaaaaa-0000-4000-8000-000000000001";
const lab = (more = {}) => ({
  name: "lab",
  uid: "1",
  server: "https://lab.invalid",
  ca: "-----BEGIN CERTIFICATE-----\r\nMIIB\r\n-----END CERTIFICATE-----\r\n",
  access: { secretUrl: "https://vault.invalid/secrets/lab" },
  defaults: { subscriptionID: SUBSCRIPTION, resourceGroup: "nodes", location: "westus2" },
  ...more,
});

function registry() {
  const store = new BlobStore({ nowMs: 0 });
  const deployment = { blobs: store.asOperator() };
  const plan = async (text) => planApply(deployment, entriesIn([{ name: "fleet.yaml", text }]));
  async function applyText(text) {
    const result = await plan(text);
    await writePlanned(deployment, result.planned);
    return { ...result, diff: result.planned.flatMap(({ changes }) => diffLines(changes)) };
  }
  return {
    ...deployment,
    deployment,
    plan,
    applyText,
    apply: (...clusters) => applyText(stringify({ clusters })),
    stored: () => store.list("").map((path) => store.read(path)),
    read: (name = "lab") => readCluster(deployment.blobs, name),
  };
}

test("a second apply writes nothing, and neither does a plan", async () => {
  const { apply, plan, stored } = registry();
  await apply(lab());
  const before = stored();
  expect((await apply(lab())).diff).toEqual([]);
  await plan(stringify({ clusters: [lab({ mode: "observe" }), lab({ name: "b", uid: "2" })] }));
  expect(stored()).toEqual(before);
});

test.each([
  ["YAML", fileOf],
  ["JSON", (clusters) => JSON.stringify({ clusters })],
])("what list prints as %s changes nothing, and fills an empty registry alike", async (_, print) => {
  const [first, second] = [registry(), registry()];
  const { value } = fixture.content;
  await addCluster(first.blobs, { ...value, aksID: undefined });
  await first.apply(lab({ name: "no", caps: { nodes: 0 } }));
  const text = print((await readAll(first.deployment)).clusters);
  const before = first.stored();
  await first.applyText(text);
  expect(first.stored()).toEqual(before);

  await second.applyText(text);
  const scopes = value.scopes.filter(({ retired }) => !retired);
  expect(await second.read("main")).toEqual({ ...(await first.read("main")), scopes, orphansConfirmedAt: undefined });
  expect(await second.read("no")).toEqual(await first.read("no"));
});

test("an AKS entry from before machines is printed with agent pools, and stays as it is", async () => {
  const { blobs, deployment, applyText } = registry();
  await addCluster(blobs, { ...fixture.content.value, aksID: `/subscriptions/${SUBSCRIPTION}/aks` });
  const text = fileOf((await readAll(deployment)).clusters);
  expect(parse(text).clusters[0].aksNodes).toBe("agent-pools");
  expect((await applyText(text)).diff).toEqual([]);
});

test("silence puts back a setting's default and retires a scope, but keeps identity, mode and other clusters", async () => {
  const { apply, read } = registry();
  const settings = { mode: "observe", caps: { nodes: 5 }, pollInterval: "5s", scopes: [`${SUBSCRIPTION}/spare`] };
  await apply(lab(settings), lab({ name: "other", uid: "2" }));
  const { diff, unlisted } = await apply({ name: "lab" });

  expect(diff).toEqual([
    "- caps.nodes: 5",
    "- pollInterval: 5s",
    "+ pollInterval: 1m",
    `- scopes: ${SUBSCRIPTION}/spare`,
    `+ scopes: ${SUBSCRIPTION}/spare (retired)`,
  ]);
  expect(await read()).toMatchObject({ ...lab(), mode: "observe", scopes: [{}, { retired: true }] });
  expect([unlisted, (await read("other")).uid]).toEqual([["other"], "2"]);
  expect((await apply({ name: "lab" })).diff).toEqual([]);
});

test("no file undoes a pause or a confirmation, even one made while it is being applied", async () => {
  const { apply, plan, blobs, deployment, read } = registry();
  const recorded = { orphansConfirmedAt: "2026-01-01T00:00:00Z", commitments: true };
  await apply(lab());
  await updateCluster(blobs, "lab", (entry) => ({ ...entry, ...recorded }));
  const stale = lab({ caps: { nodes: 1 }, orphansConfirmedAt: "2030-01-01T00:00:00Z" });
  const { planned } = await plan(stringify({ clusters: [stale] }));
  await setPaused(blobs, "lab", true, 0);
  await writePlanned(deployment, planned);

  expect(await read()).toMatchObject({ ...recorded, pausedAt: "1970-01-01T00:00:00Z", caps: { nodes: 1 } });
  expect(planned[0].notes).toEqual([expect.stringContaining("orphansConfirmedAt is ignored")]);
});

test.each([
  [{ pollinterval: "5s" }, "pollinterval is not a field. Write pollInterval"],
  [{ caps: { node: 5 } }, "caps.node is not a field"],
  [{ caps: { nodes: -1 } }, "caps.nodes: "],
  [{ caps: 5 }, "caps: "],
  [{ scopes: ["nodes"] }, "must be SUBSCRIPTION_ID/RESOURCE_GROUP"],
  [{ defaults: { location: "westus2" } }, "defaults.subscriptionID is needed"],
  [{ aksNodes: "machines" }, "aksNodes is for AKS"],
  [{ access: null }, "Say how the app signs in"],
  [{ access: { kind: "entra", secretUrl: "https://vault.invalid/a" } }, "access.kind must be"],
  [{ uid: null }, "Name its context"],
  [{ uid: "1" }, "registered already, as lab"],
  [{ name: "lab" }, "is given twice"],
  [{ name: "../B" }, "lower-case letters"],
  [{ token: "hunter2" }, "token is not a field"],
  [{ access: { secretUrl: "https://vault.invalid/a", token: "hunter2" } }, "access.token is not a field"],
  [{ ca: "-----BEGIN PRIVATE KEY-----\nhunter2" }, "ca holds a private key"],
  [{ server: "https://me:hunter2@b.invalid" }, "server holds a password"],
])("the entry %j is refused, and nothing changes", async (fields, message) => {
  const { apply, stored } = registry();
  await apply(lab());
  const before = stored();
  const error = await apply(lab({ mode: "observe" }), lab({ name: "b", uid: "2", ...fields })).catch((each) => each);

  expect(error).toBeInstanceOf(UsageError);
  expect(error.message).toMatch(/^fleet.yaml: cluster /);
  expect(error.message).toContain(message);
  expect(error.message).not.toContain("hunter2");
  expect(stored()).toEqual(before);
});
