import { execFile, execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pricesIn, skusIn } from "../../sandbox/catalog/catalog.ts";
import { clientFor } from "../../sandbox/http.ts";
import { classIn, deployment, onDemandPool } from "../../sandbox/simulate/builders.ts";
import { ROOT } from "../../scripts/paths.js";
import { buildCatalog } from "../../shared/catalog/catalog.ts";
import { sumOf } from "../../shared/util/figures.ts";
import { HOUR } from "../../shared/util/time.ts";
import { sharedSandbox, temporaryDir, waitFor } from "./support.ts";

const world = sharedSandbox();

/** The built command, told of the app as it would be of a deployment. */
function joinery(args: string[], key = world.info.functionsKey, more = {}) {
  const env = { JOINERY_APP_URL: world.info.functionsUrl, JOINERY_KEY: key, NODE_EXTRA_CA_CERTS: world.info.caFile };
  return new Promise((resolve) =>
    execFile(
      process.execPath,
      [join(ROOT, "dist/cli/main.js"), ...args],
      { env: { ...env, JOINERY_CATALOGS: "/nonexistent", ...more } },
      (error, stdout, stderr) => resolve({ code: error?.code ?? 0, stdout, stderr }),
    ),
  );
}

const json = async (...args: string[]) => JSON.parse(await world.joinery([...args, "-o", "json"]));

test("status, explain and journal tell of a pod that runs and of one that cannot", async () => {
  await world.apply(classIn("default", world.info.scopes[0]), onDemandPool());
  await Promise.all([world.deploy("web", 1), world.deploy("huge", 1, { cpu: "500" })]);
  const [{ spec, metadata }] = await world.running("web", 1);
  const [huge] = await world.pods("huge");

  const cluster = await waitFor("status has the pod on its node", async () => {
    await world.control({ kind: "tick" });
    const [found] = (await json("status", "--cluster", "sandbox")).clusters;
    return found.totals?.requested.pods === 1 && found;
  });
  expect(cluster).toMatchObject({ health: "ok", nodes: [{ name: spec.nodeName, size: world.made()[0].size.name }] });

  const [status, pending, node, journal, missing] = await Promise.all([
    joinery(["status"]),
    joinery(["explain", "pod", huge.metadata.name, "-n", "default"]),
    json("explain", "node", spec.nodeName),
    joinery(["journal"]),
    joinery(["explain", "nodeclaim", "nothing"]),
  ]);
  expect(status).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/1 node \(1 by Joinery\)[^]*Needs 500 CPU[^]*regional/),
  });
  expect(pending).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/cannot be placed[^]*general: Needs 500 CPU[^]*kube-scheduler says/),
  });
  expect(node.origin.purpose).toMatch(metadata.name);
  expect(journal.stdout).toMatch("Runner-up: Standard_");
  expect(missing).toMatchObject({ code: 1, stdout: "", stderr: expect.stringMatching("has no nodeclaim nothing") });

  const pools = ["-f", join(ROOT, "examples/sandbox.yaml")];
  const replayed = await waitFor("the recorded day has both workloads", async () => {
    await world.control({ kind: "tick" });
    const { code, stdout } = await joinery(["replay", ...pools, "--cluster", "sandbox", "-o", "json"]);
    const workloads = code === 0 ? JSON.parse(stdout).pods.map(({ workload }) => workload) : [];
    return workloads.length > 1 && workloads.sort();
  });
  expect(replayed).toEqual([expect.stringMatching(/^default\/huge@\w+$/), expect.stringMatching(/^default\/web@\w+$/)]);
});

test("doctor passes on the chart's and the roles' own permissions, and finds one that is taken away", async () => {
  await world.apply(classIn("default", world.info.scopes[0]), onDemandPool());
  await waitFor("the pool is ready", async () => (await world.list("NodePool"))[0].status?.conditions);
  const { checks } = await json("doctor");
  expect(checks.filter(({ result }) => result !== "ok").map(({ check }) => check)).toEqual(["settings"]);

  const path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/joinery-app";
  const { admin } = world.cluster.plane;
  const { rules } = await admin.call("GET", path);
  await admin.call("PATCH", path, {
    body: { rules: rules.filter(({ resources }) => !resources?.includes("pods/eviction")) },
  });
  const broken = await joinery(["doctor"]).finally(() => admin.call("PATCH", path, { body: { rules } }));
  expect(broken).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/failed +permissions.*pods\/eviction.*\n +Cure: /),
  });
});

test("the launch test spends nothing unasked, and then confirms the assumptions on a node that it removes", async () => {
  await world.apply(classIn("default", world.info.scopes[0]), onDemandPool());
  await waitFor("the pool is ready", async () => (await world.list("NodePool"))[0].status?.conditions);
  const made = world.made().length;
  await expect(world.joinery(["doctor", "--launch-test", "general"])).rejects.toThrow(/an hour[^]*Add --yes/);
  expect(world.made()).toHaveLength(made);

  const { healthy, checks } = await json("doctor", "--launch-test", "general", "--yes");
  const confirmed = checks.filter(({ result }) => result === "ok").map(({ check }) => check);
  expect(confirmed).toEqual(expect.arrayContaining(["image", "join", "create-only", "delete", "parts", "clean-up"]));
  expect([healthy, world.made().length]).toEqual([true, made + 1]);
});

