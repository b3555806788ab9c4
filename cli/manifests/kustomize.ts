// A kustomize folder holds patches and bases, not manifests, so it is read as kubectl builds it.
import { execFile } from "node:child_process";
import { basename, dirname, resolve } from "node:path";
import { promisify } from "node:util";
import { UsageError } from "../errors.ts";
import { documentsIn } from "./documents.ts";
import { MAX_FILE_MIB, readFiles, readSourceOrDump, type SourceFile } from "./files.ts";
import { at } from "./pod-makers.ts";

const isKustomization = ({ name, text }: SourceFile) =>
  // Flux has a kind of the same name, which is a manifest like any other.
  /^(kustomization\.ya?ml|Kustomization)$/.test(basename(name)) && !text.includes("kustomize.toolkit.fluxcd.io/v");

const folderOf = ({ name }: SourceFile) => resolve(dirname(name));
const isWithin = (path: string, folders: Set<string>): boolean =>
  folders.has(path) || (dirname(path) !== path && isWithin(dirname(path), folders));

function partsOf(file: SourceFile): string[] {
  const [{ value } = {}] = documentsIn(file).filter((document) => document.value);
  const named = ["resources", "bases", "components"].flatMap((key) => at(value, key) ?? []);
  return named.flatMap((path) => (typeof path === "string" ? resolve(folderOf(file), path) : []));
}

/** As `readFiles`, with each kustomization that is no part of another built in place of the files beside and below it. */
export async function readManifests(paths: string[]): Promise<SourceFile[]> {
  const files = await readFiles(paths, readSourceOrDump);
  const all = files.filter(isKustomization);
  const parts = new Set(all.flatMap(partsOf));
  const tops = all.filter((file) => !parts.has(folderOf(file)) && !/^kind: *["']?Component/m.test(file.text));
  const found = tops.filter((file) => file.found);
  const users = Map.groupBy(
    found.flatMap((file) => [...new Set(partsOf(file))].map((part) => ({ part, file }))),
    ({ part }) => part,
  );
  const [first, rival] = [...users.values()].find(({ length }) => length > 1)?.map(({ file }) => file) ?? [];
  if (first && rival) {
    throw new UsageError(
      `${dirname(first.name)} and ${dirname(rival.name)} are kustomize overlays of one base; name with -f those that run in this cluster`,
    );
  }
  const folders = new Set(all.map(folderOf));
  const read: SourceFile[] = [];
  for (const file of files) {
    if (tops.includes(file)) read.push(await build(dirname(file.name)));
    else if (!file.found || !isWithin(folderOf(file), folders)) read.push(file);
  }
  return read;
}

async function build(folder: string): Promise<SourceFile> {
  try {
    const options = { maxBuffer: MAX_FILE_MIB * 2 ** 20 };
    const { stdout } = await promisify(execFile)("kubectl", ["kustomize", resolve(folder)], options);
    return { name: `kubectl kustomize ${folder}`, text: stdout };
  } catch (error) {
    const { code, stderr } = error as { code?: string; stderr?: string };
    const cause = code === "ENOENT" ? "building it needs kubectl" : `kubectl cannot build it: ${stderr?.trim()}`;
    throw new UsageError(`${folder}: is a kustomize folder, and ${cause}\nYou can pipe in your own build, with -f -`);
  }
}
