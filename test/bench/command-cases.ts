// What the suite `commands` runs. Each case takes a scale, and gives a command's arguments and the files that they name.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { dump, loadAll } from "js-yaml";
import { onDemandPool } from "../../sandbox/simulate/builders.ts";
import { Random } from "../../sandbox/simulate/random.ts";
import { ROOT } from "../../scripts/paths.js";
import { LABEL } from "../../shared/api/names.ts";
import { SIZE_LABEL } from "../../shared/catalog/sizes.ts";
import { dumpOf } from "./dump.ts";
import * as make from "./workloads.ts";

const times = (length, each) => Array.from({ length }, (_, index) => each(index));
const example = (name) => loadAll(readFileSync(join(ROOT, "examples", name), "utf8"));
const named = (object, name, spec = {}) => ({ ...object, metadata: { name }, spec: { ...object.spec, ...spec } });
const yamlOf = (object) => dump(JSON.parse(JSON.stringify(object)), { seqNoIndent: true });
const documents = (objects) => objects.map((object) => `---\n${yamlOf(object)}`).join("");

/** Deployments of services, with ten replicas each on average unless `pods` says otherwise. */
function services(count, rules = () => ({}), pods = count * 10) {
  const random = new Random(11);
  return make.deployments(random, count, pods, (app, index) => ({ ...make.service(random), ...rules(app, index) }));
}

const BASE = [make.NODE_CLASS, ...make.DAEMON_SETS];
const GENERAL = make.pool("general");
const limitedTo = (cpu) => named(GENERAL, "general", { limits: { cpu: String(cpu) } });
const zoneSpread = (app) => make.spread(LABEL.zone, { app });

const planning = (objects, flags = [], files = {}) => ({
  args: ["plan", "-f", "input.yaml", ...flags],
  files: { "input.yaml": documents([...BASE, ...objects]), ...files },
});

const teamPools = (count) =>
  times(count, (index) => {
    const pool = make.pool(`team${index}`, { taints: [{ key: `team${index}`, effect: "NoSchedule" }] });
    pool.spec.template.metadata = { labels: { team: `team${index}` } };
    return pool;
  });
const inTeam = (teams) => (_app, index) => ({
  nodeSelector: { team: `team${index % teams}` },
  tolerations: [{ key: `team${index % teams}`, operator: "Exists" }],
});

/** Each gives one team a price of its own. */
const overlays = (count) =>
  times(count, (index) =>
    named(example("overlay.yaml")[0], `deal${index}`, { requirements: [make.oneOf("team", `team${index}`)] }),
  );

function statefulSets(count) {
  const volumeClaimTemplates = [{ metadata: { name: "data" }, spec: { storageClassName: "managed-csi" } }];
  return services(count, zoneSpread).map((each) => ({
    ...named(each, each.metadata.name, { volumeClaimTemplates }),
    kind: "StatefulSet",
  }));
}

function buffers(count) {
  const [, buffer] = example("headroom.yaml");
  return times(count, (index) => {
    const scalableRef = { apiGroup: "apps", kind: "Deployment", name: `app${index}` };
    return named(buffer, `buffer${index}`, { podTemplateRef: undefined, scalableRef });
  });
}

const GPU_POOL = make.pool("gpu", { families: ["N"] });

function requests(count) {
  const [template, request] = example("provisioning-request.yaml");
  return [GPU_POOL, template, ...times(count, (index) => named(request, `train${index}`))];
}

function claimingDevices(count) {
  const [deviceClass, template, deployment] = example("devices.yaml");
  return [
    GPU_POOL,
    deviceClass,
    ...times(count, (index) => {
      const own = structuredClone(named(deployment, `model${index}`, { replicas: 5 }));
      own.spec.template.spec.resourceClaims[0].resourceClaimTemplateName = `model${index}`;
      return [named(template, `model${index}`), own];
    }).flat(),
  ];
}

const commitments = (scale) =>
  yamlOf({
    reservations: ["D16s_v5", "E8s_v5", "F8s_v2"].map((size) => ({
      size: `Standard_${size}`,
      location: "southcentralus",
      quantity: 5 * scale,
    })),
    savingsPlans: [{ dollarsPerHour: 5 * scale, discount: "30%" }],
  });

/** A folder for each object, which `more` may add files to. */
function inFolders(objects, more = () => ({})) {
  const files = objects.flatMap((object, index) =>
    Object.entries({ "object.yaml": yamlOf(object), ...more() }).map(([name, text]) => [`all/${index}/${name}`, text]),
  );
  return { args: ["plan", "-f", "all"], files: Object.fromEntries(files) };
}

function kustomized(objects) {
  const { args, files } = inFolders(objects, () => ({ "kustomization.yaml": "resources: [object.yaml]" }));
  const resources = objects.map((_, index) => String(index));
  return { args, files: { ...files, "all/kustomization.yaml": yamlOf({ resources }) } };
}

/** In pieces, as kubectl prints them, since the whole may be longer than a string can be. */
const asJson = ({ items }) => [
  '{\n    "apiVersion": "v1",\n    "items": [\n',
  ...items.map((item, at) => (at > 0 ? ",\n" : "") + JSON.stringify(item, null, 4).replace(/^/gm, "        ")),
  '\n    ],\n    "kind": "List"\n}\n',
];
const asYaml = ({ items }) => ["apiVersion: v1\nitems:\n", ...items.map((item) => yamlOf([item])), "kind: List\n"];