test("spend is what the stand-in bills for the machines so far, and the rows add up", async () => {
  await world.apply(classIn("default", world.info.scopes[0]), onDemandPool());
  await world.deploy("web", 1);
  await world.running("web", 1);
  const { total, idle, rows, toMs } = await waitFor("the pod has a share", async () => {
    await world.control({ kind: "tick" });
    const spend = await json("spend", "--by", "namespace", "--until", "2s");
    const { lastPassAtMs } = (await json("status")).clusters[0];
    return (
      spend.rows.length > 0 && lastPassAtMs > spend.toMs && json("spend", "--until", new Date(spend.toMs).toISOString())
    );
  });
  const { location } = world.info.scopes[0];
  const catalog = buildCatalog(location, skusIn(location), pricesIn(location));
  const bill = sumOf(world.azure.machinesEverMade(), (machine) => {
    const { prices } = catalog.sizes.find(({ name }) => name === machine.size.name);
    return (
      (prices["on-demand"] * Math.max(0, Math.min(machine.deletedAtMs ?? toMs, toMs) - machine.createdAtMs)) / HOUR
    );
  });
  expect(total / bill).toBeCloseTo(1, 2);
  expect(idle + sumOf(rows, ({ dollars }) => dollars)).toBeCloseTo(total, 9);
});

test("catalog, plan --repack and a kustomize folder work with nothing but a kubeconfig and kubectl", async () => {
  await world.apply(classIn("default", world.info.scopes[0]), onDemandPool());
  await world.deploy("web", 1);
  await world.running("web", 1);
  const folder = temporaryDir();
  const env = { JOINERY_CATALOGS: folder, KUBECONFIG: join(world.dir, "kubeconfig"), PATH: join(world.dir, "bin") };
  const answer = async (...args: string[]) => JSON.parse((await joinery([...args, "-o", "json"], "", env)).stdout);

  const { location } = world.info.scopes[0];
  expect((await answer("catalog", "--region", location, "--sandbox", world.dir)).sizes).toBe(skusIn(location).length);
  const { presentNodes, presentPricePerHour, notes } = await answer("plan", "--repack");
  expect(presentNodes).toContainEqual(expect.objectContaining({ stays: true, reason: expect.stringMatching("Never") }));
  expect(presentPricePerHour).toBeGreaterThan(0);
  expect(notes.at(-1)).toMatch("a sandbox's");

  const kubectl = (line: string) => String(execFileSync(join(world.dir, "bin/kubectl"), line.split(" "))).trim();
  kubectl("create serviceaccount viewer");
  const config = JSON.parse(kubectl("config view --raw -o json"));
  config.users[0].user = { token: kubectl("create token viewer") };
  writeFileSync(join(folder, "viewer"), JSON.stringify(config));
  const asViewer = () => joinery(["plan", "--repack", "--kubeconfig", join(folder, "viewer")], "", env);
  expect(await asViewer()).toMatchObject({ code: 1, stderr: expect.stringMatching("right to list nodes and pods") });
  kubectl("create clusterrole viewer --verb=list --resource=nodes,pods");
  kubectl("create clusterrolebinding viewer --clusterrole=viewer --serviceaccount=default:viewer");
  expect(await asViewer()).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/may not list [^.]*poddisruptionbudgets/),
  });

  const files = {
    "base/kustomization.yaml": { resources: ["web.yaml"] },
    "base/web.yaml": deployment("web", 1),
    "prod/kustomization.yaml": { resources: ["../base"], patches: [{ path: "more.yaml" }] },
    "prod/more.yaml": { ...deployment("web", 1), spec: { replicas: 3 } },
  };
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, "app", name)), { recursive: true });
    writeFileSync(join(folder, "app", name), JSON.stringify(content));
  }
  expect((await answer("plan", "-f", join(folder, "app"))).nodeClaims.flatMap(({ pods }) => pods)).toHaveLength(3);
  rmSync(folder, { recursive: true });
});

test("without the key nothing is told, and the page holds no data", async () => {
  const [status, doctor] = await Promise.all([
    joinery(["status"], "wrong"),
    joinery(["doctor", "-o", "json"], "wrong"),
  ]);
  expect(status).toMatchObject({ code: 1, stdout: "", stderr: expect.stringMatching("refused the key") });
  expect([doctor.code, JSON.parse(doctor.stdout).healthy]).toEqual([1, false]);

  const app = clientFor(world.info.functionsUrl, readFileSync(world.info.caFile, "utf8"));
  await expect(app.call("GET", "/api/status")).rejects.toMatchObject({ status: 401 });
  await expect(app.call("GET", `/api/status?code=${world.info.functionsKey}`)).rejects.toMatchObject({ status: 400 });
  const page = await app.call("GET", "/api/dashboard").finally(app.close);
  expect(page).toMatch("<title>Joinery</title>");
  expect(page).not.toMatch(/sandbox|127\.0\.0\.1/);
});
