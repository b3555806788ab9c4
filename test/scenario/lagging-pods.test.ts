// A claim is deleted because its node looks empty, so the pod index must not have the last word.
import { onDemandPool, pendingPod, provisioningRequest } from "../../sandbox/simulate/builders.ts";
import { MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import { isTrue } from "../../shared/api/core/conditions.ts";
import { evictionsIn } from "./disruption/support.ts";
import { expectInStep, scene, web } from "./support.ts";

const stuckPool = () => onDemandPool({ startupTaints: [{ key: "example.com/agent", effect: "NoSchedule" }] });

/** A bare pod, which an eviction would end for good. */
async function landUnseen(world) {
  world.cluster.api.podLagMs = 5 * MINUTE;
  world.cluster.add(pendingPod("guest", { cpu: "10m", tolerations: [{ operator: "Exists" }] }));
  await world.runUntil(() => world.cluster.running("guest") === 1, 10 * SECOND);
}

async function expectKept(world) {
  await world.runFor(3 * MINUTE);
  expect([evictionsIn(world).length, world.cluster.running("guest")]).toEqual([0, 1]);
}

test("a node that is stuck starting, and that no pod waits for, is kept for a pod that has just landed", async () => {
  const world = scene({ nodePools: [stuckPool()], objects: [web(1)] });
  await world.runFor(3 * MINUTE);
  world.cluster.scale("web", 0);
  await world.runFor(10 * SECOND);

  await landUnseen(world);

  await expectKept(world);
  expectInStep(world, 1);
});

test("so is one whose time to initialize runs out", async () => {
  const world = scene({ nodePools: [stuckPool()], objects: [web(1)], settings: { ttlAfterNotInitialized: "4m" } });
  await world.runFor(4 * MINUTE);

  await landUnseen(world);

  await expectKept(world);
});

test("so is one that a request gives back", async () => {
  const world = scene({ objects: provisioningRequest("train", 1, { cpu: "1" }) });
  const request = () => world.cluster.get("ProvisioningRequest", "train");
  await world.runUntil(() => isTrue(request(), "Provisioned"));

  await landUnseen(world);
  world.cluster.delete(request());

  await expectKept(world);
  expectInStep(world, 1);
});
