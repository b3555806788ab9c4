// Has the app launch one node and remove it, and watches with the operator's own rights.
import { conditionOf, isTrue } from "../../../api/core/conditions.ts";
import { refOf } from "../../../api/kinds.ts";
import type { NodeClaim } from "../../../api/resources/node-claim.ts";
import { nameIn } from "../../../api/resource-id.ts";
import { LAUNCH_TIMEOUT_MS, registrationTtlMs } from "../../../lifecycle/launch/launch.ts";
import { annotatedAttempt } from "../../../model/claims.ts";
import { keyOf } from "../../../model/ledger/ledger.ts";
import { isPartId, TAG } from "../../../model/machines/machines.ts";
import { isDeleting } from "../../../model/objects.ts";
import { clusterTags, ownedBy } from "../../../model/machines/ownership.ts";
import type { Check } from "../../../report/answers.ts";
import { failed, ok } from "../../../report/doctor/checks.ts";
import { span } from "../../../report/words.ts";
import { messageOf } from "../../../util/text.ts";
import { MINUTE } from "../../../util/time.ts";
import type { Kube, Ports } from "../../ports.ts";
import { verdict } from "./assumptions.ts";
import type { LaunchTest } from "./plan.ts";
import { MACHINE_PROBES, probeEvents, probeNodeImage, probeRegion } from "./probes.ts";
import { watch, whyUnread } from "./watch.ts";

const DELETE_WITHIN_MS = 15 * MINUTE;

interface Run extends LaunchTest {
  ports: Ports;
  kube: Kube;
  signal: AbortSignal;
  report: (check: Check) => void;
  /** The machines and parts that have been seen, by key. */
  made: Set<string>;
}

/** An abort ends the checks early, but not the clean-up. */
export async function runLaunchTest(
  ports: Ports,
  test: LaunchTest,
  signal: AbortSignal,
  report: (check: Check) => void,
): Promise<void> {
  const kube = await ports.kube(test.facts.cluster);
  // A wait that was cut short proves nothing.
  const reportUnlessCut = (check: Check) => !signal.aborted && report(check);
  const run: Run = { ...test, ports, kube, signal, report: reportUnlessCut, made: new Set() };
  (await probeRegion(ports, test)).forEach(report);
  try {
    await launchAndProbe({ ...run, claim: await kube.create(test.claim) });
    signal.throwIfAborted();
  } catch (error) {
    report({ check: "test", ...failed(`It ended early: ${messageOf(error)}`, "Run it again.") });
  }
  const outcome = await cleanUp({ ...run, report });
  if (run.made.size > 0) reportUnlessCut(await probeEvents(ports, test, signal));
  report(outcome);
}

/** Undefined once it is gone. While it cannot be read, `last` stands. */
async function readClaim({ kube, made }: Run, last: NodeClaim): Promise<NodeClaim | undefined> {
  const claim = await kube.get("NodeClaim", last.metadata.name).catch(() => last);
  const attempt = claim && annotatedAttempt(claim);
  if (attempt) made.add(keyOf(attempt.machineId));
  return claim;
}

async function launchAndProbe(run: Run): Promise<void> {
  const { ports, facts, signal } = run;
  let { claim } = run;
  const startMs = ports.nowMs();
  const reaches = async (check: "launch" | "join" | "ready", type: string, forMs: number) => {
    const read = async () => {
      const found = await readClaim(run, claim);
      claim = found ?? claim;
      return found;
    };
    await watch(ports, { forMs, signal }, read, (found) => !found || isDeleting(found) || isTrue(found, type));
    const explain = `See: joinery explain nodeclaim ${claim.metadata.name}`;
    const holds = isTrue(claim, type);
    const said = conditionOf(claim, type)?.message?.replace(/\.?$/, ". ") ?? "";
    run.report(verdict(check, holds, holds ? `After ${span(ports.nowMs() - startMs)}` : said + explain));
    return holds && !signal.aborted;
  };

  if (!(await reaches("launch", "Launched", LAUNCH_TIMEOUT_MS + MINUTE))) return;
  if (!(await reaches("join", "Registered", registrationTtlMs(facts, claim)))) return;
  await reaches("ready", "Initialized", 10 * MINUTE);
  probeNodeImage(run, claim).forEach(run.report);

  const attempt = annotatedAttempt(claim)!;
  for (const probe of MACHINE_PROBES) {
    signal.throwIfAborted();
    const read = await watch(
      ports,
      { forMs: 2 * MINUTE, signal },
      () => ports.cloud.machine(attempt.machineId),
      (read) => read.state !== "found" || read.value.state !== "creating",
    );
    if (read.state !== "found") throw new Error(`${nameIn(attempt.machineId)} cannot be read. ${whyUnread(read)}`);
    for (const id of read.value.partIds ?? []) run.made.add(keyOf(id));
    run.report(await probe({ ...run, claim, attempt, machine: read.value }));
  }
}

/** Waits for these to go, and gives those that have not. */
function remaining({ ports }: Run, ids: string[], forMs: number) {
  const read = async () => {
    const reads = ids.map(async (id) => ({
      id,
      read: await (isPartId(id) ? ports.cloud.part(id) : ports.cloud.machine(id)),
    }));
    return (await Promise.all(reads)).filter(({ read }) => read.state !== "absent");
  };
  return watch(ports, { forMs }, read, (left) => left.length === 0);
}

async function cleanUp(run: Run): Promise<Check> {
  const { ports, kube, facts, claim, report } = run;
  const { name } = claim.metadata;
  let isDeleted = false;
  const deleteAndRead = async () => {
    await readClaim(run, claim);
    isDeleted ||= await kube.delete(refOf(claim)).then(
      () => true,
      () => false,
    );
    return readClaim(run, claim);
  };
  // Where the create was refused, a delete would be too.
  const stuck =
    (await readClaim(run, claim)) &&
    (await watch(ports, { forMs: DELETE_WITHIN_MS }, deleteAndRead, (found) => !found));

  // Attempts that failed on the way may have left something too.
  const listed = await ports.cloud.search(facts.cluster.scopes, { ...clusterTags(facts), [TAG.claim]: name });
  if (listed.state === "found") for (const { id } of listed.value) run.made.add(keyOf(id));

  const { parts = [], machines = [] } = Object.groupBy(run.made, (id) => (isPartId(id) ? "parts" : "machines"));
  const left = await remaining(run, machines, MINUTE);
  const isKnown = left.every(({ read }) => read.state === "found");
  if (machines.length > 0) report(verdict("delete", isKnown ? left.length === 0 && !stuck : undefined));
  if (parts.length > 0 && left.length === 0) {
    left.push(...(await remaining(run, parts, 2 * MINUTE)));
    report(verdict("parts", left.every(({ read }) => read.state === "found") ? left.length === 0 : undefined));
  }

  for (const { id, read } of left) {
    // The cluster named the machine, so only its tags prove that it is the test's. Azure named the parts.
    const isTheTests = read.state === "found" && (isPartId(id) || ownedBy(facts, read.value.tags)?.claim === name);
    if (isTheTests) await ports.cloud.delete(id);
  }
  const ids = (await remaining(run, [...run.made], left.length > 0 ? 5 * MINUTE : 0)).map(({ id }) => id);
  const leftovers = [...(stuck ? [`NodeClaim ${name}`] : []), ...ids];
  const cure = "The app removes them once it runs and can reach Azure: see joinery doctor.";
  const result =
    leftovers.length > 0 ? failed(`Not known to be gone: ${leftovers.join(", ")}`, cure) : ok("Nothing is left.");
  return { check: "clean-up", ...result };
}
