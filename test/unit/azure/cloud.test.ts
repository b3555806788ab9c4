import { createHash } from "node:crypto";
import { cloudOver } from "../../../shared/azure/cloud.ts";
import { managedIdentity } from "../../../shared/azure/credential.ts";
import { UNHELD_SSH_KEY } from "../../../shared/azure/vm.ts";
import { AKS, AWAY, HOME, memoryBlobs, poolSpec, vmId, vmSpec } from "./fixtures.ts";

const ok = (body = {}, headers = {}) => ({ status: 200, headers, body });
const failure = (status, code, message = "", { headers = {}, details } = {}) => ({
  status,
  headers,
  body: { error: { code, message, details } },
});
const tooMany = (seconds, headers) =>
  failure(429, "OperationNotAllowed", "Too many requests.", {
    headers: { "retry-after": String(seconds), ...headers },
    details: [{ code: "TooManyRequests" }],
  });

/** A Cloud whose Azure is the given function. Each `instance()` shares only its Blob storage and clock. */
function answering(answer, blobs = memoryBlobs()) {
  const clock = { nowMs: 1_000_000 };
  const calls = [];
  const send = async (call) => {
    calls.push(call);
    return answer(call, calls.length);
  };
  const instance = () => cloudOver(send, blobs, () => clock.nowMs);
  return { cloud: instance(), instance, calls, clock, blobs };
}

describe("reading answers", () => {
  test.each([
    ["absent", failure(404, "ResourceNotFound")],
    ["absent", failure(404, "ResourceGroupNotFound")],
    ["unknown", failure(404, "SubscriptionNotFound")],
    ["unknown", failure(404, "InvalidResourceType")],
    ["unknown", { status: 404, headers: {}, body: "<html>Not Found</html>" }],
    ["unknown", failure(403, "AuthorizationFailed")],
    ["unknown", failure(500, "ResourceNotFound")],
    ["unknown", { status: 0, headers: {} }],
    ["unknown", ok(null)],
    ["unknown", ok({ id: "no properties" })],
  ])("a machine is %s after %j", async (state, answer) => {
    expect((await answering(() => answer).cloud.machine(vmId("a"))).state).toBe(state);
  });

  test.each([
    ["refused", failure(409, "OperationNotAllowed", "exceeding approved standardDSv5Family Cores quota")],
    ["throttled", tooMany(5)],
    ["throttled", failure(429, "RetryableErrorDueToAnotherOperation")],
    [
      "throttled",
      { status: 409, headers: {}, body: { code: "OperationNotAllowed", message: "Another operation is in progress" } },
    ],
    ["exists", failure(412, "PreconditionFailed")],
    ["exists", failure(409, "PropertyChangeNotAllowed")],
    ["unknown", failure(401, "ExpiredAuthenticationToken")],
    ["unknown", failure(408, "RequestTimeout")],
    ["unknown", failure(503, "ServiceUnavailable")],
  ])("a create is %s after %j", async (state, answer) => {
    for (const spec of [vmSpec("a"), poolSpec("a")]) {
      expect((await answering(() => answer).cloud.create(spec)).state).toBe(state);
    }
  });

  test("a batch in which one machine must wait has made the others", async () => {
    const details = [{ target: "b", code: "AnotherOperationInProgress" }];
    const { cloud } = answering(() => failure(400, "BatchMachineClientError", "", { details }));
    const create = (name, mayBatch) =>
      cloud.create(poolSpec(name, { kind: "aksMachine", id: `${AKS}/agentPools/jynode/machines/${name}`, mayBatch }));
    const results = await Promise.all([create("a", true), create("b", true), create("unsent", false)]);
    expect(results.map(({ state }) => state)).toEqual(["accepted", "throttled", "throttled"]);
  });

  test("a delete is not done just because the subscription cannot be found", async () => {
    const result = await answering(() => failure(404, "SubscriptionNotFound")).cloud.delete(vmId("a"));
    expect(result).toMatchObject({ state: "refused", error: { code: "SubscriptionNotFound" } });
  });

  test("a refusal has the most specific code and all the words", async () => {
    const answer = failure(400, "BadRequest", "No.", { details: [{ code: "SubnetIsFull", message: "It is full." }] });
    expect((await answering(() => answer).cloud.create(vmSpec("a"))).error).toEqual({
      code: "SubnetIsFull",
      message: "No. It is full.",
      status: 400,
    });
  });

  test.each([400, 500])("custom data that Azure quotes in a %i goes no further", async (status) => {
    const spec = vmSpec("a");
    const encoded = Buffer.from(spec.customData).toString("base64");
    const echo = `'${encoded}', '${encoded.slice(0, 40)}...', ${JSON.stringify(spec.customData)}, abcdef.0123456789abcdef is bad`;
    const said = JSON.stringify(await answering(() => failure(status, "InvalidParameter", echo)).cloud.create(spec));
    expect(said).toContain("is bad");
    for (const secret of ["0123456789abcdef", "runcmd", encoded.slice(0, 20)]) expect(said).not.toContain(secret);
  });

  test.each([
    `/subscriptions/${HOME.subscriptionID}/resourceGroups/${HOME.resourceGroup}`,
    HOME.vnetSubnetID,
    `${vmId("a")}/../b`,
    `${vmId("a")}?x=1`,
  ])("%s is never sent to be deleted", async (id) => {
    const { cloud, calls } = answering(() => ok());
    expect((await cloud.delete(id)).state).toBe("refused");
    expect(calls).toEqual([]);
  });

  test("a failed page of prices makes the catalog unknown", async () => {
    const { cloud } = answering(({ operation, link }) => {
      if (operation === "listSkus") return ok({ value: [{ name: "Standard_D2s_v5" }] });
      return link
        ? failure(500, "Oops")
        : ok({ Items: [], NextPageLink: "https://prices.invalid/api/retail/prices?$skip=1" });
    });
    expect(await cloud.catalog(HOME)).toMatchObject({
      state: "unknown",
      reason: expect.stringContaining("price list"),
    });
  });

  test("a search that was cut short is unknown", async () => {
    const { cloud } = answering(() => ok({ data: [], resultTruncated: "true" }));
    expect((await cloud.search([HOME], {})).state).toBe("unknown");
  });
});

