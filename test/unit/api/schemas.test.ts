import { crds } from "../../../shared/api/resources/crds.ts";
import { describeIssues } from "../../../shared/api/schema.ts";
import { poolProblems } from "../../../shared/api/resources/validation.ts";
import { azureClass, documentsIn, pool, REFUSED, schemaOf, stored } from "./objects.ts";

test("the chart's CRDs are current (npm run crds)", () => {
  const written = documentsIn("infra/chart/files/crds").map(([, crd]) => crd);
  expect(written).toEqual(crds().sort((a, b) => a.metadata.name.localeCompare(b.metadata.name)));
});

test.each(REFUSED)("%s is refused", (_, object, words) => {
  expect(describeIssues(schemaOf(object).safeParse(object).error).join()).toContain(words);
});

test("a pool gets Karpenter's defaults", () => {
  const { disruption, template } = stored(pool()).spec;
  expect(template.spec.expireAfter).toBe("720h");
  expect(disruption).toEqual({
    consolidationPolicy: "WhenEmptyOrUnderutilized",
    consolidateAfter: "0s",
    budgets: [{ nodes: "10%" }],
  });
});

test("a class in a file needs no image, nor even a spec", () => {
  expect(stored({ ...azureClass(), spec: undefined }).spec).toEqual({ osDiskSizeGB: 128 });
});

describe("checks after admission", () => {
  const annotated = (annotations) => ({ ...pool(), metadata: { name: "example", annotations } });
  const taint = { key: "a", effect: "NoSchedule" };
  const capacityType = { key: "karpenter.sh/capacity-type", operator: "In", values: ["ondemand"] };

  test.each([
    [pool({}, { taints: [taint], startupTaints: [{ ...taint, value: "b" }] }), "a:NoSchedule is repeated"],
    [pool({}, {}, { labels: { "a b": "c" } }), 'the key "a b"'],
    [pool({}, { taints: [{ ...taint, key: "k".repeat(64) }] }), "at most 63"],
    [pool({}, { requirements: [capacityType] }), "on-demand, spot"],
    [pool({}, { expireAfter: "9999999h" }), "expireAfter"],
    [pool({ limits: { cpu: "-1" } }), "must not be negative"],
    [annotated({ "joinery.dev/ttl-after-not-registered": "15" }), "positive duration"],
    [annotated({ "joinery.dev/minimum-saving": "5" }), "percentage"],
    [annotated({ "compatibility.karpenter.sh/v1beta1-kubelet-conversion": "{" }), "is not JSON"],
  ])("find problem %#", (object, words) => {
    expect(poolProblems(stored(object))).toEqual([expect.stringContaining(words)]);
  });

  test("accept our annotations when they are well formed", () => {
    const annotations = { "joinery.dev/ttl-after-not-registered": "20m", "joinery.dev/minimum-saving": "2.5%" };
    expect(poolProblems(stored(annotated(annotations)))).toEqual([]);
  });
});
