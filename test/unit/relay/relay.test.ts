import { jest } from "@jest/globals";
import { Caller } from "../../../relay/caller.ts";
import { objectTracker, podTracker } from "../../../relay/changes.ts";
import { readRelaySettings } from "../../../relay/settings.ts";

const pending = (uid) => ({ metadata: { uid }, spec: {}, status: { phase: "Pending" } });
const marked = (uid) => ({
  ...pending(uid),
  status: { conditions: [{ type: "PodScheduled", reason: "Unschedulable" }] },
});
const bound = (uid, phase = "Running") => ({ metadata: { uid }, spec: { nodeName: "n" }, status: { phase } });
const pass = (ms) => jest.advanceTimersByTimeAsync(ms);

function relay(answer = async () => ({})) {
  const calls = [];
  const caller = new Caller(() => answer(calls.push(performance.now())));
  return { calls, caller, pods: podTracker(caller) };
}

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

test("a lone pod is reported at once, and once, even while other pods find room", async () => {
  const { calls, pods } = relay();
  [pending("fits"), pending("a"), marked("a"), bound("fits")].forEach(pods.changed);
  await pass(1000);
  pods.changed(marked("a"));
  await pass(60_000);
  expect(calls).toEqual([40]);
});

test("a rollout is one batch, even while its pods are not yet marked", async () => {
  const { calls, pods } = relay();
  pods.changed(marked("first"));
  for (let index = 0; index < 100; index++) {
    pods.changed(pending(`${index}`));
    await pass(30);
  }
  expect(calls).toEqual([]);
  await pass(500);
  expect(calls).toHaveLength(1);
});

test("a batch ends with its last arrival, and the marks that follow it are one more", async () => {
  const { calls, pods } = relay();
  const uids = Array.from({ length: 200 }, (_, index) => `${index}`);
  uids.map(pending).forEach(pods.changed);
  for (const uid of uids) {
    pods.changed(marked(uid));
    await pass(20);
  }
  await pass(1000);
  expect(calls.map((atMs) => Math.round(atMs / 500) / 2)).toEqual([0.5, 4.5]);
});

test("pods that never stop arriving are reported every 10 seconds", async () => {
  const { calls, pods } = relay();
  for (let index = 0; index < 1250; index++) {
    pods.changed(marked(`${index}`));
    await pass(20);
  }
  expect(calls.map((atMs) => Math.round(atMs / 1000))).toEqual([10, 20]);
});

test("the larger the cluster, the shorter a batch", async () => {
  const { calls, caller, pods } = relay();
  const nodes = objectTracker("Node", caller);
  for (let index = 0; index < 5000; index++) nodes.changed({ metadata: { uid: `${index}` } });
  for (let index = 0; index < 175; index++) {
    pods.changed(marked(`${index}`));
    await pass(20);
  }
  expect(calls.map((atMs) => Math.round(atMs / 1000))).toEqual([1, 2, 3]);
});

test("a steady stream of pods that find room holds back no other", async () => {
  const { calls, pods } = relay();
  for (let index = 0; index < 1000; index++) {
    if (index === 100) pods.changed(marked("huge"));
    pods.changed(pending(`${index}`));
    pods.changed(bound(`${index - 10}`));
    await pass(10);
  }
  expect(calls).toEqual([1040]);
});

test("pods that keep ending leave the app free most of the time, and a pending pod does not wait for its rest", async () => {
  const { calls, pods } = relay(() => new Promise((resolve) => setTimeout(resolve, 1000, {})));
  for (let index = 0; index < 100; index++) {
    if (index === 70) pods.changed(marked("new"));
    pods.deleted(bound(`${index}`));
    await pass(100);
  }
  expect(calls).toEqual([500, 4500, 7040]);
});

test("wake-ups during a call earn exactly one more, after it", async () => {
  const { calls, caller } = relay(() => new Promise((resolve) => setTimeout(resolve, 1000, {})));
  for (let wake = 0; wake < 3; wake++) {
    caller.wake();
    await pass(100);
  }
  await pass(60_000);
  expect(calls).toEqual([40, 1040]);
});

test("it calls again when told, and at least every 10 minutes", async () => {
  const { calls, caller } = relay(async (count) => ({ callAgainInMs: count === 1 ? 2000 : 1e12 }));
  caller.wake();
  await pass(602_040);
  expect(calls).toEqual([40, 2040, expect.any(Number)]);
});

test("a failed call is repeated with back-off that new wake-ups do not cut short", async () => {
  const { calls, caller } = relay(async (count) => (count <= 6 ? Promise.reject(new Error("down")) : {}));
  caller.wake();
  while (calls.length < 6) await pass(10);
  caller.wake();
  await pass(120_000);
  expect(calls).toHaveLength(7);
  expect(calls[6] - calls[5]).toBeGreaterThanOrEqual(6000);
});

test("a bound pod matters when it finishes or goes, and not before", async () => {
  const { calls, pods } = relay();
  const counts = [];
  for (const step of [
    () => [pending("a"), bound("a"), bound("b")].forEach(pods.changed),
    () => pods.changed(bound("a", "Succeeded")),
    () => pods.deleted(bound("a", "Succeeded")),
    () => pods.deleted(bound("b")),
  ]) {
    step();
    await pass(5000);
    counts.push(calls.length);
  }
  expect(counts).toEqual([0, 1, 1, 2]);
});

const ready = (status, lastHeartbeatTime) => ({
  status: { conditions: [{ type: "Ready", status, lastHeartbeatTime }] },
});

test.each([
  ["Node", "a heartbeat", ready("True", "later"), 0],
  ["Node", "readiness", ready("False"), 1],
  ["Node", "a taint", { spec: { taints: [{ key: "a" }] } }, 1],
  ["Node", "allocatable", { status: { ...ready("True").status, allocatable: { gpu: "1" } } }, 1],
  ["NodePool", "a status write", ready("False"), 0],
  ["NodePool", "a spec change", { metadata: { uid: "a", generation: 2 } }, 1],
  ["NodeClaim", "deletion", { metadata: { uid: "a", generation: 1, deletionTimestamp: "now" } }, 1],
])("%s: %s", (kind, _, change, wakes) => {
  const wake = jest.fn();
  const tracker = objectTracker(kind, { wake });
  const object = { metadata: { uid: "a", generation: 1 }, ...ready("True") };
  tracker.changed(object);
  wake.mockClear();
  tracker.changed({ ...object, ...change });
  expect(wake).toHaveBeenCalledTimes(wakes);
});

test.each(["joinery.dev/retry", "joinery.dev/surge"])("a pool's annotation %s wakes the app", (key) => {
  const wake = jest.fn();
  const pools = objectTracker("NodePool", { wake });
  pools.changed({ metadata: { uid: "a" } });
  wake.mockClear();
  pools.changed({ metadata: { uid: "a", annotations: { [key]: "false" } } });
  expect(wake).toHaveBeenCalledTimes(1);
});

test("a claim made by hand wakes the app, and one that the app made does not", () => {
  const wake = jest.fn();
  const claims = objectTracker("NodeClaim", { wake });
  claims.changed({ metadata: { uid: "a", annotations: { "joinery.dev/plan": "p" } } });
  expect(wake).not.toHaveBeenCalled();
  claims.changed({ metadata: { uid: "b" } });
  expect(wake).toHaveBeenCalled();
});

test("the token is never sent over plain HTTP to another machine", () => {
  expect(() => readRelaySettings({ JOINERY_URL: "http://app.example" })).toThrow(
    "JOINERY_URL must be an https address",
  );
});
