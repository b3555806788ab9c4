import { isTrue, type ConditionChange } from "../../api/core/conditions.ts";
import type { Node } from "../../api/core/kubernetes.ts";
import { ANNOTATION, LABEL } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { formatResources, parseResources } from "../../api/core/quantity.ts";
import { nameIn } from "../../api/resource-id.ts";
import { annotatedAttempt, deleteClaim, isStandaloneKaito, nodesOf, poolOf, removalOf } from "../../model/claims.ts";
import { requeueAt, setStatus, warn, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { KAITO_GIVE_UP, KAITO_LINGER_MS } from "../../model/kaito.ts";
import { kindOf } from "../../model/kinds/kinds.ts";
import { keyOf, type Attempt, type CurrentLaunch, type Launch } from "../../model/ledger/ledger.ts";
import type { Machine } from "../../model/machines/machines.ts";
import { uidOf } from "../../model/objects.ts";
import { labelsOf } from "../../scheduling/supply/node-template.ts";
import { formatDuration } from "../../util/duration.ts";
import { createdAtMs } from "../../util/time.ts";
import { REGISTRATION_FAILED } from "../breaker/count.ts";
import { decideRegistration, obstacleToRegistration } from "../join/register.ts";
import { isMachineOf } from "../remove/removals.ts";
import { abandonAttempt, describeAttempt, failAttempt, failLaunch, updateLaunch } from "./attempts.ts";
import { optionsFor, ownLabels } from "./choose-offering.ts";
import { LAUNCH_TIMEOUT_MS, registrationTtlMs, setLaunched } from "./launch.ts";

/** Takes a claim from its recorded attempt to its Node, or to the next attempt, or to its end. */
export function followLaunch(facts: Facts, claim: NodeClaim): Effect[] {
  const launch = facts.ledger.launches[uidOf(claim)];
  if (!launch) return rebuildLaunch(facts, claim);
  if (launch.failure?.final) return endClaim(facts, claim, launch.failure);
  const { current } = launch;
  if (!current) return [];
  if (removalOf(facts, claim)) return [updateLaunch(facts, claim, { current: undefined })];

  const proved = provedByNode(facts, current);
  if (proved) return [updateLaunch(facts, claim, { current: proved })];

  // A Node outranks the deadline and Azure's word alike: a machine that was reported failed may still boot.
  const nodes = nodesOf(facts, claim);
  const [node] = nodes;
  const hasNode = node !== undefined;
  if (!hasNode && current.joined) {
    return deleteClaim(facts, claim, "NodeDeleted", "Its Node was deleted before it opened", false);
  }
  // A Node that has been labelled is the claim's one Node, so its registration is finished even if its machine is lost.
  const isOpened = node?.metadata.labels?.[LABEL.registered] === "true";
  if (isOpened && current.state === "recorded") {
    const running = { ...current, state: "running", providerID: node.spec.providerID } as const;
    return [updateLaunch(facts, claim, { current: running })];
  }
  const fromAzure = isOpened ? [] : followMachine(facts, claim, current, hasNode);
  if (fromAzure.length > 0) return fromAzure;
  // Only a read can match that Node to the claim, and the pass may have had no time for it.
  const key = keyOf(current.attempt.machineId);
  if (!current.providerID && facts.nodesByMachine.has(key) && !facts.machines.has(key) && !hasNode) return [];

  const ttlMs = registrationTtlMs(facts, claim);
  const overdue = whyOverdue(facts, current.attempt, nodes, ttlMs);
  if (overdue) return failLaunch(facts, claim, REGISTRATION_FAILED, overdue, "waste");

  const wake = hasNode ? [] : [requeueAt(current.attempt.recordedAtMs + ttlMs)];
  if (current.state === "recorded") return [...whileUnknown(facts, claim, current, hasNode), ...wake];
  const told = markLaunched(facts, claim, current);
  if (told.length > 0 || !hasNode) return [...told, ...wake];
  const joined = updateLaunch(facts, claim, { current: { ...current, joined: true } });
  return [...(current.joined ? [] : [joined]), ...decideRegistration(facts, claim, current.attempt)];
}

/** An accepted launch of some kinds needs no read once a Node names its machine. */
function provedByNode(facts: Facts, current: CurrentLaunch): CurrentLaunch | undefined {
  const { machineId } = current.attempt;
  if (current.state === "recorded" || current.providerID || !kindOf(machineId)?.isProvedByNode) return undefined;
  const providerID = facts.nodesByMachine.get(keyOf(machineId))?.[0]?.spec.providerID;
  return providerID ? { ...current, state: "running", providerID } : undefined;
}

function whyOverdue(facts: Facts, attempt: Attempt, nodes: Node[], ttlMs: number): string | undefined {
  const [node] = nodes;
  if (facts.nowMs < (node ? createdAtMs(node, facts.nowMs) : attempt.recordedAtMs) + ttlMs) return undefined;
  const within = `within ${formatDuration(ttlMs)}`;
  if (!node)
    return `Machine ${nameIn(attempt.machineId)} gave no Node ${within}. Check the image, the bootstrap and the route to the API server.`;
  const obstacle = obstacleToRegistration(facts, nodes);
  return obstacle ? `Node ${node.metadata.name} could not be registered ${within}: ${obstacle}` : undefined;
}

/** The ledger was lost, or the cluster restored: the claim says which machine to look for. */
function rebuildLaunch(facts: Facts, claim: NodeClaim): Effect[] {
  const attempt = annotatedAttempt(claim);
  if (!attempt) return [];
  const { capacity, allocatable, imageID } = claim.status ?? {};
  const shape = {
    labels: {},
    annotations: {},
    capacity: parseResources(capacity),
    allocatable: parseResources(allocatable),
    imageID,
  };
  const providerID = kindOf(attempt.machineId)?.providerID(attempt.machineId);
  const current = { attempt, shape, providerID, state: "recorded" } as const;
  return [updateLaunch(facts, claim, { attempts: attempt.number, current })];
}

function followMachine(facts: Facts, claim: NodeClaim, current: CurrentLaunch, hasNode: boolean): Effect[] {
  const read = facts.machines.get(keyOf(current.attempt.machineId));
  if (!read || read.state === "unknown") return [];
  const uid = uidOf(claim);
  const startOver = updateLaunch(facts, claim, { current: undefined });
  const fail = (code: string, message: string) => [
    ...abandonAttempt(facts, uid, current, code),
    ...failAttempt(facts, claim, current.attempt, { code, message }),
  ];

  if (read.state === "absent") {
    return current.state === "recorded"
      ? [...abandonAttempt(facts, uid, current, "NeverCreated"), startOver]
      : fail("MachineLost", "It was deleted before it joined.");
  }
  const machine = read.value;
  if (!isMachineOf(facts, machine, claim.metadata.name)) return [startOver];
  if (machine.state === "stopped" || machine.state === "deleting")
    return fail("MachineLost", `It was ${machine.state} before it joined.`);
  // An agent pool's Node is known by its label before its provider ID is.
  const mayHaveJoined = hasNode || facts.nodesByMachine.has(keyOf(machine.id));
  if (machine.state === "failed" && !mayHaveJoined) {
    const { code, message } = machine.failure ?? { code: "ProvisioningFailed", message: "Azure gave no reason." };
    return [warn(claim, "AsyncProvisioningError", `${code}: ${message}`), ...fail(code, message)];
  }

  const actual = current.state === "recorded" ? asAzureMadeIt(facts, claim, current, machine) : current;
  if (!actual) {
    // Its Node cannot be registered without its labels, and would hold off the time-out for good.
    const isOverdue = facts.nowMs >= current.attempt.recordedAtMs + registrationTtlMs(facts, claim);
    return isOverdue ? [...abandonAttempt(facts, uid, current, "NotOnOffer"), startOver] : [];
  }
  const state = machine.state === "creating" ? "submitted" : "running";
  const providerID = actual.providerID ?? machine.providerID;
  if (state === current.state && providerID === current.providerID) return [];
  return [updateLaunch(facts, claim, { current: { ...actual, state, providerID } })];
}

/** A machine made before the ledger was lost may not be what this attempt chose. Azure's word stands. */
function asAzureMadeIt(
  facts: Facts,
  claim: NodeClaim,
  current: CurrentLaunch,
  machine: Machine,
): CurrentLaunch | undefined {
  const { attempt, shape } = current;
  const size = machine.size.toLowerCase();
  const isAsRecorded =
    size === attempt.size.toLowerCase() &&
    machine.zone === attempt.zone &&
    machine.capacityType === attempt.capacityType;
  if (isAsRecorded && shape.capacity.cpu) return current;

  const options = optionsFor(facts, claim);
  if ("status" in options) return undefined;
  const instanceType = options.instanceTypes.find(({ name }) => name.toLowerCase() === size);
  const offering = instanceType?.offerings.find(
    ({ zone, capacityType }) => zone === machine.zone && capacityType === machine.capacityType,
  );
  if (!instanceType || !offering) return undefined;
  const labels = labelsOf(ownLabels(facts, claim, options), { instanceType, offering });
  const described = describeAttempt(
    facts,
    claim,
    { ...options, instanceType, offering, labels, runnersUp: [] },
    attempt.number,
  );
  const { machineId, recordedAtMs } = attempt;
  return { ...current, shape: described.shape, attempt: { ...described.attempt, machineId, recordedAtMs } };
}

/** Azure answers neither the create nor a read. The pods are better off in another pool than waiting for a Node. */
function whileUnknown(facts: Facts, claim: NodeClaim, { attempt }: CurrentLaunch, hasNode: boolean): Effect[] {
  const read = facts.machines.get(keyOf(attempt.machineId));
  if (read?.state !== "unknown" || isTrue(claim, "Launched")) return [];
  const message = `Cannot tell whether the machine was created: ${read.reason}`.slice(0, 300);
  if (!hasNode && poolOf(facts, claim) && facts.nowMs >= attempt.recordedAtMs + LAUNCH_TIMEOUT_MS)
    return failLaunch(facts, claim, "LaunchTimeout", message, "refusal");
  return setLaunched(facts, claim, "Unknown", "MachineUnknown", message);
}

/** The annotation goes first: it is what marks a launched claim as ours. */
function markLaunched(facts: Facts, claim: NodeClaim, { attempt, shape, providerID }: CurrentLaunch): Effect[] {
  const effects: Effect[] = [];
  const before = annotatedAttempt(claim);
  if (before?.machineId !== attempt.machineId) {
    const dropped = Object.keys(claim.metadata.labels ?? {}).filter(
      (key) => before && key.includes("/sku-") && !(key in shape.labels),
    );
    const labels = { ...Object.fromEntries(dropped.map((key) => [key, null])), ...shape.labels };
    const annotations = { ...shape.annotations, [ANNOTATION.attempt]: JSON.stringify(attempt) };
    // Nobody applies a planned claim, and its managed fields would be half of what every pass lists.
    const untracked = claim.metadata.annotations?.[ANNOTATION.plan] && { managedFields: [{}] };
    effects.push({ kind: "patch", object: claim, patch: { metadata: { labels, annotations, ...untracked } } });
  }
  if (effects.length > 0 || !isTrue(claim, "Launched") || claim.status?.providerID !== providerID) {
    const noNode = { status: "Unknown", reason: "NodeNotFound", message: "Node not registered with cluster" } as const;
    const conditions: ConditionChange[] = [
      { type: "Launched", status: "True" },
      { type: "Registered", ...noNode },
      { type: "Initialized", ...noNode },
    ];
    const { capacity, allocatable, imageID } = shape;
    const fields = {
      providerID,
      imageID,
      capacity: formatResources(capacity),
      allocatable: formatResources(allocatable),
    };
    effects.push(...setStatus(claim, conditions, facts.nowMs, fields));
  }
  return effects;
}

function endClaim(facts: Facts, claim: NodeClaim, { reason, message, atMs }: NonNullable<Launch["failure"]>): Effect[] {
  if (reason === REGISTRATION_FAILED) return deleteClaim(facts, claim, "RegistrationTimedOut", message);
  const forKaito = isStandaloneKaito(facts, claim);
  const text = forKaito && !message.includes(KAITO_GIVE_UP) ? `${KAITO_GIVE_UP}: ${message}` : message;
  const told = setLaunched(facts, claim, "False", reason, text);
  const deleteAtMs = atMs + (forKaito ? KAITO_LINGER_MS : 0);
  if (facts.nowMs < deleteAtMs) return [...told, warn(claim, reason, message), requeueAt(deleteAtMs)];
  return [...told, ...deleteClaim(facts, claim, reason, message)];
}
