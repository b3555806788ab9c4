import { readdirSync, readFileSync } from "node:fs";
import { parse } from "yaml";
import { PLATFORM_SETTINGS, readSettings, REQUIRED_SETTINGS } from "../../functions/settings.ts";
import { compileBicep } from "../../scripts/bicep.ts";
import { CONTAINER } from "../../shared/state/blobs.ts";
import { QUEUE } from "../../shared/state/queue.ts";

const read = (path) => readFileSync(path, "utf8");
let main, subscription;

// The first run fetches Bicep.
beforeAll(async () => {
  main = await compileBicep("infra/main.bicep");
  subscription = await compileBicep("infra/subscription.bicep");
}, 600_000);

const resourcesOf = (template) =>
  Object.values(template.resources).flatMap((each) =>
    each.properties?.template ? resourcesOf(each.properties.template) : [each],
  );
const ofType = (template, type) => resourcesOf(template).filter((each) => each.type.endsWith(type) && !each.existing);

test("every setting that the app requires is set", () => {
  const [app] = ofType(main, "Web/sites");
  const names = app.properties.siteConfig.appSettings.map(({ name }) => name);
  expect(names).toEqual(expect.arrayContaining(REQUIRED_SETTINGS));
  // Azure sets the rest, given an identity.
  expect(app.identity.type).toBe("UserAssigned");
  for (const name of [...REQUIRED_SETTINGS, ...PLATFORM_SETTINGS]) expect(() => readSettings({})).toThrow(name);
});

test("the app runs on Node 22, which Bicep does not check", () => {
  expect(ofType(main, "Web/sites")[0].properties.functionAppConfig.runtime).toEqual({ name: "node", version: "22" });
});

test("an instance takes as many HTTP calls as host.json says", () => {
  const { triggers } = ofType(main, "Web/sites")[0].properties.functionAppConfig.scaleAndConcurrency;
  expect(triggers.http.perInstanceConcurrency).toBe(
    JSON.parse(read("host.json")).extensions.http.maxConcurrentRequests,
  );
});

test("storage takes no keys, and has the container and the queues that the code uses", () => {
  expect(ofType(main, "storageAccounts")[0].properties.allowSharedKeyAccess).toBe(false);
  const names = [...ofType(main, "/containers"), ...ofType(main, "/queues")].map(({ name }) => name).join();
  for (const name of [CONTAINER, QUEUE, `${QUEUE}-poison`]) expect(names).toContain(`'${name}')`);
});

test("the committed roles are those that the Bicep compiles to (else run `npm run roles`)", () => {
  const committed = JSON.parse(read("infra/modules/roles.json")).resources;
  expect(committed.map((role) => role.properties)).toEqual(
    ofType(subscription, "roleDefinitions").map((role) => role.properties),
  );
});

test("each action has a reason and no wildcard, and those on the whole subscription only read", () => {
  const roles = ofType(subscription, "roleDefinitions").map((role) => role.properties);
  const source = read("infra/modules/roles.bicep");
  for (const action of roles.flatMap((role) => role.permissions[0].actions)) {
    expect(source).toContain(`'${action}' // `);
    expect(action).not.toContain("*");
  }
  const { actions } = roles.find(({ roleName }) => roleName.includes("Reader")).permissions[0];
  expect(actions.filter((action) => !action.endsWith("/read"))).toEqual([]);
});

test("the alerts look for lines that the code logs", () => {
  const files = readdirSync("shared", { recursive: true }).filter((file) => file.endsWith(".ts"));
  const code = files.map((file) => read(`shared/${file}`)).join();
  const lines = [...read("infra/modules/alerts.bicep").matchAll(/said (?:==|in \()([^)\n]*?")(?=[) \n])/g)];
  const messages = new Set(lines.flatMap(([, quoted]) => quoted.match(/"[^"]+"/g) ?? []));
  expect(messages.size).toBe(4);
  for (const message of messages) expect([message, code.includes(message)]).toEqual([message, true]);
});

test("azd can set every parameter, with the same defaults, and finds the app", () => {
  const { parameters } = JSON.parse(read("infra/main.parameters.json"));
  expect(Object.keys(parameters).sort()).toEqual(Object.keys(main.parameters).sort());
  for (const [name, { value }] of Object.entries(parameters)) {
    const [, variable, fallback = ""] = /^\$\{(\w+)(?:=(.*))?\}$/.exec(value);
    expect(fallback).toBe(String(main.parameters[name].defaultValue ?? ""));
    expect(read("docs/deploy.md")).toContain(variable);
  }
  const [service] = Object.keys(parse(read("azure.yaml")).services);
  expect(ofType(main, "Web/sites")[0].tags).toContain(`'azd-service-name', '${service}'`);
});

test("onboarding reads only what the deployment gives", () => {
  const wanted = [...read("scripts/onboard.ts").matchAll(/output\("(JOINERY_\w+)"\)/g)].map(([, name]) => name);
  expect(wanted).not.toEqual([]);
  expect(Object.keys(main.outputs)).toEqual(expect.arrayContaining(wanted));
});

test("the registry keeps its versions, and no other blob of the app's does for long", () => {
  expect(ofType(main, "/blobServices")[0].properties.isVersioningEnabled).toBe(true);
  const rules = ofType(main, "/managementPolicies")[0].properties.policy.rules.map(({ definition }) => definition);
  const covers = (some, path) =>
    some.some(({ filters }) => filters.prefixMatch.some((prefix) => `${CONTAINER}/${path}`.startsWith(prefix)));
  const pruning = rules.filter(({ actions }) => actions.version?.delete);
  const expiring = rules.filter(({ actions }) => actions.baseBlob?.delete);
  for (const name of readdirSync("test/fixtures/blobs")) {
    const { path } = JSON.parse(read(`test/fixtures/blobs/${name}`));
    expect([path, path.startsWith("registry/") ? !covers(rules, path) : covers(pruning, path)]).toEqual([path, true]);
    // No pass or sweep deletes these, and all else would be missed.
    const expires = /^(journal|regions|throttles)\//.test(path);
    expect([path, covers(expiring, path)]).toEqual([path, expires]);
  }
});
