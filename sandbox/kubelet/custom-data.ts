// Reads custom data as cloud-init and `kubeadm join` would. It shares no code with what renders it.
import { parse, parseAllDocuments } from "yaml";
import type { Taint } from "../../shared/api/core/kubernetes.ts";
import { BootFailure, type Credentials, type KubeletConfiguration, type KubeletStart, withFlags } from "./settings.ts";

interface CloudConfig {
  write_files?: { path: string; content?: string; encoding?: string }[];
  runcmd?: (string | string[])[];
}

interface JoinConfiguration {
  kind: string;
  discovery?: {
    bootstrapToken?: {
      token: string;
      apiServerEndpoint: string;
      caCertHashes?: string[];
      unsafeSkipCAVerification?: boolean;
    };
    file?: { kubeConfigPath: string };
    tlsBootstrapToken?: string;
  };
  nodeRegistration?: {
    name?: string;
    taints?: Taint[];
    kubeletExtraArgs?: Record<string, string> | { name: string; value: string }[];
  };
  patches?: { directory?: string };
}

interface Kubeconfig {
  clusters?: { cluster: { server: string; "certificate-authority-data"?: string } }[];
  users?: { user: { token?: string } }[];
}

type Files = Map<string, string>;

const decode = (base64: string) => Buffer.from(base64, "base64").toString();

/** One part, or each part of a MIME archive. */
function partsOf(customData: string): string[] {
  const boundary = /^Content-Type: multipart\/mixed;\s*boundary="?([^"\r\n]+)/im.exec(customData)?.[1];
  if (!boundary || customData.startsWith("#")) return [customData];
  return customData
    .split(`--${boundary}`)
    .slice(1, -1)
    .map((part) => {
      const [, headers = "", body = ""] = /^(.*?)\r?\n\r?\n(.*)$/s.exec(part) ?? [];
      return /Content-Transfer-Encoding: base64/i.test(headers) ? decode(body) : body;
    });
}

/** The files that cloud-init would write, and all the commands that it would run. */
function runCloudInit(customData: string): { files: Files; commands: string } {
  const files: Files = new Map();
  const commands: string[] = [];
  for (const part of partsOf(customData)) {
    if (part.startsWith("#!")) commands.push(expandVariables(part));
    if (!part.startsWith("#cloud-config")) continue;
    const config = (parse(part, { version: "1.1" }) ?? {}) as CloudConfig;
    for (const { path, content = "", encoding = "" } of config.write_files ?? []) {
      files.set(path, /^(b64|base64)$/.test(encoding) ? decode(content) : content);
    }
    commands.push(...(config.runcmd ?? []).map((command) => [command].flat().join(" ")));
  }
  const scripts = [...files].filter(
    ([path, text]) => text.startsWith("#!") && commands.some((line) => line.includes(path)),
  );
  return { files, commands: [...commands, ...scripts.map(([, text]) => text)].join("\n").replaceAll("\\\n", " ") };
}

