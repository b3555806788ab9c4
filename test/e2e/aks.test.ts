import { aksClass, manifest, onDemandPool, oneOf } from "../../sandbox/simulate/builders.ts";
import { ANNOTATION, LABEL } from "../../shared/api/names.ts";
import { parseResources } from "../../shared/api/core/quantity.ts";
import { sharedSandbox, waitFor } from "./support.ts";

const world = sharedSandbox();

const cilium = { key: "node.cilium.io/agent-not-ready", value: "true", effect: "NoExecute" } as const;
const getOld = async (name: string) =>
  JSON.parse(await world.cluster.kubectl(["get", "nodepools.v1beta1.karpenter.sh", name, "-o", "json"]));

test("an AKSNodeClass gives an AKS machine, which boots with the start-up taint", async () => {
  await world.apply(aksClass(), onDemandPool({ classKind: "AKSNodeClass", startupTaints: [cilium] }));
  await world.deploy("web", 3);
  await world.running("web", 3);
  const [claim] = await world.readyClaims();

  const [machine] = world.made();
  expect(world.made()).toHaveLength(1);
  expect(machine.kind).toBe("aksMachine");
  expect(machine.agentPool.properties.nodeTaints).toContain(`${cilium.key}=true:NoExecute`);
  expect(claim.status.providerID).toBe(machine.providerID);
  const [node] = await world.list("Node");
  expect(parseResources(node.status.allocatable)).toEqual(parseResources(claim.status.allocatable));

  // It registered although, as on AKS, nobody may give it a reserved label.
  const labelling = world.cluster.kubectl(["label", "node", node.metadata.name, "kubernetes.azure.com/team=shop"]);
  await expect(labelling).rejects.toThrow("AKS lets nobody");
});

test("a v1beta1 pool goes through the real webhook, and its kubelet block reaches the node", async () => {
  const spec = {
    disruption: { consolidationPolicy: "WhenEmpty", consolidateAfter: "Never", expireAfter: "Never" },
    template: {
      spec: {
        nodeClassRef: { name: "default" },
        kubelet: { maxPods: 33 },
        requirements: [oneOf(LABEL.arch, "amd64"), oneOf(LABEL.capacityType, "on-demand")],
      },
    },
  };
  await world.apply(aksClass(), {
    apiVersion: "karpenter.sh/v1beta1",
    kind: "NodePool",
    metadata: { name: "old" },
    spec,
  });
  await world.deploy("web", 2);
  await world.running("web", 2);

  const stored = await world.cluster.kube.get("NodePool", "old");
  expect(stored.spec.template.spec.nodeClassRef.kind).toBe("AKSNodeClass");
  expect(stored.spec.disruption.consolidateAfter).toBe("Never");
  expect(JSON.parse(stored.metadata.annotations[ANNOTATION.kubeletCompatibility])).toEqual({ maxPods: 33 });
  expect((await world.list("Node"))[0].status.allocatable.pods).toBe("33");
  expect((await getOld("old")).spec).toMatchObject(spec);
});

test("a claim from KAITO, with no pool and no class, becomes a Ready node with a GPU", async () => {
  const spec = {
    nodeClassRef: { group: "kaito.sh", kind: "KaitoNodeClass", name: "default" },
    taints: [{ key: "sku", value: "gpu", effect: "NoSchedule" }],
    requirements: [oneOf(LABEL.nodePool, "kaito"), oneOf(LABEL.instanceType, "Standard_NC24ads_A100_v4")],
    resources: { requests: { storage: "150Gi" } },
  };
  const labels = { [LABEL.nodePool]: "kaito", [LABEL.kaitoWorkspace]: "summaries", app: "summaries" };
  await world.apply(manifest("NodeClaim", "ws0a1b2c3d4", { spec }, { labels }));
  await world.readyClaims();
  await world.deploy("model", 1, {
    gpus: 1,
    nodeSelector: { app: "summaries" },
    tolerations: [{ key: "sku", operator: "Exists" }],
  });
  await world.running("model", 1);

  expect(world.made()).toMatchObject([{ kind: "aksMachine", osDiskSizeGB: 150, size: { gpus: 1 } }]);
  expect((await world.list("Node"))[0].spec.taints).toEqual([expect.objectContaining({ key: "sku" })]);
});

test("the registry switches to agent pools, which outlive an upgrade, and back to machines only with the feature", async () => {
  const choose = (kind) => world.joinery(["cluster", "update", "sandbox", "--aks-nodes", kind]);
  await choose("agent-pools");
  await world.apply(aksClass(), onDemandPool({ classKind: "AKSNodeClass" }));
  await world.deploy("web", 1);
  await world.running("web", 1);
  expect(world.made()).toMatchObject([{ kind: "agentPool" }]);

  // AKS's upgrade takes the Node away, and the claim waits for it.
  const [[claim], [node]] = [await world.readyClaims(), await world.list("Node")];
  await world.control({ kind: "aksUpgradePools" });
  await waitFor("the Node is registered again, and the surge node is gone", async () => {
    const [{ metadata } = node, surge] = await world.list("Node");
    return !surge && metadata.uid !== node.metadata.uid && metadata.labels[LABEL.initialized];
  });
  await world.running("web", 1);
  expect(await world.cluster.kube.get("NodeClaim", claim.metadata.name)).not.toHaveProperty(
    "metadata.deletionTimestamp",
  );

  await world.control({ kind: "aksMachines", registered: false });
  await expect(choose("machines")).rejects.toThrow("az feature register");
});

test("v1 keeps working while the webhook is down", async () => {
  await world.control({ kind: "host", on: false });

  await world.apply(onDemandPool({ classKind: "AKSNodeClass" }));
  await world.apply(onDemandPool({ classKind: "AKSNodeClass", weight: 5 }));
  expect(await world.cluster.kubectl(["get", "nodepools", "-o", "jsonpath={.items[*].spec.weight}"])).toBe("5");
  await expect(getOld("general")).rejects.toThrow(/conversion webhook/);

  await world.control({ kind: "host", on: true });
  const old = await waitFor("v1beta1 is served again", () => getOld("general").catch(() => undefined));
  expect(old.spec.weight).toBe(5);
});
