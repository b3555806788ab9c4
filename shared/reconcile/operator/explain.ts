// Answers from the cluster as it is now, and from the journal for what has already happened.
import { isContested } from "../../lifecycle/rivals.ts";
import { allPods, type Facts } from "../../model/facts.ts";
import { podName } from "../../model/workloads/pods.ts";
import type { Decision, Explanation, Finding, Subject } from "../../report/answers.ts";
import { explainNode, explainStrangeClaim, findNode, whyGone } from "../../report/explain/node.ts";
import { originOf } from "../../report/explain/origin.ts";
import { explainPod } from "../../report/explain/pod.ts";
import { withoutRivalClaims } from "../../report/observe/what-if.ts";
import { findingWithRivals } from "../../report/status/rivals.ts";
import type { NodeRow } from "../../report/status/stored.ts";
import { sentence, someOf } from "../../report/words.ts";
import { MINUTE } from "../../util/time.ts";
import { update, type Pass } from "../pass-state.ts";
import type { Ports } from "../ports.ts";
import { workloadsToMove } from "../read/deployments.ts";
import { inspect } from "../read/inspect.ts";
import { readQuota } from "../read/quota.ts";
import { noticeRivals } from "../steps/rivals.ts";
import { readJournal } from "../store/journal.ts";
import { oneCluster, Unanswerable } from "./status.ts";

const LIMIT = 20;
/** A page is ten minutes in which something was decided. What is gone is looked for further back. */
const PAGES = { recent: 12, gone: 144, launch: 7 };
/** A launch has ended, one way or the other, this long after its claim was made. */
const LAUNCH_WITHIN_MS = 50 * MINUTE;

type Answer = Finding & { name: string; journal: Decision[] };

const search = ({ ports, cluster }: Pass, pages: number, matches: (entry: Decision) => boolean, untilMs?: number) =>
  readJournal(ports.blobs, cluster.name, { limit: LIMIT, pages, matches, untilMs });

/** The latest entries about a node, and those from when it was made, however long ago. */
async function journalOf(pass: Pass, { name, claim, createdAtMs = 0 }: NodeRow): Promise<Decision[]> {
  // A name may have been used before.
  const matches = (entry: Decision) =>
    entry.atMs > createdAtMs - MINUTE && (entry.node === name || (claim !== undefined && entry.claim === claim));
  const [recent, first] = await Promise.all([
    search(pass, PAGES.recent, matches),
    claim ? search(pass, PAGES.launch, matches, createdAtMs + LAUNCH_WITHIN_MS) : [],
  ]);
  return [...new Map([...recent, ...first].map((entry) => [JSON.stringify(entry), entry])).values()];
}

async function gone(pass: Pass, kind: Subject, name: string, matches: (entry: Decision) => boolean): Promise<Answer> {
  const where = kind === "pod" && !name.includes("/") ? " in any namespace" : "";
  const journal = await search(pass, PAGES.gone, matches);
  if (journal.length > 0)
    return { name, state: "gone", summary: "It no longer exists. The journal says what happened.", journal };
  throw new Unanswerable(
    404,
    `Cluster ${pass.cluster.name} has no ${kind} ${name}${where}, and its recent journal names none.`,
  );
}

function namespaceOf(facts: Facts, name: string): string {
  const found = allPods(facts).filter(({ metadata }) => metadata.name === name);
  if (found.length > 1) throw new Unanswerable(400, `Say which pod: ${someOf(found.map(podName), found.length, 10)}.`);
  return found[0]?.metadata.namespace ?? "default";
}

async function aboutPod(pass: Pass, given: string): Promise<Answer> {
  const name = given.includes("/") ? given : `${namespaceOf(pass.facts, given)}/${given}`;
  const [namespace, bare = ""] = name.split("/");
  const names = (entry: Decision) => entry.pods?.includes(name) ?? false;
  const pod = await pass.kube.get("Pod", bare, namespace);
  const isNamed = (each: string) => each === given || each.endsWith(`/${given}`);
  if (!pod) return gone(pass, "pod", given, (entry) => entry.pods?.some(isNamed) ?? false);

  const [workloads, journal] = await Promise.all([
    pass.workloads(),
    search(pass, PAGES.recent, names),
    pod.spec.nodeName ? undefined : readQuota(pass),
  ]);
  const finding = explainPod(pass.facts, workloads, pod);
  const origin = finding.node && originOf(pass.facts, finding.node, await journalOf(pass, finding.node));
  return { name, ...finding, origin, journal };
}

async function aboutNode(pass: Pass, kind: Subject, name: string, claims: Facts["claims"]): Promise<Answer> {
  const node = findNode(pass.facts, name);
  const claim = claims.get(name);
  const contested = claim && pass.contested.includes(claim) && isContested(pass.rivals, claim);
  if (contested) return { name, state: "launching", summary: sentence(`It ${contested}`), journal: [] };
  if (!node && claim) return { name, ...explainStrangeClaim(claim), journal: [] };
  if (!node) {
    const found = await gone(pass, kind, name, (entry) => entry.claim === name || entry.node === name);
    // Entries from before a Node joined name only its claim.
    const former = found.journal.find((entry) => entry.claim)?.claim ?? name;
    const whole = former === name ? found : await gone(pass, kind, name, (entry) => entry.claim === former);
    return { ...whole, removal: whyGone(whole.journal) };
  }
  const [workloads, journal] = await Promise.all([workloadsToMove(pass), journalOf(pass, node)]);
  return { name, ...explainNode(pass.facts, workloads, node, journal), journal };
}

export async function explain(
  ports: Ports,
  clusterName: string | undefined,
  kind: Subject,
  name: string,
): Promise<Explanation> {
  const cluster = await oneCluster(ports, clusterName);
  const pass = await inspect(ports, cluster);
  const { claims } = pass.facts;
  update(pass, { claims: withoutRivalClaims(pass.facts) });
  await noticeRivals(pass, true);
  const answer = await (kind === "pod" ? aboutPod(pass, name) : aboutNode(pass, kind, name, claims));
  return { cluster: cluster.name, kind, atMs: ports.nowMs(), ...answer, ...findingWithRivals(answer, pass.rivals) };
}
