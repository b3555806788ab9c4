import { nodeClassHash, poolHash } from "../../../shared/api/resources/hash.ts";
import { kubeletSettingsFor } from "../../../shared/api/resources/kubelet.ts";
import { ANNOTATION } from "../../../shared/api/names.ts";
import { aksClass, azureClass, pool, stored } from "./objects.ts";

describe("the pool hash", () => {
  const node = { taints: [{ key: "gpu", value: "true", effect: "NoSchedule" }], terminationGracePeriod: "1h" };
  const labels = { team: "a" };

  test.each([
    ["7719316286182947569", pool({}, { expireAfter: "Never" })],
    ["10684441112471014376", pool()],
    ["13584206754969345396", pool({}, node, { labels })],
    ["9247759282921828898", pool({}, { ...node, startupTaints: [] }, { labels, annotations: {} })],
  ])("is Karpenter's: %s", (hash, object) => expect(poolHash(stored(object))).toBe(hash));

  test("ignores requirements, limits and how a duration is spelt", () => {
    const edited = pool(
      { limits: { cpu: 4 } },
      { expireAfter: "43200m", requirements: [{ key: "a", operator: "Exists" }] },
    );
    expect(poolHash(stored(edited))).toBe(poolHash(stored(pool())));
  });
});

describe("the class hash", () => {
  const hash = (object) => nodeClassHash(stored(object));

  test("stays as released, or every node would drift", () => {
    expect(hash(azureClass({ bootstrap: { kind: "kubeadm" } }))).toBe("6515834892051223143");
  });

  test("ignores tags, kubelet settings and empty fields", () => {
    const edited = azureClass({ tags: { a: "b" }, maxPods: 30, kubelet: { podsPerCore: 2 }, managedIdentities: [] });
    expect(hash(edited)).toBe(hash(azureClass()));
  });

  test("changes with the machine, and with AKS settings that nothing else compares", () => {
    expect(hash(azureClass({ osDiskSizeGB: 64 }))).not.toBe(hash(azureClass()));
    expect(hash(aksClass({ kubelet: { cpuManagerPolicy: "static" } }))).not.toBe(hash(aksClass({ kubelet: {} })));
  });
});

describe("kubelet settings", () => {
  const nodeClass = stored(azureClass({ maxPods: 50, kubelet: { kubeReserved: { memory: "1024Mi", cpu: "0.5" } } }));
  const fromPool = (json) => kubeletSettingsFor({ [ANNOTATION.kubeletCompatibility]: json }, nodeClass);

  test("the pool's annotation replaces the class's block whole", () => {
    expect(fromPool('{"podsPerCore":4}')).toEqual({ settings: { maxPods: 50, podsPerCore: 4 } });
  });

  test("equal settings stringify equally, wherever they are and however spelt", () => {
    const respelt = fromPool('{ "kubeReserved": {"cpu": "500m", "memory": "1Gi"}, "evictionHard": {}, "maxPods": 50 }');
    expect(JSON.stringify(respelt)).toBe(JSON.stringify(kubeletSettingsFor(undefined, nodeClass)));
  });

  test("a claim's own record outranks later edits", () => {
    const annotations = { [ANNOTATION.kubelet]: "{}", [ANNOTATION.kubeletCompatibility]: '{"maxPods":20}' };
    expect(kubeletSettingsFor(annotations, nodeClass)).toEqual({ settings: {} });
  });

  test.each([
    ["maxPods: 3", "is not JSON"],
    ['{"maxPod":3}', "maxPod"],
    ['{"kubeReserved":{"memory":"1GB"}}', "kubeReserved.memory"],
  ])("%s is a problem", (json, words) => expect(fromPool(json).problem).toContain(words));
});
