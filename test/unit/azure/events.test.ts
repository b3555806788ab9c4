import * as fc from "fast-check";
import { machineEventsFrom } from "../../../shared/azure/events.ts";

const GROUP = "/subscriptions/aaaa/resourcegroups/nodes/providers";
const VM = `${GROUP}/Microsoft.Compute/virtualMachines/jy-one`;
const POOL = `${GROUP}/Microsoft.ContainerService/managedClusters/aks/agentPools/ws1`;

const resource = (type, operation, id = VM) => ({
  eventType: `Microsoft.Resources.Resource${type}`,
  subject: id,
  data: { resourceUri: id, operationName: `Microsoft.Compute/virtualMachines/${operation}` },
});
const health = (type, properties, id = VM) => ({
  eventType: `Microsoft.ResourceNotifications.HealthResources.${type}`,
  subject: `${id}/providers/Microsoft.ResourceHealth/availabilityStatuses/current`,
  data: { resourceInfo: { properties: { targetResourceId: id, ...properties } } },
});
const asCloudEvent = ({ eventType, ...event }) => ({ ...event, type: eventType, specversion: "1.0", source: "/" });

const MEANINGS = [
  ["written", resource("WriteSuccess", "write")],
  ["failed", resource("WriteFailure", "write")],
  ["failed", resource("DeleteFailure", "delete")],
  ["deleted", resource("DeleteSuccess", "delete")],
  ["stopped", resource("ActionSuccess", "deallocate/action")],
  ["stopped", resource("ActionSuccess", "powerOff/action")],
  ["preempted", resource("ActionSuccess", "evictSpotVM/action")],
  ["preempted", health("ResourceAnnotated", { annotationName: "VirtualMachinePreempted" })],
  ["stopped", health("ResourceAnnotated", { annotationName: "VirtualMachineStoppedInternally" })],
  ["unhealthy", health("AvailabilityStatusChanged", { availabilityState: "Unavailable" })],
  ["unhealthy", health("AvailabilityStatusesChanged", { availabilityState: "Degraded" })],
];

test.each(MEANINGS)("a machine is %s in either schema, parsed or not (%#)", (change, event) => {
  for (const payload of [event, [event], asCloudEvent(event), JSON.stringify([event])]) {
    expect(machineEventsFrom(payload)).toEqual([{ machineId: VM, change }]);
  }
});

test("an agent pool is a machine too", () => {
  expect(machineEventsFrom(resource("WriteSuccess", "write", POOL))).toEqual([{ machineId: POOL, change: "written" }]);
});

test("of an agent pool's VM, only its eviction counts", () => {
  const targetResourceId = `${GROUP}/Microsoft.Compute/virtualMachineScaleSets/aks-jy0123456789-12-vmss/virtualMachines/0`;
  const changesOn = (annotationName) =>
    machineEventsFrom(health("ResourceAnnotated", { annotationName, targetResourceId })).map(({ change }) => change);
  expect(["VirtualMachinePreempted", "VirtualMachineStoppedInternally"].map(changesOn)).toEqual([["preempted"], []]);
});

test.each([
  ["a VM's extension", resource("WriteSuccess", "write", `${VM}/extensions/monitor`)],
  ["a disk", resource("DeleteSuccess", "delete", `${GROUP}/Microsoft.Compute/disks/one`)],
  ["an action that changes no state", resource("ActionSuccess", "runCommand/action")],
  ["a deallocation that failed", resource("ActionFailure", "deallocate/action")],
  ["good health", health("AvailabilityStatusChanged", { availabilityState: "Available" })],
  ["an annotation named like a built-in", health("ResourceAnnotated", { annotationName: "constructor" })],
])("%s is ignored", (_, event) => expect(machineEventsFrom(event)).toEqual([]));

test("no payload throws, or names a machine by chance", () => {
  const odd = fc.record({
    eventType: fc.constantFrom(...MEANINGS.map(([, event]) => event.eventType)),
    data: fc.anything(),
  });
  fc.assert(
    fc.property(fc.oneof(fc.anything(), fc.json(), odd), (payload) => {
      expect(machineEventsFrom(payload)).toEqual([]);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test("repeats, order and junk in a batch do not change what is learnt", () => {
  const item = fc.oneof(fc.constantFrom(...MEANINGS), fc.tuple(fc.constant(undefined), fc.jsonValue()));
  fc.assert(
    fc.property(fc.array(item), (items) => {
      const changes = machineEventsFrom(items.map(([, event]) => event)).map(({ change }) => change);
      expect(changes.sort()).toEqual([...new Set(items.map(([change]) => change).filter(Boolean))].sort());
    }),
    { seed: 1 },
  );
});
