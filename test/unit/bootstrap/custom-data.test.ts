import { execFileSync } from "node:child_process";
import { rootCertificates } from "node:tls";
import { parse } from "yaml";
import { poolProblems } from "../../../shared/api/resources/validation.ts";
import { agentPoolProblems } from "../../../shared/bootstrap/agent-pool.ts";
import { bootstrapProblems, customDataFor, needsToken } from "../../../shared/bootstrap/custom-data.ts";
import { KUBEADM_FILES } from "../../../shared/bootstrap/kubeadm.ts";
import { tokenSecret } from "../../../shared/bootstrap/token.ts";
import { azureClass, claim, documentsIn, stored } from "../api/objects.ts";

const cluster = { name: "prod", server: "https://api.example.com", ca: rootCertificates[0] };
const join = {
  cluster,
  nodeName: "node-1",
  providerID: "azure:///subscriptions/s/resourceGroups/g(1)/providers/Microsoft.Compute/virtualMachines/node-1",
  labels: { team: "a", "topology.kubernetes.io/zone": "westus2-1", "node-role.kubernetes.io/worker": "" },
  taints: [{ key: "gpu", value: "true", effect: "NoSchedule" }],
  kubelet: { maxPods: 30, kubeReserved: { cpu: "100m", memory: "1Gi" }, evictionHard: { "memory.available": "100Mi" } },
  token: "abcdef.0123456789abcdef",
};
const HOSTILE = `'"; echo $(id) \`id\` $& \\\nruncmd: [id]\n`;

const kubeadm = (userData?, options?) => stored(azureClass({ userData, bootstrap: { kind: "kubeadm", ...options } }));
const template = (userData) => stored(azureClass({ userData, bootstrap: { kind: "template" } }));
const cloudConfig = (nodeClass, changes?) =>
  parse(customDataFor(nodeClass, { ...join, ...changes }), { version: "1.1" });
const file = (config, path) => JSON.parse(config.write_files.find((each) => each.path === path).content);

test("with no bootstrap block, userData passes through and needs no token", () => {
  const nodeClass = stored(azureClass({ userData: "$JOINERY_TOKEN é" }));
  expect(customDataFor(nodeClass, join)).toBe("$JOINERY_TOKEN é");
  expect(needsToken(nodeClass)).toBe(false);
});

