import { isSystemEvent, type EventGridEvent } from "@azure/eventgrid";
import { get, parseJson } from "../api/conversion/json.ts";
import { poolNameIn } from "../model/kinds/agent-pool.ts";
import { kindOf } from "../model/kinds/kinds.ts";

interface MachineEvent {
  machineId: string;
  change: "written" | "failed" | "deleted" | "stopped" | "preempted" | "unhealthy" | "moved";
  /** Of one that was deleted or preempted: when, by Azure's clock. */
  endedAtMs?: number;
}

type Change = MachineEvent["change"];
type Event = EventGridEvent<unknown>;

/** Azure's own names make at most about 300 characters, and an ID ends up in a blob's name. */
const LONGEST_ID = 400;

const ACTIONS = new Map<string, Change>([
  ["deallocate", "stopped"],
  ["poweroff", "stopped"],
  ["evictspotvm", "preempted"],
  ["simulateeviction", "preempted"],
  ["start", "written"],
]);

const ANNOTATIONS = new Map<string, Change>([
  ["virtualmachinepreempted", "preempted"],
  ["virtualmachinedeallocationinitiated", "stopped"],
  ["virtualmachinestopinitiatedbycontrolplane", "stopped"],
  ["virtualmachinestoppedinternally", "stopped"],
  ["virtualmachineprovisioningtimedout", "failed"],
  // To another host, without its local disks.
  ["virtualmachinemigrationinitiatedforrepair", "moved"],
  ["virtualmachinemigrationinitiatedforplannedmaintenance", "moved"],
  ["virtualmachineredeployinitiatedbycontrolplane", "moved"],
  ["virtualmachineredeployinitiatedbycontrolplaneduetoplannedmaintenance", "moved"],
  ["virtualmachinehostcrashed", "unhealthy"],
  ["virtualmachinepossiblydegradedduetohardwarefailure", "unhealthy"],
  ["virtualmachinemigrationscheduledfordegradedhardware", "unhealthy"],
  ["virtualmachinescheduledforservicehealing", "unhealthy"],
]);

const FAILURE = /^Microsoft\.Resources\.Resource(Write|Delete)(Failure|Cancel)$/;

const HEALTH = "Microsoft.ResourceNotifications.HealthResources";

/** One event or a batch, in Event Grid's schema or CloudEvents, parsed or not. All else gives nothing, never an error. */
export function machineEventsFrom(payload: unknown): MachineEvent[] {
  const parsed = typeof payload === "string" ? parseJson(payload) : payload;
  const found = new Map<string, MachineEvent>();
  for (const raw of Array.isArray(parsed) ? (parsed as unknown[]) : [parsed]) {
    // The two schemas differ only in the envelope. The SDK's deserializer would refuse a batch for one odd event.
    const event = {
      eventType: textAt(raw, "eventType") || textAt(raw, "type"),
      subject: textAt(raw, "subject"),
      data: get(raw, ["data"]),
    } as Event;
    const [machineId, change] = event.eventType.startsWith(HEALTH) ? fromHealth(event) : fromResource(event);
    const atMs = Date.parse(textAt(raw, "eventTime") || textAt(raw, "time"));
    const end = (change === "deleted" || change === "preempted") && atMs > 0 && { endedAtMs: atMs };
    if (change && machineId.length <= LONGEST_ID && isOfInterest(machineId, change))
      found.set(`${change} ${machineId.toLowerCase()}`, { machineId, change, ...end });
  }
  return [...found.values()];
}

/** An agent pool has no event for the loss of its VM. All else that befalls that VM may be part of AKS's upgrade. */
const isOfInterest = (id: string, change: Change): boolean =>
  kindOf(id) !== undefined || (change === "preempted" && poolNameIn(id) !== undefined);

function fromResource(event: Event): [string, Change?] {
  const id = textAt(event.data, "resourceUri") || event.subject;
  if (isSystemEvent("Microsoft.Resources.ResourceWriteSuccess", event)) return [id, "written"];
  if (isSystemEvent("Microsoft.Resources.ResourceDeleteSuccess", event)) return [id, "deleted"];
  if (isSystemEvent("Microsoft.Resources.ResourceActionSuccess", event)) {
    return [id, ACTIONS.get(textAt(event.data, "operationName").toLowerCase().split("/").at(-2) ?? "")];
  }
  return [id, FAILURE.test(event.eventType) ? "failed" : undefined];
}

/** Microsoft's samples disagree on the subject and on the status event's spelling, so neither is relied on. */
function fromHealth(event: Event): [string, Change?] {
  const properties = get(event.data, ["resourceInfo", "properties"]);
  const id = textAt(properties, "targetResourceId");
  if (isSystemEvent(`${HEALTH}.ResourceAnnotated`, event)) {
    return [id, ANNOTATIONS.get(textAt(properties, "annotationName").toLowerCase())];
  }
  return [id, /^(unavailable|degraded)$/i.test(textAt(properties, "availabilityState")) ? "unhealthy" : undefined];
}

function textAt(object: unknown, ...path: string[]): string {
  const value = get(object, path);
  return typeof value === "string" ? value : "";
}
