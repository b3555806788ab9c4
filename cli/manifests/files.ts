import { closeSync, openSync, readFileSync, readSync } from "node:fs";
import { access, constants, readdir, readFile, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { compareText } from "../../shared/util/text.ts";
import { UsageError } from "../errors.ts";
import { partsOfList } from "./long-list.ts";

export interface SourceFile {
  name: string;
  text: string;
  /** Found in a folder, where files that are not manifests may lie too. */
  found?: boolean;
  /** In place of the text, for a List that is too long for one. Each is read from the disk in its turn. */
  parts?: () => Iterable<SourceFile>;
}

/** A string can hold little more. */
export const MAX_FILE_MIB = 500;
const MAX_LIST_MIB = 3072;
/** Larger pieces would outlive the garbage collector's quick rounds. */
const PIECE_BYTES = 128 * 1024;
const MANIFEST_NAME = /\.(ya?ml|json)$|^Kustomization$/i;
const REASONS: Record<string, string> = {
  ENOENT: "there is no such file or folder",
  EACCES: "you have no right to it",
  EISDIR: "it is a folder; name a file",
};

/** Each path is a file, a folder (read with its subfolders, in name order) or `-` for standard input. */
export async function readFiles(paths: string[], read = readSource): Promise<SourceFile[]> {
  const files: SourceFile[] = [];
  for (const path of new Set(paths)) {
    if (path === "-" || !(await explained(path, stat(path))).isDirectory()) {
      files.push(await read(path));
      continue;
    }
    const names = await manifestsIn(path);
    if (names.length === 0) throw new UsageError(`${path}: the folder has no .yaml, .yml or .json file`);
    for (const name of names) files.push({ ...(await read(name)), found: true });
  }
  return files;
}

export async function readSource(path: string): Promise<SourceFile> {
  if (path === "-") return { name: "standard input", text: decode("standard input", await standardInput()) };
  checkSize(path, (await explained(path, stat(path))).size);
  return { name: path, text: decode(path, await explained(path, readFile(path))) };
}

/** For a small file, such as a certificate. */
export function readTextSync(path: string): string {
  try {
    return decode(path, readFileSync(path));
  } catch (error) {
    throw error instanceof UsageError ? error : fileError(path, error);
  }
}

/** As `readSource`, but a larger file is taken too if it is one List. */
export async function readSourceOrDump(path: string): Promise<SourceFile> {
  const size = path === "-" ? 0 : (await explained(path, stat(path))).size;
  if (size <= MAX_FILE_MIB * 2 ** 20) return readSource(path);
  if (size > MAX_LIST_MIB * 2 ** 20) throw tooLarge(path, `${MAX_LIST_MIB} MiB`);
  await explained(path, access(path, constants.R_OK));
  function* parts() {
    let count = 0;
    const refusal = tooLarge(path, `${MAX_FILE_MIB} MiB, and not one List as kubectl prints it`);
    for (const text of partsOfList(piecesOf(path), refusal))
      yield { name: `${path}, part ${++count}`, text: tidied(path, text) };
  }
  return { name: path, text: "", parts };
}

function* piecesOf(path: string): Generator<string> {
  const file = openSync(path, "r");
  const bytes = Buffer.allocUnsafe(PIECE_BYTES);
  let decodePiece: Decode | undefined;
  try {
    for (let length; (length = readSync(file, bytes)) > 0;)
      yield (decodePiece ??= decoderFor(path, bytes))(bytes.subarray(0, length), { stream: true });
  } finally {
    closeSync(file);
  }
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

let isInputTaken = false;

async function standardInput(): Promise<Buffer> {
  if (isInputTaken) throw new UsageError("Standard input can be read only once; give files for the rest");
  isInputTaken = true;
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    checkSize("standard input", (bytes += chunk.length));
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

const tooLarge = (name: string, limit: string) =>
  new UsageError(`${name}: larger than ${limit}; split it, or let plan --repack read the cluster itself`);

function checkSize(name: string, bytes: number): void {
  if (bytes > MAX_FILE_MIB * 2 ** 20) throw tooLarge(name, `${MAX_FILE_MIB} MiB`);
}

const notText = (name: string) =>
  new UsageError(`${name}: not valid text; save it as UTF-8, or as UTF-16 with a byte order mark`);

type Decode = (bytes: Buffer, options?: { stream: boolean }) => string;

function decoderFor(name: string, start: Buffer): Decode {
  // Windows PowerShell redirects output as UTF-16, with a byte order mark.
  const decoder = new TextDecoder(getBOMEncoding(start) ?? "utf-8", { fatal: true });
  return (bytes, options) => {
    try {
      return decoder.decode(bytes, options);
    } catch {
      throw notText(name);
    }
  };
}

function tidied(name: string, text: string): string {
  if (text.includes("\0")) throw notText(name);
  // Files joined with cat keep each one's mark.
  return text.replace(/\r\n?/g, "\n").replace(/^\uFEFF/gm, "");
}

const decode = (name: string, bytes: Buffer) => tidied(name, decoderFor(name, bytes)(bytes));

function fileError(path: string, error: unknown): UsageError {
  const { code, message } = error as NodeJS.ErrnoException;
  return new UsageError(`${path}: ${REASONS[code ?? ""] ?? message}`);
}

const explained = <T>(path: string, reading: Promise<T>): Promise<T> =>
  reading.catch((error: unknown) => Promise.reject(fileError(path, error)));