function inNodePool({ items }) {
  for (const { kind, metadata } of items) if (kind === "Node") metadata.labels[LABEL.nodePool] = "general";
  const requirements = [make.oneOf(SIZE_LABEL.family, "D", "E", "F")];
  return { items: [...items, onDemandPool({ classKind: "AKSNodeClass", requirements, disruption: {} })] };
}

const repacking = (text) => ({
  args: ["plan", "--repack", "-f", "dump", "--aks-nodes", "machines"],
  files: { dump: text },
});

function olderPools(count) {
  return times(count, (index) => {
    const { spec } = GENERAL.spec.template;
    const template = { spec: { ...spec, nodeClassRef: { name: "default" }, kubelet: { maxPods: 50 } } };
    return { ...named(GENERAL, `pool${index}`, { template }), apiVersion: "karpenter.sh/v1beta1" };
  });
}

function importing(scale) {
  const [, user] = JSON.parse(readFileSync(join(ROOT, "examples/agent-pools.json"), "utf8"));
  const pools = times(10 * scale, (index) => ({ ...user, name: `user${index}` }));
  const apps = services(500 * scale, (_app, index) => ({ nodeSelector: { agentpool: `user${index % pools.length}` } }));
  return {
    args: ["import", "-f", "pools.json", "apps.yaml", "--region", "westus2"],
    files: { "pools.json": JSON.stringify(pools), "apps.yaml": documents(apps) },
  };
}

function replaying(scale) {
  const { files } = planning([GENERAL, ...services(20 * scale)]);
  return { args: ["replay", "-f", "input.yaml", "--hours", "1", "--chart", "day.html"], files };
}

const unschedulable = (_app, index) =>
  [{ cpu: 900_000 + index }, { nodeSelector: { disk: `kind${index}` } }, { gpus: 1 + index }][index % 3];

/** A title says what the input has at scale 1. */
export const CASES = {
  "--help": () => ({ args: ["--help"] }),
  "plan --help": () => ({ args: ["plan", "--help"] }),
  "plan: 4,000 pods": (scale) => planning([GENERAL, ...services(400 * scale)]),
  "plan: 4,000 pods, as JSON": (scale) => planning([GENERAL, ...services(400 * scale)], ["-o", "json"]),
  "plan: 500 workloads with rules": (scale) => planning([GENERAL, ...services(500 * scale, make.mixedRules)]),
  "plan: 500 workloads, default spread": (scale) =>
    planning([GENERAL, ...services(500 * scale)], ["--default-spread", `${LABEL.hostname}=3,${LABEL.zone}=5`]),
  "plan: 4,000 spread pods, a limit for half": (scale) =>
    planning([limitedTo(1600 * scale), ...services(100 * scale, zoneSpread, 4000 * scale)]),
  "plan: 4,000 pods with rules, a limit for half": (scale) =>
    planning([limitedTo(1600 * scale), ...services(400 * scale, make.mixedRules)]),
  "plan: 30 pools": (scale) => planning([...teamPools(30 * scale), ...services(300 * scale, inTeam(30 * scale))]),
  "plan: 30 pools, and a workload for all": (scale) =>
    planning([
      ...teamPools(30 * scale),
      ...services(300 * scale, (app, index) =>
        index > 0 ? inTeam(30 * scale)(app, index) : { tolerations: [{ operator: "Exists" }] },
      ),
    ]),
  "plan: 30 pools that take any pod": (scale) =>
    planning([...times(30 * scale, (index) => make.pool(`pool${index}`)), ...services(100 * scale, zoneSpread)]),
  "plan: 10 pools, 10 overlays": (scale) =>
    planning([...teamPools(10 * scale), ...overlays(10 * scale), ...services(100 * scale, inTeam(10 * scale))]),
  "plan: 300 workloads that fit nowhere": (scale) =>
    planning([GENERAL, ...teamPools(10), ...services(300 * scale, unschedulable)]),
  "plan: 300 StatefulSets with disks": (scale) => planning([GENERAL, ...statefulSets(300 * scale)]),
  "plan: 2,000 pods, commitments": (scale) =>
    planning([GENERAL, ...services(200 * scale)], ["--commitments", "own.yaml"], { "own.yaml": commitments(scale) }),
  "plan: 200 buffers": (scale) => planning([GENERAL, ...services(200 * scale), ...buffers(200 * scale)]),
  "plan: 30 ProvisioningRequests": (scale) => planning([GENERAL, ...services(200 * scale), ...requests(30 * scale)]),
  "plan: 50 workloads with devices": (scale) => planning(claimingDevices(50 * scale)),
  "plan: 500 files": (scale) => inFolders([...BASE, GENERAL, ...services(500 * scale)]),
  "plan: 50 kustomize bases": (scale) => kustomized([...BASE, GENERAL, ...services(50 * scale)]),
  "plan: 100 nodes in a dump": (scale) => ({
    args: ["plan", "-f", "dump"],
    files: { dump: asJson(dumpOf(100 * scale)) },
  }),
  "repack: 100 nodes": (scale) => repacking(asJson(dumpOf(100 * scale))),
  "repack: 100 nodes in YAML": (scale) => repacking(asYaml(dumpOf(100 * scale))),
  "repack: 100 nodes of a NodePool": (scale) => repacking(asJson(inNodePool(dumpOf(100 * scale)))),
  "replay: 200 pods for an hour, with a chart": replaying,
  "import: 10 pools, 500 workloads": importing,
  "convert: 100 pools, 500 workloads": (scale) => ({
    args: ["convert", "-f", "old.yaml"],
    files: { "old.yaml": documents([...olderPools(100 * scale), ...services(500 * scale)]) },
  }),
};
