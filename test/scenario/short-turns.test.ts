// A pass that a new pod cuts short must lose nothing, and must not judge what it had no time to look at.
import { deployment, disruptionBudget, pendingPod } from "../../sandbox/simulate/builders.ts";
import { HOUR, SECOND } from "../../sandbox/simulate/clock.ts";
import { timeOutUninitialized } from "../../shared/lifecycle/join/initialize.ts";
import { followLaunch } from "../../shared/lifecycle/launch/follow-launch.ts";
import { annotatedAttempt } from "../../shared/model/claims.ts";
import { record } from "../../shared/model/effects.ts";
import { applyInTurn } from "../../shared/reconcile/apply/in-turn.ts";
import { leaveHint } from "../../shared/reconcile/store/hints.ts";
import { afterNewPods } from "../../shared/reconcile/turns.ts";
import { compareText } from "../../shared/util/text.ts";
import { factsOf } from "./disruption/inspect.ts";
import { scene, serving } from "./support.ts";

/** The facts of an hour later, with a claim that does not show this condition yet. */
async function withClaimBefore(type) {
  const { facts } = await factsOf(await serving(1));
  const [own] = facts.claims.values();
  const conditions = own.status.conditions.map((each) => (each.type === type ? { ...each, status: "Unknown" } : each));
  const claim = { ...own, status: { ...own.status, conditions } };
  return { claim, facts: { ...facts, nowMs: facts.nowMs + HOUR, claims: new Map([[claim.metadata.name, claim]]) } };
}

test("a node that works is not timed out before its claim is advanced, unless it cannot be marked", async () => {
  const { claim, facts } = await withClaimBefore("Initialized");
  const refusedNodes = new Map([[claim.status.nodeName, "denied"]]);

  expect(timeOutUninitialized(facts).flat()).toEqual([]);
  expect(timeOutUninitialized({ ...facts, refusedNodes }).flat()).toContainEqual(
    expect.objectContaining({ kind: "delete" }),
  );
});

test("a machine whose Node has joined is not given up before the read that matches the two", async () => {
  const { claim: named, facts } = await withClaimBefore("Registered");
  // As with an agent pool, only Azure knows the provider ID.
  const claim = { ...named, status: { ...named.status, providerID: undefined } };
  const current = { attempt: annotatedAttempt(claim), state: "submitted", shape: { labels: {}, capacity: {} } };
  const launches = { [claim.metadata.uid]: { claim: claim.metadata.name, attempts: 1, current } };

  expect(followLaunch({ ...facts, ledger: { ...facts.ledger, launches } }, claim)).toEqual([]);
});

test("an event about a machine is kept until a turn is long enough to read it", async () => {
  const world = await serving(36);
  const { cluster, host, calls } = world;
  const claims = cluster.claims().toSorted((a, b) => compareText(a.metadata.name, b.metadata.name));
  host.switches.relay = host.switches.eventGrid = false;
  world.forgetHistory();
  for (const claim of claims) await leaveHint(world.blobs.asOperator(), "main", annotatedAttempt(claim).machineId);
  let isReading = false;
  calls.intercept(({ name }) => {
    isReading ||= name === "azure.getVm";
    return name === "azure.getVm" ? { kind: "delay", when: "before", forMs: 2 * SECOND } : undefined;
  });
  await world.runUntil(() => isReading);

  cluster.add(pendingPod("impossible", { cpu: "5000" }));
  world.azure.control({ kind: "deleteMachine", machine: claims.at(-1).status.nodeName });
  // Its Node would look Ready for longer.
  await world.runFor(20 * SECOND);

  expect(cluster.api.current(claims.at(-1)).metadata.deletionTimestamp).toBeDefined();
});

test("a slow write of the ledger does not use up a whole turn", async () => {
  const { pass } = await factsOf(await serving(1));
  const { blobs } = pass.ports;
  let [nowMs, calls] = [pass.facts.nowMs, 0];
  const write = (...args) => {
    nowMs += SECOND;
    return blobs.write(...args);
  };
  pass.ports = { ...pass.ports, nowMs: () => nowMs, blobs: { ...blobs, write } };
  pass.kube = { ...pass.kube, get: async () => void calls++ };
  pass.lookOut = "seen";
  const reads = Array.from({ length: 100 }, (_, at) => [
    { kind: "confirmAbsent", ref: { kind: "Node", name: `node-${at}` } },
  ]);

  await applyInTurn(pass, [[record("times", "collect", 1)], ...reads]);

  expect(calls).toBe(16);
});

test("pods under one budget are evicted one after another, and others at once", async () => {
  const pods = { cpu: "100m" };
  const objects = [deployment("guarded", 4, pods), deployment("free", 4, pods)];
  const world = scene({ objects: [...objects, disruptionBudget("guarded", { maxUnavailable: 4 })] });
  await world.runUntilQuiet();
  world.calls.intercept(({ name }) =>
    name === "kube.evict.Pod" ? { kind: "delay", when: "before", forMs: 50 } : undefined,
  );

  world.cluster.delete(...world.cluster.claims());
  await world.runUntilQuiet();

  const momentsOf = (app) =>
    new Set(world.calls.made("kube.evict.Pod").flatMap(({ target, atMs }) => (target.startsWith(app) ? atMs : [])));
  expect([momentsOf("guarded").size, momentsOf("free").size]).toEqual([4, 1]);
});

test("a step gives way to a new pod, but not for long", async () => {
  const { pass } = await factsOf(await serving(1));
  const taken = [];
  const step = afterNewPods("step", async ({ ports }) => void taken.push(ports.nowMs() / SECOND));
  pass.lookOut = "seen";

  for (const second of [0, 5, 14, 16]) await step({ ...pass, ports: { ...pass.ports, nowMs: () => second * SECOND } });

  expect(taken).toEqual([0, 16]);
});
