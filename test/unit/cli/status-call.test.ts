import { jest } from "@jest/globals";
import { ask } from "../../../cli/inspect/call.ts";
import { subjectOf } from "../../../cli/inspect/explain.ts";
import { statusCalls } from "../../../functions/http/status-calls.ts";

afterEach(() => jest.restoreAllMocks());

test.each([
  ["journal", { until: "yesterday" }, /^--until must be a time such as/],
  ["journal", { limit: "abc" }, /^--limit must be a whole number/],
  ["explain", { kind: "pod", name: "A B" }, /^The name must be a Kubernetes name/],
])("the app's refusal of %s %j speaks of what was typed", async (view, query, words) => {
  jest.replaceProperty(process, "env", { JOINERY_KEY: "key" });
  jest.spyOn(globalThis, "fetch").mockImplementation(async (url) => {
    const { message, status } = await statusCalls({})({ url, params: { view } }, {}).catch((error) => error);
    return Response.json({ error: message }, { status });
  });
  await expect(ask({ url: "https://app.invalid" }, view, query)).rejects.toThrow(words);
});

test("explain takes its subject as kubectl does", () => {
  expect(subjectOf("pod", "shop/web-0")).toEqual({ kind: "pod", given: "shop/web-0" });
  expect(subjectOf("pods", "web-0")).toEqual({ kind: "pod", given: "web-0" });
  expect(subjectOf("node/a")).toEqual({ kind: "node", given: "a" });
  expect(subjectOf("nodeclaim.karpenter.sh/a")).toEqual({ kind: "nodeclaim", given: "a" });
  expect(() => subjectOf("nodepool", "a")).toThrow('"nodepool" is none of those');
  expect(() => subjectOf("node")).toThrow("Name one node");
  expect(() => subjectOf("node/a", "node/b")).toThrow("Name one node");
});
