// Creates and deletes AKS machines, several to a call where that is possible, since AKS's calls are scarce.
import { parseJson } from "../../api/conversion/json.ts";
import { nameIn, sameId } from "../../api/resource-id.ts";
import type { AksMachineSpec } from "../../model/kinds/aks-machine.ts";
import { batched } from "./batched.ts";
import { SECOND } from "../../util/time.ts";
import { machineProperties, withAksVmTag } from "./machine-body.ts";
import {
  errorOf,
  succeeded,
  wireErrorOf,
  writeResultFrom,
  type Ask,
  type Outcome,
  type WireError,
} from "../answers.ts";
import { parentOf } from "../arm.ts";
import { armZones } from "../zones.ts";

const ACCEPTED: Outcome = { status: 200, headers: {} };
const MOST_IN_BATCH = 50;
/** Servers commonly refuse more than 16 KB of headers, and the token needs some. */
const LONGEST_HEADER = 11_000;
const POOL_TAKES_MS = 5 * SECOND;

const entryOf = ({ id, zone, tags }: AksMachineSpec) => ({
  machineName: nameIn(id),
  zones: armZones(zone),
  tags: withAksVmTag(tags),
});

/** A header may hold only ASCII, and tags are the user's text. */
const asciiJson = (value: object): string =>
  JSON.stringify(value).replace(/[^ -~]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);

function put(ask: Ask, [first, ...others]: AksMachineSpec[]): Promise<Outcome> {
  const { zones, tags } = entryOf(first!);
  const properties = { ...machineProperties(first!), tags };
  const headers = {
    ...(others.length > 0 && { batchputmachine: asciiJson({ batchMachines: [first!, ...others].map(entryOf) }) }),
    ...(properties.mode === "System" && properties.priority === "Spot" && { allowspotvmsystemnode: "true" }),
  };
  return ask({
    operation: "createAksMachine",
    path: first!.id,
    ifNoneMatch: "*",
    headers,
    body: { zones, properties },
  });
}

/** One machine's share of the answer to a batch. Its two errors list the machines that failed, and no others. */
function shareOf(outcome: Outcome, { id }: AksMachineSpec): Outcome {
  const error = wireErrorOf(outcome);
  if (!/^BatchMachine(Client|InternalServer)Error$/.test(error?.code ?? "")) return outcome;
  const { details } = error?.details ? error : ((parseJson(error?.message ?? "") ?? {}) as WireError);
  if (!Array.isArray(details)) return { ...outcome, status: 500 };
  const own = details.find(({ target }) => sameId(target, nameIn(id)));
  return own ? { ...outcome, status: /^Internal/.test(own.code ?? "") ? 500 : 400, body: own } : ACCEPTED;
}

function batchesOf(specs: AksMachineSpec[]): AksMachineSpec[][] {
  const alike = Map.groupBy(specs, (spec) => (spec.mayBatch ? JSON.stringify(machineProperties(spec)) : spec.id));
  return [...alike.values()].flatMap((group) => {
    const longest = Math.max(...group.map((spec) => asciiJson(entryOf(spec)).length));
    const most = Math.max(1, Math.min(MOST_IN_BATCH, Math.floor(LONGEST_HEADER / longest)));
    return Array.from({ length: Math.ceil(group.length / most) }, (_, at) => group.slice(at * most, (at + 1) * most));
  });
}

/** The pool is made on first use. Machines wait for it as they would for a throttle. */
async function makePool(ask: Ask, path: string, nowMs: () => number): Promise<Outcome> {
  const made = await ask({
    operation: "putMachinesPool",
    path,
    ifNoneMatch: "*",
    body: { properties: { mode: "Machines" } },
  });
  if (made.status !== 412 && ["refused", "throttled"].includes(writeResultFrom(made).state)) return made;
  const error = { code: "TooManyRequests", message: `Agent pool ${nameIn(path)} is being made, to hold AKS machines.` };
  return { status: 429, headers: {}, body: { error }, retryAtMs: nowMs() + POOL_TAKES_MS };
}

export function machineCreator(ask: Ask, nowMs: () => number) {
  const poolsBeingMade = new Map<string, Outcome>();
  const create = batched(async (specs: AksMachineSpec[], pool) => {
    const outcomes = new Map<AksMachineSpec, Outcome>();
    const send = async (batch: AksMachineSpec[]) => {
      const outcome = await put(ask, batch);
      for (const spec of batch) outcomes.set(spec, shareOf(outcome, spec));
      return outcome;
    };
    const forAll = (outcome: Outcome) => specs.map(() => outcome);
    const making = poolsBeingMade.get(pool);
    if (making && nowMs() < (making.retryAtMs ?? 0)) return forAll(making);

    // One call finds out for all whether the pool is missing or busy.
    const [first, ...others] = batchesOf(specs);
    const firstAnswer = await send(first!);
    const isMissing =
      firstAnswer.status === 404 && /^(ParentResource|AgentPool|Resource)?NotFound$/.test(errorOf(firstAnswer).code);
    if (isMissing) {
      const made = await makePool(ask, pool, nowMs);
      poolsBeingMade.set(pool, made);
      return forAll(made);
    }
    if (writeResultFrom(firstAnswer).state !== "throttled") await Promise.all(others.map(send));
    // Those that were sent keep their own answers, since a batch may hold back some machines and make the rest.
    return specs.map((spec) => outcomes.get(spec) ?? firstAnswer);
  });
  return (spec: AksMachineSpec) => create(parentOf(spec.id), spec);
}

/** A later read confirms each machine's end, so nothing rests on what AKS does when only some of the names exist. */
export function machineDeleter(ask: Ask) {
  async function send(pool: string, machineNames: string[]): Promise<Outcome> {
    const outcome = await ask({
      operation: "deleteAksMachines",
      path: `${pool}/deleteMachines`,
      body: { machineNames },
    });
    const isGone = outcome.status === 400 && /Cannot find any valid machines/i.test(errorOf(outcome).message);
    return isGone && machineNames.length === 1 ? ACCEPTED : outcome;
  }
  const remove = batched(async (names: string[], pool) => {
    const outcome = await send(pool, names);
    // One name may have spoilt the list.
    const isListRefused =
      names.length > 1 && !succeeded(outcome) && [400, 409].includes(outcome.status) && !outcome.retryAtMs;
    return isListRefused ? Promise.all(names.map((name) => send(pool, [name]))) : names.map(() => outcome);
  });
  return (id: string) => remove(parentOf(id), nameIn(id));
}