describe("pacing", () => {
  test("Retry-After holds every instance, in that subscription and for that kind of call alone", async () => {
    const { cloud, instance, calls, clock } = answering((_, count) => (count === 1 ? tooMany(1200) : ok()));
    const retryAtMs = clock.nowMs + 1_200_000;
    expect(await cloud.create(vmSpec("a"))).toMatchObject({ state: "throttled", retryAtMs });

    const other = instance();
    clock.nowMs = retryAtMs - 1;
    expect(await other.create(vmSpec("b"))).toMatchObject({ state: "throttled", retryAtMs });
    expect(calls).toHaveLength(1);
    expect((await other.delete(vmId("a"))).state).toBe("accepted");
    expect((await other.create(vmSpec("b", { scope: AWAY }))).state).toBe("accepted");
    clock.nowMs = retryAtMs;
    expect((await other.create(vmSpec("b"))).state).toBe("accepted");
  });

  test("one VM's limit holds only that VM", async () => {
    const policies = "Microsoft.Compute/DeleteVMResource;0,Microsoft.Compute/DeleteVMSubscriptionMaximum;1400";
    const { cloud, calls } = answering(({ path }) =>
      path === vmId("a") ? tooMany(60, { "x-ms-ratelimit-remaining-resource": policies }) : ok(),
    );
    const states = [];
    for (const name of ["a", "a", "b"]) states.push((await cloud.delete(vmId(name))).state);
    expect(states).toEqual(["throttled", "throttled", "accepted"]);
    expect(calls).toHaveLength(2);
  });

  describe("AKS's own limits", () => {
    const throttled = { status: 429, headers: { "retry-after": "60" }, body: { code: "Throttled" } };
    const [a, b] = [poolSpec("a"), poolSpec("b")];

    test("on writing one pool hold only that pool", async () => {
      const { cloud, calls } = answering(({ path }) => (path === a.id ? throttled : ok()));
      const states = [];
      for (const spec of [a, a, b, vmSpec("c")]) states.push((await cloud.create(spec)).state);
      expect(states).toEqual(["throttled", "throttled", "accepted", "accepted"]);
      expect(calls).toHaveLength(3);
    });

    test("on reading hold every pool, and no VM", async () => {
      const { cloud, calls } = answering(({ path }) => (path === a.id ? throttled : failure(404, "NotFound")));
      const states = [];
      for (const id of [a.id, b.id, vmId("c")]) states.push((await cloud.machine(id)).state);
      expect(states).toEqual(["unknown", "unknown", "absent"]);
      expect(calls).toHaveLength(2);
    });
  });

  test("a burst of refusals costs a few blob calls", async () => {
    const { cloud, blobs } = answering(() => tooMany(30));
    await Promise.all(Array.from({ length: 100 }, (_, index) => cloud.create(vmSpec(`vm${index}`))));
    expect(blobs.counts).toEqual({ read: 2, write: 1 });
  });

  test("with Blob storage down, calls go on and this instance still obeys", async () => {
    const down = () => Promise.reject(new Error("down"));
    const { cloud, calls } = answering(() => tooMany(30), { read: down, write: down });
    for (const name of ["a", "b"]) expect((await cloud.create(vmSpec(name))).state).toBe("throttled");
    expect(calls).toHaveLength(1);
  });

  test("calls pause when ARM says that few are left", async () => {
    const { cloud, calls, clock } = answering(() => ok({}, { "x-ms-ratelimit-remaining-subscription-writes": "2" }));
    await cloud.create(vmSpec("a"));
    const { state, retryAtMs } = await cloud.create(vmSpec("b"));
    expect([state, calls.length]).toEqual(["throttled", 1]);
    clock.nowMs = retryAtMs;
    expect((await cloud.create(vmSpec("b"))).state).toBe("accepted");
  });

  test("when Resource Graph runs low, a search under way ends and the next one waits", async () => {
    const low = { "x-ms-user-quota-remaining": "2", "x-ms-user-quota-resets-after": "00:00:04" };
    const { cloud, clock } = answering((_, count) =>
      ok({ data: [], $skipToken: count === 1 ? "more" : undefined }, low),
    );
    expect((await cloud.search([HOME], {})).state).toBe("found");
    expect(await cloud.search([HOME], {})).toMatchObject({ state: "unknown", retryAtMs: clock.nowMs + 4000 });
  });
});

test("the key used when none is given is a hash, and so has no known private half", () => {
  const key = Buffer.from(UNHELD_SSH_KEY.split(" ")[1], "base64").subarray(-32);
  expect(key).toEqual(createHash("sha256").update("Nobody holds this key").digest());
});

test.each(["IDENTITY_ENDPOINT", "IDENTITY_HEADER"])("without %s no credential is made", (name) => {
  const before = process.env;
  process.env = { IDENTITY_ENDPOINT: "http://127.0.0.1:1", IDENTITY_HEADER: "header", [name]: "" };
  try {
    expect(() => managedIdentity("client")).toThrow(`${name} is not set`);
  } finally {
    process.env = before;
  }
});
