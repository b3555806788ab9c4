import { conditionOf, isTrue, withConditions } from "../../../shared/api/core/conditions.ts";

const CREATED = "2026-01-01T00:00:00Z";
const at = (minute) => Date.parse(CREATED) + minute * 60_000;
const fresh = (kind) => ({ kind, metadata: { name: "a", generation: 1, creationTimestamp: CREATED } });
const after = (object, minute, statuses) => {
  const changes = Object.entries(statuses).map(([type, status]) => ({ type, status }));
  return { ...object, status: { conditions: withConditions(object, changes, at(minute)) } };
};
const readyPool = after(fresh("NodePool"), 1, { ValidationSucceeded: "True", NodeClassReady: "True" });

test("conditions that feed Ready start Unknown, dated at creation", () => {
  const claim = after(fresh("NodeClaim"), 5, { Launched: "True" });
  expect(conditionOf(claim, "Launched")).toMatchObject({
    reason: "Launched",
    lastTransitionTime: "2026-01-01T00:05:00Z",
  });
  expect(conditionOf(claim, "Registered")).toMatchObject({
    reason: "AwaitingReconciliation",
    lastTransitionTime: CREATED,
  });
  expect(conditionOf(claim, "Ready")).toMatchObject({ status: "Unknown", reason: "ReconcilingDependents" });
});

test("one False condition makes Ready False, and is named", () => {
  expect(isTrue(readyPool, "Ready")).toBe(true);
  expect(conditionOf(after(readyPool, 2, { NodeClassReady: "False" }), "Ready")).toMatchObject({
    status: "False",
    reason: "UnhealthyDependents",
    message: "NodeClassReady=False",
  });
});

test("saying the same again changes nothing", () => {
  expect(after(readyPool, 9, { NodeClassReady: "True", Drifted: "absent" })).toEqual(readyPool);
});

test("an edited pool is not Ready until every check has been made again", () => {
  const edited = { ...readyPool, metadata: { ...readyPool.metadata, generation: 2 } };
  expect(conditionOf(after(edited, 2, { ValidationSucceeded: "True" }), "Ready").status).toBe("Unknown");
});

test("a condition can be taken away", () => {
  const drifted = after(fresh("NodeClaim"), 1, { Drifted: "True" });
  expect(conditionOf(after(drifted, 2, { Drifted: "absent" }), "Drifted")).toBeUndefined();
});
