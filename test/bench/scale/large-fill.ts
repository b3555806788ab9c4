// Fills the real control plane with copies of the model nodes, and with pods. They go straight into etcd, as JSON,
// since the API server would take a core about twenty minutes to admit 150,000 pods and their statuses.
import { hash } from "node:crypto";
import { manifest } from "../../../sandbox/simulate/builders.ts";
import { Random } from "../../../sandbox/simulate/random.ts";
import { HOUR } from "../../../shared/util/time.ts";
import { until } from "../sandbox.ts";
import { copyOf, workloadsOn } from "./large-cluster.ts";

const NAMESPACES = 100;
/** etcd's limit is 128 writes and 1.5 MB. */
const WRITES_AT_ONCE = 100;
const FOLDERS = {
  Node: "minions",
  CSINode: "csinodes",
  NodeClaim: "karpenter.sh/nodeclaims",
  Pod: "pods",
  ReplicaSet: "replicasets",
  PodDisruptionBudget: "poddisruptionbudgets",
};

/** About 8 KB, which is most of a real Node. */
const IMAGES = Array.from({ length: 40 }, (_, index) => {
  const name = `registry.example/platform/service-${index}`;
  return { names: [`${name}@sha256:${hash("sha256", name)}`, `${name}:1.${index}.0`], sizeBytes: 1e8 + index };
});

const anHourEarlier = (value) =>
  JSON.parse(
    JSON.stringify(value).replace(/\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ/g, (time) =>
      new Date(Date.parse(time) - HOUR).toISOString().replace(".000", ""),
    ),
  );

/** `like` is a running pod, whose defaults and status the others get. The app and the relay must be off. */
export async function fill(world, nodes, options, like) {
  const { kube, plane } = world.cluster;
  const random = new Random(1);
  const models = await Promise.all((await world.list("NodeClaim")).map((claim) => objectsOf(kube, claim)));
  const copies = Array.from({ length: nodes - models.length }, (_, at) => copyOf(models[at % models.length], random));
  const allNodes = [...models, ...copies.map(({ objects }) => objects)].map(([, node]) => node);
  const workloads = workloadsOn(allNodes, options, random);

  for (let index = 0; index < NAMESPACES; index++) await kube.create(manifest("Namespace", `team-${index}`));
  for (const { machineID, rewrite } of copies) world.azure.copyVm(machineID, rewrite);
  world.azure.advance();
  const model = anHourEarlier(like);
  function* everything() {
    for (const { objects } of copies) yield* objects;
    for (const [index, workload] of workloads.entries())
      yield* objectsFor(workload, `team-${index % NAMESPACES}`, model, random);
  }
  await plane.withoutControllers(() => store(plane.etcdUrl, everything()));

  const path = `/apis/policy/v1/namespaces/team-0/poddisruptionbudgets`;
  const haveStatus = async () => (await plane.admin.call("GET", path)).items.every(({ status }) => status.expectedPods);
  await until("the controllers have caught up", haveStatus);
}

async function objectsOf(kube, claim) {
  const { nodeName } = claim.status;
  const [node, csiNode] = [await kube.get("Node", nodeName), await kube.get("CSINode", nodeName)];
  const { items } = await kube.list("Pod", { fieldSelector: `spec.nodeName=${nodeName}` });
  return anHourEarlier([claim, { ...node, status: { ...node.status, images: IMAGES } }, csiNode, ...items]);
}

/** A bare ReplicaSet stands for the Deployment. */
function objectsFor({ deployment, budget, nodeNames }, namespace, like, random) {
  const { name } = deployment.metadata;
  const { replicas, selector, template } = deployment.spec;
  const labels = selector.matchLabels;
  const { creationTimestamp } = like.metadata;
  const metadataOf = (own) => ({ namespace, uid: random.uuid(), creationTimestamp, ...own });

  const counts = { replicas, fullyLabeledReplicas: replicas, readyReplicas: replicas, availableReplicas: replicas };
  const set = {
    apiVersion: "apps/v1",
    kind: "ReplicaSet",
    metadata: metadataOf({ name, generation: 1 }),
    spec: { replicas, selector, template: { metadata: { labels }, spec: template.spec } },
    status: { ...counts, observedGeneration: 1 },
  };
  const owner = { apiVersion: set.apiVersion, kind: set.kind, name, uid: set.metadata.uid, controller: true };
  const common = { generateName: `${name}-`, labels, ownerReferences: [owner] };
  const containers = [{ ...like.spec.containers[0], ...template.spec.containers[0] }];
  const pods = nodeNames.map((nodeName, at) => ({
    ...like,
    metadata: { ...like.metadata, ...metadataOf({ ...common, name: `${name}-${at}` }) },
    spec: { ...like.spec, nodeSelector: undefined, ...template.spec, containers, nodeName },
  }));
  return [set, ...pods, ...(budget ? [{ ...budget, metadata: metadataOf({ name, generation: 1 }) }] : [])];
}

async function store(etcdUrl, objects) {
  const putOf = (object) => {
    const { namespace, name } = object.metadata;
    const key = ["/registry", FOLDERS[object.kind], namespace ?? [], name].flat().join("/");
    const value = JSON.stringify({ ...object, metadata: { ...object.metadata, resourceVersion: undefined } });
    return { requestPut: { key: btoa(key), value: Buffer.from(value).toString("base64") } };
  };
  for (;;) {
    const success = Array.from({ length: WRITES_AT_ONCE }, () => objects.next().value)
      .filter(Boolean)
      .map(putOf);
    if (success.length === 0) return;
    const reply = await fetch(`${etcdUrl}/v3/kv/txn`, { method: "POST", body: JSON.stringify({ success }) });
    const answer = await reply.text();
    if (!reply.ok) throw new Error(`etcd refused a write: ${answer}`);
  }
}
