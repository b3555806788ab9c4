import { access, constants, readdir, readFile, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { compareText } from "../../shared/util/text.ts";
import { UsageError } from "../errors.ts";

export interface SourceFile {
  name: string;
  text: string;
  /** Found in a folder, where files that are not manifests may lie too. */
  found?: boolean;
}

/** A string can hold little more. */
export const MAX_FILE_MIB = 500;
const MANIFEST_NAME = /\.(ya?ml|json)$|^Kustomization$/i;
const REASONS: Record<string, string> = {
  ENOENT: "there is no such file or folder",
  EACCES: "you have no right to it",
  EISDIR: "it is a folder; name a file",
};

/** Each path is a file, a folder (read with its subfolders, in name order) or `-` for standard input. */
export async function readFiles(paths: string[]): Promise<SourceFile[]> {
  const files: SourceFile[] = [];
  for (const path of new Set(paths)) {
    if (path === "-" || !(await explained(path, stat(path))).isDirectory()) {
      files.push(await readSource(path));
      continue;
    }
    const names = await manifestsIn(path);
    if (names.length === 0) throw new UsageError(`${path}: the folder has no .yaml, .yml or .json file`);
    for (const name of names) files.push({ ...(await readSource(name)), found: true });
  }
  return files;
}

export async function readSource(path: string): Promise<SourceFile> {
  if (path === "-") return { name: "standard input", text: decode("standard input", await standardInput()) };
  checkSize(path, (await explained(path, stat(path))).size);
  return { name: path, text: decode(path, await explained(path, readFile(path))) };
}

export async function checkWritable(path: string): Promise<void> {
  const found = await stat(path).catch(() => undefined);
  if (found?.isDirectory()) throw new UsageError(`${path}: ${REASONS.EISDIR}`);
  await explained(found ? path : dirname(path), access(found ? path : dirname(path), constants.W_OK));
}

export const writeText = (path: string, text: string): Promise<void> => explained(path, writeFile(path, text));

async function manifestsIn(folder: string): Promise<string[]> {
  const entries = await explained(folder, readdir(folder, { withFileTypes: true }));
  const paths: string[] = [];
  for (const entry of entries.sort((a, b) => compareText(a.name, b.name))) {
    if (entry.name.startsWith(".") || entry.name === "node_modules") continue;
    const path = join(folder, entry.name);
    if (entry.isDirectory()) paths.push(...(await manifestsIn(path)));
    else if (MANIFEST_NAME.test(entry.name)) paths.push(path);
  }
  return paths;
}

async function standardInput(): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    checkSize("standard input", (bytes += chunk.length));
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function checkSize(name: string, bytes: number): void {
  if (bytes > MAX_FILE_MIB * 2 ** 20)
    throw new UsageError(
      `${name}: larger than ${MAX_FILE_MIB} MiB; split it, or let plan --repack read the cluster itself`,
    );
}

function decode(name: string, bytes: Buffer): string {
  try {
    // Windows PowerShell redirects output as UTF-16, with a byte order mark.
    const text = new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal: true }).decode(bytes);
    // Files joined with cat keep each one's mark.
    if (!text.includes("\0")) return text.replace(/\r\n?/g, "\n").replace(/^\uFEFF/gm, "");
  } catch {
    // Refused below.
  }
  throw new UsageError(`${name}: not valid text; save it as UTF-8, or as UTF-16 with a byte order mark`);
}

async function explained<T>(path: string, reading: Promise<T>): Promise<T> {
  try {
    return await reading;
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw new UsageError(`${path}: ${REASONS[code ?? ""] ?? message}`);
  }
}
