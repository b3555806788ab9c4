import { parsePath, withUpperCaseGroup } from "../arm/path.ts";
import { CLIENT_ID, TENANT_ID } from "../layout.ts";
import { type Actor, iso, nextGuid, type State, vmIdOf } from "../state.ts";
import type { AzureMachine } from "../types.ts";

const OTHER_CLIENT_ID = "c11e4700-0000-4000-8000-000000000002";
const HEALTH = "Microsoft.ResourceNotifications.HealthResources";
const STATUSES = { Success: "Succeeded", Failure: "Failed", Cancel: "Canceled" };

/** At least once and in no order, unless a control drops it. */
function emit(state: State, type: string, subject: string, data: object): void {
  if (!state.eventListeners.length) return;
  const { events, options } = state;
  if (events.dropNext > 0) {
    events.dropNext--;
    return;
  }
  if (options.random() < events.dropShare) return;
  const common = { id: nextGuid(state), subject, data };
  const source = `/subscriptions/${parsePath(subject)?.subscriptionID}`;
  const time = iso(state.agenda.nowMs);
  const event =
    events.schema === "CloudEvents"
      ? { ...common, source, type, time, specversion: "1.0" }
      : { ...common, topic: source, eventType: type, eventTime: time, dataVersion: "2", metadataVersion: "1" };
  const copies = options.random() < events.duplicateShare ? 2 : 1;
  for (let copy = 0; copy < copies; copy++) {
    state.agenda.after(options.random() * events.maxDelayMs, () => {
      for (const listener of state.eventListeners) listener(event);
    });
  }
}

/** Like Azure's, it carries no tags, body or error code. */
export function emitResourceEvent(
  state: State,
  actor: Actor,
  id: string,
  action: string,
  outcome: keyof typeof STATUSES,
) {
  const verb = action.endsWith("/write") ? "Write" : action.endsWith("/delete") ? "Delete" : "Action";
  const resourceUri = verb === "Write" ? id.replace("/resourceGroups/", "/resourcegroups/") : id;
  emit(state, `Microsoft.Resources.Resource${verb}${outcome}`, resourceUri, {
    authorization: { scope: resourceUri, action, evidence: {} },
    claims: { appid: actor === "app" ? CLIENT_ID : OTHER_CLIENT_ID },
    correlationId: nextGuid(state),
    resourceProvider: action.slice(0, action.indexOf("/")),
    resourceUri,
    operationName: action,
    status: STATUSES[outcome],
    subscriptionId: parsePath(id)?.subscriptionID,
    tenantId: TENANT_ID,
  });
}

/** An annotation that says why the machine stopped, and the change of its availability. */
export function emitHealthEvents(state: State, machine: AzureMachine, annotationName: string): void {
  const targetResourceId = withUpperCaseGroup(vmIdOf(machine));
  const occurredTime = iso(state.agenda.nowMs);
  const send = (event: string, type: string, name: string, suffixed: boolean, fields: object) => {
    const id = `${targetResourceId}/providers/Microsoft.ResourceHealth/${type}/${name}`;
    const targetResourceType = `Microsoft.Compute/${machine.kind === "agentPool" ? "virtualMachineScaleSets/" : ""}virtualMachines`;
    const properties = { targetResourceId, targetResourceType, occurredTime, ...fields };
    emit(state, `${HEALTH}.${event}`, suffixed ? id : targetResourceId, {
      resourceInfo: { id, name, type: `Microsoft.ResourceHealth/${type}`, properties },
      operationalInfo: { resourceEventTime: occurredTime },
      apiVersion: "2023-12-01",
    });
  };
  const unplanned = annotationName === "VirtualMachinePreempted";
  send("ResourceAnnotated", "resourceAnnotations", nextGuid(state), false, {
    annotationName,
    reason: unplanned ? "Preempted" : "Stopping",
    summary: `The virtual machine stopped: ${annotationName}.`,
    context: unplanned ? "Platform Initiated" : "Customer Initiated",
    category: unplanned ? "Unplanned" : "Not Applicable",
  });
  send("AvailabilityStatusChanged", "availabilityStatuses", "current", true, {
    previousAvailabilityState: "Available",
    availabilityState: "Unavailable",
  });
}
