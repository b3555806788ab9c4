import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stringify } from "yaml";
import { clusterAccess } from "../../../shared/kube/access.ts";
import { loadKubeConfig } from "../../../shared/kube/local-config.ts";
import { credentialsIn } from "../../../shared/kube/stored-kubeconfig.ts";
import { json, useServer } from "./server.ts";

const api = useServer();
const kubeconfig = (user) =>
  stringify({
    clusters: [{ name: "c", cluster: { server: "https://ignored.example" } }],
    users: [{ name: "u", user }],
  });
const clusterWith = (fields) => ({ name: "prod", server: api.url, ca: api.ca, ...fields });
const accept = (token) =>
  (api.answer = (response, _, { headers }) =>
    json(response, { metadata: {} }, headers.authorization === `Bearer ${token}` ? 200 : 401));

test("a stored kubeconfig is read once, and again when its token is refused", async () => {
  const vault = { token: "old", reads: 0, nowMs: 0 };
  const secret = async () => (vault.reads++, kubeconfig({ token: vault.token }));
  const access = clusterAccess({ secret, nowMs: () => vault.nowMs });
  const read = () => access.kube(clusterWith({ access: { kind: "kubeconfig", secretUrl: "s" } })).get("Node", "a");

  accept("old");
  await read();
  await read();
  expect(vault.reads).toBe(1);

  accept("new");
  Object.assign(vault, { token: "new", nowMs: 60_000 });
  await read();
  expect(vault.reads).toBe(2);

  accept("neither");
  await expect(read()).rejects.toMatchObject({ status: 401 });
  expect(vault.reads).toBe(2);
});

describe("an Entra token", () => {
  const read = (server, aksID) =>
    clusterAccess({
      aksServer: async () => server,
      aksToken: async () => ({ token: "entra", expiresOnTimestamp: 3_600_000 }),
      nowMs: () => 0,
    })
      .kube(clusterWith({ access: { kind: "entra" }, aksID }))
      .get("Node", "a");

  test("goes to the address that Azure gives", async () => {
    accept("entra");
    expect(await read(api.url, "id")).toMatchObject({ kind: "Node" });
  });

  test("goes nowhere else", async () => {
    await expect(read("https://real.example", "id")).rejects.toThrow("no token was sent");
    await expect(read(api.url, undefined)).rejects.toThrow("has no aksID");
    expect(api.requests).toEqual([]);
  });
});

test.each(["exec", "auth-provider", "token-file", "tokenFile", "client-certificate", "client-key", "as"])(
  "a kubeconfig with %s is refused",
  async (field) => {
    await expect(credentialsIn(kubeconfig({ token: "t", [field]: "x" }), "vault")).rejects.toThrow(`has "${field}"`);
  },
);

test("an inline client certificate is decoded", async () => {
  const text = kubeconfig({ "client-certificate-data": btoa("CERT"), "client-key-data": btoa("KEY") });
  expect(await credentialsIn(text, "vault")).toEqual({ cert: "CERT", key: "KEY" });
});

test("a malformed kubeconfig is not quoted", async () => {
  await expect(credentialsIn("users: [token: hunter2: {", "vault")).rejects.toThrow(
    new Error("vault does not hold a kubeconfig. Store the file's YAML as it is."),
  );
});

test("nor is a malformed kubeconfig file, since the relay logs the error", () => {
  const folder = mkdtempSync(join(tmpdir(), "joinery-kubeconfig-"));
  const file = join(folder, "config");
  try {
    writeFileSync(file, "users:\n- name: u\n  user:\n    token: s3cret\n   oops: [\n");
    expect(() => loadKubeConfig([file])).toThrow(/indentation/);
    expect(() => loadKubeConfig([file])).not.toThrow(/s3cret/);
  } finally {
    rmSync(folder, { recursive: true });
  }
});
