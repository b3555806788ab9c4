import { isMap, isScalar, isSeq, parseDocument, Scalar, type Document } from "yaml";
import type { AzureNodeClass } from "../api/resources/node-class.ts";
import { caCertHashes, joinAddress, KUBELET_FLAGS, labelList, registrationTaints, type Join } from "./join.ts";

type Spec = AzureNodeClass["spec"];

const FOLDER = "/etc/kubernetes/joinery";

export const KUBEADM_FILES = {
  join: `${FOLDER}/join.json`,
  /** kubeadm reads the target and the kind of patch from the name. */
  kubelet: `${FOLDER}/patches/kubeletconfiguration+json.json`,
  script: `${FOLDER}/before-join`,
};

const HEADER = /^#cloud-config[ \t]*(\r?\n|$)/;
const MERGED_LISTS = ["write_files", "runcmd"];

/** Set by us, or able to change what the planner assumed. */
const RESERVED_FLAGS = [
  ...Object.values(KUBELET_FLAGS),
  "provider-id",
  "node-labels",
  "register-with-taints",
  "hostname-override",
  "reserved-cpus",
];

/** One cloud-config document: the user's own, if any, with our files and the join added last. */
export function kubeadmCustomData(spec: Spec, join: Join): string {
  const { userData = "" } = spec;
  const hasScript = userData.startsWith("#!");
  const config = parseCloudConfig(hasScript ? "" : userData);
  const append = (list: string, item: unknown) => {
    if (!isSeq(config.get(list))) config.set(list, config.createNode([]));
    config.addIn([list], config.createNode(item));
  };

  if (hasScript) {
    const content = Buffer.from(userData).toString("base64");
    append("write_files", { path: KUBEADM_FILES.script, permissions: "0700", encoding: "b64", content });
    append("runcmd", [KUBEADM_FILES.script]);
  }
  append("write_files", jsonFile(KUBEADM_FILES.join, joinConfiguration(spec, join)));
  append("write_files", jsonFile(KUBEADM_FILES.kubelet, kubeletPatch(join)));
  append("runcmd", ["kubeadm", "join", "--config", KUBEADM_FILES.join]);

  const body = config.toString({ defaultStringType: "QUOTE_DOUBLE", defaultKeyType: "PLAIN", lineWidth: 0 });
  return `#cloud-config\n${body}`;
}

// The failsafe schema leaves each scalar as it was typed, so `0644` and `yes` keep their meaning to cloud-init.
function parseCloudConfig(text: string): Document {
  const config: Document = parseDocument(text.replace(HEADER, "\n"), { schema: "failsafe", logLevel: "silent" });
  if (isEmpty(config.contents)) config.contents = config.createNode({});
  return config;
}

const isEmpty = (node: unknown): boolean => !node || (isScalar(node) && node.value === "");

function jsonFile(path: string, value: unknown) {
  const content = new Scalar(`${JSON.stringify(value, undefined, 2)}\n`);
  content.type = "BLOCK_LITERAL";
  return { path, permissions: "0600", content };
}

function joinConfiguration({ bootstrap }: Spec, join: Join) {
  const { cluster, token, nodeName, providerID } = join;
  const flags = { ...bootstrap?.kubeletExtraArgs, "provider-id": providerID, "node-labels": labelList(join) };
  return {
    apiVersion: "kubeadm.k8s.io/v1beta4",
    kind: "JoinConfiguration",
    discovery: {
      bootstrapToken: { apiServerEndpoint: joinAddress(cluster), token, caCertHashes: caCertHashes(cluster.ca) },
    },
    nodeRegistration: {
      name: nodeName,
      criSocket: bootstrap?.criSocket,
      taints: registrationTaints(join),
      kubeletExtraArgs: Object.entries(flags).map(([name, value]) => ({ name, value })),
    },
    patches: { directory: `${FOLDER}/patches` },
  };
}

// `kubeadm join` ignores a KubeletConfiguration of its own and downloads the cluster's, so that one is patched.
// Each field is replaced whole: a merge would keep reservations that the planner knows nothing of.
function kubeletPatch({ kubelet }: Join) {
  const cleared = { systemReserved: {}, kubeReserved: {}, reservedSystemCPUs: "", podsPerCore: 0 };
  const set = Object.entries(kubelet).filter(([, value]) => value !== undefined);
  const fields = { ...cleared, ...Object.fromEntries(set) };
  return Object.entries(fields).map(([name, value]) => ({ op: "add", path: `/${name}`, value }));
}

export function kubeadmProblems({ bootstrap, userData = "" }: Spec): string[] {
  const problems = Object.entries(bootstrap?.kubeletExtraArgs ?? {}).flatMap(flagProblems);
  if (bootstrap?.criSocket !== undefined && !/^unix:\/\/\/[\w./-]+$/.test(bootstrap.criSocket)) {
    problems.push("spec.bootstrap.criSocket: must be like unix:///run/containerd/containerd.sock");
  }
  return [...problems, ...userDataProblems(userData).map((problem) => `spec.userData: ${problem}`)];
}

function flagProblems([name, value]: [string, string]): string[] {
  const field = `spec.bootstrap.kubeletExtraArgs: ${JSON.stringify(name)}`;
  if (!/^[a-z][a-z0-9-]*$/.test(name)) return [`${field} must be a flag's name without its leading dashes`];
  if (RESERVED_FLAGS.includes(name)) return [`${field} is Joinery's to set; use spec.kubelet or the pool's template`];
  // kubeadm writes the flags into one environment variable, which systemd splits on spaces.
  return /^[!-~]*$/.test(value) && !/["'`$\\]/.test(value)
    ? []
    : [`${field} must be ASCII with no space, quote, $ or backslash`];
}

function userDataProblems(userData: string): string[] {
  if (userData.trim() === "" || userData.startsWith("#!")) return [];
  if (!HEADER.test(userData)) return ["with the kubeadm preset it must start with #cloud-config or #!"];

  const config = parseCloudConfig(userData);
  // The parser's own message quotes the line, which may hold a secret.
  const [error] = config.errors;
  if (error) return [`is not valid YAML at line ${error.linePos?.[0].line} (${error.code})`];
  if (!isMap(config.contents)) return ["must be a map of cloud-init's keys"];
  try {
    config.toString();
  } catch {
    return ["uses an alias with no anchor before it"];
  }
  const misshapen = MERGED_LISTS.filter((key) => !isEmpty(config.get(key)) && !isSeq(config.get(key)));
  return misshapen.map((key) => `${key} must be a list, written in place`);
}
