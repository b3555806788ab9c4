// The steps of docs/from-cluster-autoscaler.md.
import { importFrom } from "../../cli/import/command.ts";
import { sourcesIn } from "../../cli/import/sources.ts";
import { manifestsText } from "../../cli/import/text.ts";
import { parseManifests } from "../../cli/manifests/manifests.ts";
import { deployment } from "../../sandbox/simulate/builders.ts";
import { MINUTE } from "../../sandbox/simulate/clock.ts";
import { LABEL, TAINT } from "../../shared/api/names.ts";
import { arm } from "./rival.ts";
import { deletedBy, scene, statusOf } from "./support.ts";

const SPOT = TAINT.aksSpot.key;

test.each([
  ["machines", "numbered"],
  ["agent-pools", "named"],
])("pods move to imported pools of %s in %s zones and back, and spot stays apart", async (aksNodes, zones) => {
  const world = scene({ nodePools: [], nodeClasses: [], settings: { aksNodes } });
  const { azure, cluster } = world;
  const scale = (apps, batch) => {
    azure.control({
      kind: "userPool",
      name: "apps",
      count: apps,
      maxCount: 5,
      zones: ["2", "3"],
      labels: { team: "shop" },
    });
    azure.control({ kind: "userPool", name: "batch", count: batch, maxCount: 5, spot: true });
  };
  const placesOf = (app) => {
    const nodes = cluster.pods(app).map(({ nodeName }) => cluster.get("Node", nodeName).metadata.labels);
    return [
      ...new Set(
        nodes.map((labels) => `${labels[LABEL.nodePool] ?? `old ${labels.agentpool}`} ${labels[SPOT] ?? "regular"}`),
      ),
    ];
  };
  const places = () => ["shop", "any", "jobs"].flatMap(placesOf);
  scale(2, 1);
  cluster.add(
    deployment("shop", 3, { cpu: "1", nodeSelector: { team: "shop" } }),
    deployment("any", 3, { cpu: "500m" }),
    deployment("jobs", 2, { cpu: "500m", nodeSelector: { [SPOT]: "spot" }, tolerations: [TAINT.aksSpot] }),
  );
  await world.runFor(2 * MINUTE);

  const listed = arm(azure, "listAgentPools", `${azure.aks[0].id}/agentPools`);
  const report = importFrom(sourcesIn([{ name: "pools", text: JSON.stringify(listed) }]), {
    region: zones === "named" ? azure.aks[0].location : undefined,
  });
  const { objects } = parseManifests([{ name: "out", text: manifestsText(report) }]);
  cluster.add(...objects.AKSNodeClass, ...objects.NodePool);
  await world.runFor(2 * MINUTE);
  expect(cluster.list("NodePool").map((pool) => statusOf(pool, "Ready"))).toEqual(["True", "True"]);
  expect([places(), cluster.claims()]).toEqual([["old apps regular", "old apps regular", "old batch spot"], []]);

  // The spot node comes first, with room to spare for pods that must stay off it.
  scale(2, 0);
  await world.runFor(3 * MINUTE);
  scale(0, 0);
  await world.runFor(5 * MINUTE);
  expect(places()).toEqual(["apps regular", "apps regular", "batch spot"]);
  expect(azure.machines().filter(({ spot, zone }) => (spot ? zone : !["2", "3"].includes(zone)))).toEqual([]);

  scale(2, 1);
  await world.runFor(2 * MINUTE);
  cluster.delete(...cluster.list("NodePool"));
  await world.runFor(10 * MINUTE);
  expect(places()).toEqual(["old apps regular", "old apps regular", "old batch spot"]);
  expect([cluster.running(), cluster.nodes().length, azure.resources()]).toEqual([8, 3, []]);
  expect(deletedBy(world)).toEqual(azure.vmsEverCreated());
});