describe("the kubeadm preset", () => {
  test("pins the CA, and joins with the claim's identity and only the labels that a kubelet may set", () => {
    const { discovery, nodeRegistration } = file(cloudConfig(kubeadm()), KUBEADM_FILES.join);
    expect(discovery.bootstrapToken).toEqual({
      apiServerEndpoint: "api.example.com:443",
      token: join.token,
      caCertHashes: [expect.stringMatching(/^sha256:[0-9a-f]{64}$/)],
    });
    expect(nodeRegistration).toEqual({
      name: "node-1",
      taints: [...join.taints, { key: "karpenter.sh/unregistered", effect: "NoExecute" }],
      kubeletExtraArgs: [
        { name: "provider-id", value: join.providerID },
        { name: "node-labels", value: "team=a,topology.kubernetes.io/zone=westus2-1" },
      ],
    });
  });

  test("replaces the cluster's own reservations", () => {
    const patch = file(cloudConfig(kubeadm()), KUBEADM_FILES.kubelet);
    expect(patch).toContainEqual({ op: "add", path: "/kubeReserved", value: join.kubelet.kubeReserved });
    expect(patch).toContainEqual({ op: "add", path: "/systemReserved", value: {} });
  });

  test("leaves out labels and taints that no Node could hold", () => {
    const labels = { ...join.labels, a: HOSTILE, [HOSTILE]: "b", c: "d,e=f" };
    const taints = [...join.taints, { key: "a", value: HOSTILE, effect: "NoSchedule" }];
    expect(customDataFor(kubeadm(), { ...join, labels, taints })).toBe(customDataFor(kubeadm(), join));
  });

  test.each(["\n", "\r\n"])("keeps the user's cloud-config as typed, and joins last (%j)", (newline) => {
    const lines = [
      "#cloud-config",
      "package_update: yes",
      "runcmd: [date]",
      "write_files:",
      "- {path: /a, permissions: 0644}",
    ];
    const nodeClass = kubeadm(lines.join(newline));
    const config = cloudConfig(nodeClass);
    expect(customDataFor(nodeClass, join)).toMatch(/^#cloud-config\n[^]*permissions: 0644/);
    expect(config.package_update).toBe(true);
    expect(config.runcmd).toEqual(["date", ["kubeadm", "join", "--config", KUBEADM_FILES.join]]);
    expect(config.write_files.map(({ path }) => path)).toEqual(["/a", KUBEADM_FILES.join, KUBEADM_FILES.kubelet]);
  });

  test.each(["#cloud-config", "#cloud-config\nruncmd:\n", "#cloud-config\n---\n{write_files: []}"])(
    "merges with %j",
    (userData) => {
      expect(bootstrapProblems(kubeadm(userData), cluster)).toEqual([]);
      expect(cloudConfig(kubeadm(userData))).toEqual(cloudConfig(kubeadm()));
    },
  );

  test("runs the user's script before the join", () => {
    const script = `#!/bin/sh\n${HOSTILE}`;
    const { write_files, runcmd } = cloudConfig(kubeadm(script));
    expect(Buffer.from(write_files[0].content, "base64").toString()).toBe(script);
    expect(runcmd.map(([program]) => program)).toEqual([write_files[0].path, "kubeadm"]);
  });

  test("is never rendered without a token", () => {
    expect(() => customDataFor(kubeadm(), { ...join, token: undefined })).toThrow("needs a bootstrap token");
  });
});

describe("a template", () => {
  const output = (line, changes?) => {
    const input = customDataFor(template(`#!/bin/sh\n${line}`), { ...join, ...changes });
    return execFileSync("sh", { input, encoding: "utf8" });
  };

  test("gets each value as text, whatever it holds", () => {
    expect(output('printf %s "${JOINERY_NODE_NAME}"', { nodeName: HOSTILE })).toBe(HOSTILE);
  });

  test("gets the kubelet's flags and the taints as a kubelet takes them", () => {
    expect(output("printf '%s\\n' $JOINERY_KUBELET_FLAGS $JOINERY_NODE_TAINTS").trim().split("\n")).toEqual([
      "--max-pods=30",
      "--kube-reserved=cpu=100m,memory=1Gi",
      "--eviction-hard=memory.available<100Mi",
      "gpu=true:NoSchedule,karpenter.sh/unregistered:NoExecute",
    ]);
  });

  test("gets a token only if it uses one", () => {
    expect(needsToken(template("#!/bin/bash\njoin $JOINERY_TOKEN"))).toBe(true);
    expect(needsToken(template("#!/bin/bash\njoin"))).toBe(false);
  });
});

test.each([
  [kubeadm("packages: [jq]"), "must start with #cloud-config"],
  [kubeadm("#cloud-config\na: b\npassword: [hunter2"), "not valid YAML at line 3"],
  [kubeadm("#cloud-config\n- a"), "must be a map"],
  [kubeadm("#cloud-config\na: *b"), "alias"],
  [kubeadm("#cloud-config\nruncmd: date"), "runcmd must be a list"],
  [kubeadm(undefined, { kubeletExtraArgs: { "max-pods": "5" } }), "use spec.kubelet"],
  [kubeadm(undefined, { kubeletExtraArgs: { v: "2 --max-pods=5" } }), "no space"],
  [kubeadm(`#cloud-config\na: ${"x".repeat(62_000)}`), "Azure allows 65535"],
  [stored(azureClass({ userData: "é".repeat(33_000) })), "66000 bytes"],
  [template("#!/bin/bash\r\necho"), "Unix line endings"],
  [template("#!/bin/sh\necho $JOINERY_TOKN"), "$JOINERY_TOKN is not one of"],
])("problem %# is found on the class, without quoting its userData", (nodeClass, words) => {
  const problems = bootstrapProblems(nodeClass, cluster);
  expect(problems).toEqual([expect.stringContaining(words)]);
  expect(problems[0]).not.toContain("hunter2");
});

test("a CA that cannot be pinned is a problem", () => {
  expect(bootstrapProblems(kubeadm(), { ...cluster, ca: "text" })).toEqual([expect.stringContaining("PEM")]);
});

test("a token's Secret is owned by its claim, and expires", () => {
  const owner = { ...claim(), metadata: { name: "a", uid: "1" } };
  const { metadata, data } = tokenSecret({ id: "abcdef", secret: "s", claim: owner, expiresAtMs: 90_500 });
  expect(metadata).toMatchObject({
    name: "bootstrap-token-abcdef",
    ownerReferences: [{ kind: "NodeClaim", uid: "1" }],
  });
  expect(atob(data.expiration)).toBe("1970-01-01T00:01:30Z");
});

test.each(documentsIn("examples"))("examples/%s has no problem (%#)", (_, document) => {
  const object = stored(document);
  const problems =
    object.kind === "NodePool"
      ? poolProblems(object)
      : object.kind === "AKSNodeClass"
        ? agentPoolProblems(object)
        : object.kind === "AzureNodeClass"
          ? bootstrapProblems(object, cluster)
          : [];
  expect(problems).toEqual([]);
});
