// A made-up AKS cluster on the Cluster Autoscaler, with its objects about as large as kubectl prints them.
import { Random } from "../../sandbox/simulate/random.ts";

const REGION = "southcentralus";
const CREATED = "2026-01-05T08:00:00Z";
const SIZES = [8, 16, 16, 32];
const PODS_ON_EACH = 30;

let serial = 0;
const metadataOf = (name, namespace, rest = {}) => ({
  creationTimestamp: CREATED,
  name,
  namespace,
  resourceVersion: String(++serial),
  uid: `0f8fad5b-d9cb-469f-a165-${String(serial).padStart(12, "0")}`,
  ...rest,
});
const ownedBy = (kind, name) => [
  { apiVersion: "apps/v1", blockOwnerDeletion: true, controller: true, kind, name, uid: `uid-of-${name}` },
];
const met = (...types) => types.map((type) => ({ lastTransitionTime: CREATED, status: "True", type }));

function specOf(name, requests, rules = {}) {
  const mount = { mountPath: "/var/run/secrets/kubernetes.io/serviceaccount", name: "kube-api-access", readOnly: true };
  const probe = { failureThreshold: 3, httpGet: { path: "/health", port: 8080, scheme: "HTTP" }, periodSeconds: 10 };
  const container = {
    env: ["LOG_LEVEL", "REGION", "QUEUE", "DATABASE"].map((key) => ({ name: key, value: `${name}-${key}` })),
    image: `registry.example/${name}:1.4.2`,
    imagePullPolicy: "IfNotPresent",
    livenessProbe: probe,
    name,
    ports: [{ containerPort: 8080, protocol: "TCP" }],
    readinessProbe: { ...probe },
    resources: { limits: { memory: requests.memory }, requests },
    terminationMessagePath: "/dev/termination-log",
    volumeMounts: [mount],
  };
  const sources = [
    { serviceAccountToken: { expirationSeconds: 3607, path: "token" } },
    { configMap: { items: [{ key: "ca.crt", path: "ca.crt" }], name: "kube-root-ca.crt" } },
  ];
  return {
    containers: [container],
    dnsPolicy: "ClusterFirst",
    priority: 0,
    restartPolicy: "Always",
    schedulerName: "default-scheduler",
    serviceAccountName: "default",
    terminationGracePeriodSeconds: 30,
    tolerations: ["not-ready", "unreachable"].map((state) => ({
      effect: "NoExecute",
      key: `node.kubernetes.io/${state}`,
      operator: "Exists",
      tolerationSeconds: 300,
    })),
    volumes: [{ name: mount.name, projected: { defaultMode: 420, sources } }],
    ...rules,
  };
}

function podOf({ kind, metadata: { name, namespace }, spec: { template } }, nodeName) {
  const ownerReferences = kind === "Deployment" ? ownedBy("ReplicaSet", `${name}-7d9c5`) : ownedBy(kind, name);
  const labels = { ...template.metadata.labels, "pod-template-hash": "7d9c5" };
  const id = String(serial).padStart(64, "a");
  const running = { containerID: `containerd://${id}`, imageID: `sha256:${id}`, name, ready: true, restartCount: 0 };
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: metadataOf(`${name}-7d9c5-${serial}`, namespace, { labels, ownerReferences }),
    spec: { ...template.spec, nodeName },
    status: {
      conditions: met("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"),
      containerStatuses: [{ ...running, state: { running: { startedAt: CREATED } } }],
      hostIP: "10.224.0.4",
      phase: "Running",
      podIP: "10.244.1.17",
      qosClass: "Burstable",
      startTime: CREATED,
    },
  };
}

function nodeOf(index, cpus) {
  const pool = index < 2 ? "system" : `user${cpus}`;
  const name = `aks-${pool}-12345678-vmss${String(index).padStart(6, "0")}`;
  const labels = {
    agentpool: pool,
    "kubernetes.azure.com/agentpool": pool,
    "kubernetes.azure.com/cluster": "MC_shop_prod",
    "kubernetes.azure.com/mode": index < 2 ? "system" : "user",
    "kubernetes.io/arch": "amd64",
    "kubernetes.io/hostname": name,
    "kubernetes.io/os": "linux",
    "node.kubernetes.io/instance-type": `Standard_D${cpus}s_v5`,
    "topology.kubernetes.io/region": REGION,
    "topology.kubernetes.io/zone": `${REGION}-${1 + (index % 3)}`,
  };
  const group = "/subscriptions/11111111-1111-1111-1111-111111111111/resourceGroups/mc_shop_prod";
  const scaleSet = `providers/Microsoft.Compute/virtualMachineScaleSets/aks-${pool}-12345678-vmss`;
  return {
    apiVersion: "v1",
    kind: "Node",
    metadata: metadataOf(name, undefined, { labels }),
    spec: { providerID: `azure://${group}/${scaleSet}/virtualMachines/${index}` },
    status: {
      allocatable: { cpu: `${cpus * 990 - 100}m`, memory: `${cpus * 3900 - 2300}Mi`, pods: "110" },
      capacity: { cpu: String(cpus), memory: `${cpus * 3900}Mi`, pods: "110" },
      conditions: met("Ready"),
    },
  };
}

function workload(kind, name, namespace, spec) {
  const labels = { app: name };
  return {
    apiVersion: "apps/v1",
    kind,
    metadata: metadataOf(name, namespace),
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  };
}

/** About half of the nodes' room is asked for. Every fifth app keeps its pods on different nodes. */
export function dumpOf(count) {
  const random = new Random(7);
  const onAks = {
    nodeSelectorTerms: [{ matchExpressions: [{ key: "kubernetes.azure.com/cluster", operator: "Exists" }] }],
  };
  const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: onAks } };
  const daemons = ["kube-proxy", "csi-azuredisk-node", "ama-logs"].map((name) =>
    workload("DaemonSet", name, "kube-system", specOf(name, { cpu: "100m", memory: "150Mi" }, { affinity })),
  );
  const apps = Array.from({ length: Math.max(60, count * 0.6) }, (_, index) => {
    const [name, milli] = [`app${index}`, 50 + Math.floor(random.fraction() * 500)];
    const apart = [{ labelSelector: { matchLabels: { app: name } }, topologyKey: "kubernetes.io/hostname" }];
    const rules =
      index % 5 ? {} : { affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: apart } } };
    const requests = { cpu: `${milli}m`, memory: `${Math.floor(milli * (1 + 4 * random.fraction()))}Mi` };
    return workload("Deployment", name, `team${index % 20}`, specOf(name, requests, rules));
  });
  const [nodes, pods] = [[], []];
  for (let index = 0; index < count; index++) {
    const cpus = SIZES[index % SIZES.length];
    const node = nodeOf(index, cpus);
    const first = Math.floor(random.fraction() * apps.length);
    const length = Math.round(((PODS_ON_EACH - daemons.length) * cpus) / 18);
    const here = Array.from({ length }, (_, at) => apps[(first + at) % apps.length]);
    for (const { spec } of here) spec.replicas = (spec.replicas ?? 0) + 1;
    nodes.push(node);
    pods.push(...[...daemons, ...here].map((each) => podOf(each, node.metadata.name)));
  }
  const items = [...pods, ...daemons, ...apps.filter(({ spec }) => spec.replicas), ...nodes];
  return { apiVersion: "v1", items, kind: "List", metadata: { resourceVersion: "" } };
}
