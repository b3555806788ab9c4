// Reads a running cluster through the user's kubeconfig. It only lists.
import { KINDS, type Kind, type Kinds } from "../../../shared/api/kinds.ts";
import { kubeOver } from "../../../shared/kube/kube.ts";
import { hasStatus } from "../../../shared/reconcile/ports.ts";
import { podSlimmer } from "../../../shared/reconcile/read/slim-pods.ts";
import { messageOf } from "../../../shared/util/text.ts";
import { openKubeconfig, type DiscoveryFlags } from "../../cluster/discovery.ts";
import { parseManifests, type Manifests } from "../../manifests/manifests.ts";

const NEEDED: Kind[] = ["Node", "Pod"];
/** Of the kinds that manifests may have. They are many, and their pods say all that matters. */
const UNREAD: Kind[] = ["ReplicaSet"];

export async function readCluster(flags: DiscoveryFlags): Promise<Manifests> {
  const { client, server } = await openKubeconfig({}, flags);
  const kube = kubeOver(client);
  const { objects } = parseManifests([]);
  const kinds = (Object.keys(KINDS) as Kind[]).filter((kind) => kind in objects && !UNREAD.includes(kind));
  const slim = podSlimmer();
  const forbidden: Kind[] = [];
  const list = async (kind: Kind) => {
    try {
      const { items } = await kube.list(kind, {}, (item: Kinds[Kind]) => (item.kind === "Pod" ? slim(item) : item));
      Object.assign(objects, { [kind]: items });
    } catch (error) {
      if (NEEDED.includes(kind) || !(hasStatus(error, 403) || hasStatus(error, 404))) {
        const cure = `${hasStatus(error, 403) ? "Ask for the right to list nodes and pods throughout it" : "Choose another with --context"}, or give a dump with -f`;
        throw new Error(
          `Could not list the ${KINDS[kind].plural} of the cluster at ${server}. ${cure}. ${messageOf(error)}`,
          { cause: error },
        );
      }
      if (hasStatus(error, 403)) forbidden.push(kind);
    }
  };
  try {
    // One first, so that a sign-in is asked for once.
    await list("Node");
    await Promise.all(kinds.filter((kind) => kind !== "Node").map(list));
  } finally {
    client.close();
  }
  const unread = forbidden.map((kind) => KINDS[kind].plural).sort();
  const warning = `You may not list ${unread.join(", ")}. The cluster is taken to have none, so the saving may be too high.`;
  return {
    objects,
    skipped: {},
    notes: [`Read from the cluster at ${server}.`, ...(unread.length > 0 ? [warning] : [])],
  };
}