/** Only variables that are assigned a single-quoted value on a line of their own, as a template's are. */
function expandVariables(script: string): string {
  const values = new Map([...script.matchAll(/^(\w+)='([^']*)'$/gm)].map(([, name, value]) => [name, value]));
  return script.replace(
    /\$(?:\{(\w+)\}|(\w+))/g,
    (text, braced?: string, bare?: string) => values.get(braced ?? bare) ?? text,
  );
}

function read(files: Files, path: string): string {
  const text = files.get(path);
  if (text === undefined) throw new BootFailure(`kubeadm: ${path}: no such file`);
  return text;
}

function credentialsOf({ discovery = {} }: JoinConfiguration, files: Files): Credentials {
  const { bootstrapToken, file, tlsBootstrapToken } = discovery;
  if (bootstrapToken) {
    const { token, apiServerEndpoint: endpoint, caCertHashes: caHashes, unsafeSkipCAVerification } = bootstrapToken;
    if (!caHashes?.length && !unsafeSkipCAVerification) throw new BootFailure("kubeadm: discovery needs caCertHashes");
    return { token: tlsBootstrapToken ?? token, endpoint, caHashes, discoveryToken: token };
  }
  const { clusters, users } = (file ? parse(read(files, file.kubeConfigPath)) : {}) as Kubeconfig;
  const [cluster, token] = [clusters?.[0]?.cluster, tlsBootstrapToken ?? users?.[0]?.user.token];
  if (!cluster || !token) throw new BootFailure("kubeadm: discovery names no cluster or no token");
  return { token, endpoint: new URL(cluster.server).host, ca: decode(cluster["certificate-authority-data"] ?? "") };
}

/** Merge patches, and JSON patches of whole fields. kubeadm reads the kind of patch from the file's name. */
function patchedConfiguration({ patches }: JoinConfiguration, files: Files): KubeletConfiguration {
  const prefix = `${patches?.directory?.replace(/\/$/, "")}/kubeletconfiguration`;
  const configuration: Record<string, unknown> = {};
  for (const file of [...files.keys()].filter((path) => path.startsWith(prefix)).sort()) {
    const patch: unknown = parse(read(files, file));
    if (Array.isArray(patch) !== /\+json\.\w+$/.test(file))
      throw new BootFailure(`kubeadm: ${file} is not that kind of patch`);
    if (!Array.isArray(patch)) Object.assign(configuration, patch);
    else
      for (const { path, value } of patch as { path: string; value?: unknown }[]) configuration[path.slice(1)] = value;
  }
  return configuration;
}

function joinByConfig(files: Files, path: string): KubeletStart {
  const documents = parseAllDocuments(read(files, path), { version: "1.1" });
  const join = documents
    .map((each) => each.toJS() as JoinConfiguration | null)
    .find((each) => each?.kind === "JoinConfiguration");
  if (!join) throw new BootFailure(`kubeadm: ${path} has no JoinConfiguration`);

  const { name, taints, kubeletExtraArgs: args = [] } = join.nodeRegistration ?? {};
  const flags = Array.isArray(args) ? args.map((arg): [string, string] => [arg.name, arg.value]) : Object.entries(args);
  const start = withFlags(
    { ...patchedConfiguration(join, files), ...(taints && { registerWithTaints: taints }) },
    flags,
  );
  return { ...start, nodeName: start.nodeName ?? name, credentials: credentialsOf(join, files) };
}

/** `kubeadm join HOST:PORT --token ...`, with the kubelet's flags in `KUBELET_EXTRA_ARGS`. */
function joinByFlags(files: Files, commands: string, line: string): KubeletStart {
  const flagsIn = (text: string) =>
    [...text.matchAll(/--([\w-]+)[= ]+["']?([^\s"']+)/g)].map(([, name, value]): [string, string] => [name!, value!]);
  const flags = Object.fromEntries(flagsIn(line));
  const endpoint = /(?:^|\s)["']?([\w.-]+:\d+)["']?(?:\s|$)/.exec(line)?.[1];
  if (!endpoint || !flags.token) throw new BootFailure("kubeadm: join needs an address and --token, or --config");

  const extraArgs = /KUBELET_EXTRA_ARGS=(.*)/.exec(files.get("/etc/default/kubelet") ?? commands)?.[1] ?? "";
  const start = withFlags({}, flagsIn(extraArgs));
  const hash = flags["discovery-token-ca-cert-hash"];
  const credentials = { token: flags.token, discoveryToken: flags.token, endpoint, ...(hash && { caHashes: [hash] }) };
  return { ...start, nodeName: start.nodeName ?? flags["node-name"], credentials };
}

export function customDataKubelet(customData: string): KubeletStart {
  const { files, commands } = runCloudInit(customData);
  const line = /^[^#\n]*\bkubeadm join\b(.*)/m.exec(commands)?.[1];
  if (line === undefined)
    throw new BootFailure("its custom data runs no `kubeadm join`, which is all that is simulated");
  const path = /--config[= ]+["']?([^\s"';]+)/.exec(line)?.[1];
  return path ? joinByConfig(files, path) : joinByFlags(files, commands, line);
}
