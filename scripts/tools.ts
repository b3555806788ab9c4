// Finds or fetches Kubernetes, Helm and Bicep.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { cached } from "../shared/util/memo.ts";
import { areCached, condaPackages, onPath } from "./setup.js";

interface Toolset {
  what: string;
  packages: string[];
  /** Each program, how to ask for its version, and the oldest `[major, minor]` that will do. */
  programs: Record<string, { versionArgs: string[]; oldest: [number, number] }>;
}

const KUBERNETES_SERVER = { versionArgs: ["--version"], oldest: [1, 30] } satisfies Toolset["programs"][string];

const TOOLSETS = {
  kubernetes: {
    what: "etcd, kubectl, and kube-apiserver, kube-scheduler and kube-controller-manager of one version from 1.30",
    packages: ["kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd=3.4.16"],
    programs: {
      etcd: { versionArgs: ["--version"], oldest: [3, 4] },
      "kube-apiserver": KUBERNETES_SERVER,
      "kube-scheduler": KUBERNETES_SERVER,
      "kube-controller-manager": KUBERNETES_SERVER,
      kubectl: { versionArgs: ["version", "--client"], oldest: [1, 30] },
    },
  },
  helm: {
    what: "Helm 3.14 or later",
    packages: ["kubernetes-helm=4.2.0"],
    programs: { helm: { versionArgs: ["version", "--short"], oldest: [3, 14] } },
  },
  bicep: {
    what: "Bicep 0.29 or later",
    packages: ["bicep=0.29.47", "dotnet-runtime=8"],
    programs: { bicep: { versionArgs: ["--version"], oldest: [0, 29] } },
  },
} satisfies Record<string, Toolset>;

export type Program = {
  [Name in keyof typeof TOOLSETS]: keyof (typeof TOOLSETS)[Name]["programs"];
}[keyof typeof TOOLSETS];

/** Run `path` with `env` added to the environment. */
interface Tool {
  path: string;
  /** Of a program that was found on this machine. A pinned one has none. */
  minor?: number;
  env: Record<string, string>;
}

async function suitable(program: string, { versionArgs, oldest }: Toolset["programs"][string]) {
  const assets = process.env.KUBEBUILDER_ASSETS;
  for (const path of [...(assets ? [join(assets, program)] : []).filter(existsSync), ...onPath(program)]) {
    const answer = await promisify(execFile)(path, versionArgs).catch(() => undefined);
    const [, major = 0, minor = 0] = /(\d+)\.(\d+)\.\d/.exec(answer?.stdout ?? "")?.map(Number) ?? [];
    if (major > oldest[0] || (major === oldest[0] && minor >= oldest[1])) return { program, path, minor };
  }
  return undefined;
}

async function alreadyInstalled(toolset: Toolset): Promise<Map<string, Tool> | undefined> {
  const found = await Promise.all(Object.entries(toolset.programs).map(([name, needs]) => suitable(name, needs)));
  if (!found.every((each) => each !== undefined)) return undefined;
  // A scheduler that is newer than its API server waits for ever on kinds that are not served.
  const serverVersions = new Set(found.filter(({ program }) => program.startsWith("kube-")).map(({ minor }) => minor));
  return serverVersions.size > 1
    ? undefined
    : new Map(found.map(({ program, path, minor }) => [program, { path, minor, env: {} }]));
}

async function locate(toolset: Toolset): Promise<Map<string, Tool>> {
  const installed = areCached(toolset.packages) ? undefined : await alreadyInstalled(toolset);
  if (installed) return installed;
  const prefix = await condaPackages(toolset.what, toolset.packages);
  const dotnet = { CONDA_PREFIX: prefix, DOTNET_ROOT: join(prefix, "lib", "dotnet"), DOTNET_CLI_TELEMETRY_OPTOUT: "1" };
  const env = toolset === TOOLSETS.bicep ? dotnet : {};
  return new Map(Object.keys(toolset.programs).map((name) => [name, { path: join(prefix, "bin", name), env }]));
}

const located = new Map<Toolset, Promise<Map<string, Tool>>>();

/** A suitable program from the cache, `KUBEBUILDER_ASSETS` or `PATH`; or else the pinned one, fetched now. */
export async function tool(program: Program): Promise<Tool> {
  const toolset = Object.values<Toolset>(TOOLSETS).find(({ programs }) => program in programs)!;
  return (await cached(located, toolset, () => locate(toolset))).get(program)!;
}
