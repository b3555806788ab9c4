// How other commands find a running sandbox: by the sandbox.json in its folder.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { getCACertificates, setDefaultCACertificates } from "node:tls";
import type { ControlAddress } from "../../sandbox/control-server.ts";
import type { SandboxInfo } from "../../sandbox/folder.ts";
import { UsageError } from "../errors.ts";

type SandboxFile = Omit<SandboxInfo, "scopes"> & ControlAddress & { scopes: { subscriptionID: string }[] };

export const startCure = (dir: string) => `Start one with \`joinery sandbox --dir ${dir}\`.`;

/** Undefined unless a sandbox has announced itself there. */
export function readSandboxFile(dir: string): SandboxFile | undefined {
  try {
    const sandbox = JSON.parse(readFileSync(join(dir, "sandbox.json"), "utf8")) as SandboxFile;
    return sandbox.controlUrl ? sandbox : undefined;
  } catch {
    return undefined;
  }
}

/** Its addresses and keys. From now on this process trusts its CA. */
export function trustSandbox(dir: string): SandboxFile {
  const sandbox = readSandboxFile(dir);
  if (!sandbox) throw new UsageError(`No sandbox is ready in ${dir}. ${startCure(dir)}`);
  setDefaultCACertificates([...getCACertificates(), readFileSync(sandbox.caFile, "utf8")]);
  return sandbox;
}
