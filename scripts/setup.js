// Plain JavaScript with no dependencies: this runs before there is a recent Node or any package.
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { cpSync, existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { CACHE, ROOT } from "./paths.js";

/** Something that the user must put right. Its message is all that is shown. */
export class SetupError extends Error {}

/** @param {string} program */
export function onPath(program) {
  return (process.env.PATH ?? "")
    .split(delimiter)
    .filter(Boolean)
    .map((dir) => join(dir, program))
    .filter((path) => existsSync(path));
}

/** @param {string} text */
const shortHash = (text) => createHash("sha256").update(text).digest("hex").slice(0, 16);

/** @param {number} pid */
function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return /** @type {NodeJS.ErrnoException} */ (error).code === "EPERM";
  }
}

/**
 * Lets one process at a time do `work`. A lock whose holder has died is taken over.
 * @template T
 * @param {string} name
 * @param {() => T | Promise<T>} work
 */
export async function exclusively(name, work) {
  mkdirSync(CACHE, { recursive: true });
  const lock = join(CACHE, `${shortHash(name)}.lock`);
  while (!tryLock(lock)) await sleep(100);
  try {
    return await work();
  } finally {
    rmSync(lock, { force: true });
  }
}

/** @param {string} lock */
function tryLock(lock) {
  // Linked into place, so that the lock never exists without its holder's ID.
  const draft = `${lock}.${process.pid}`;
  writeFileSync(draft, String(process.pid));
  try {
    linkSync(draft, lock);
    return true;
  } catch (error) {
    if (/** @type {NodeJS.ErrnoException} */ (error).code !== "EEXIST") throw error;
    const holder = Number(readIfThere(lock));
    if (holder && !isAlive(holder)) rmSync(lock, { force: true });
    return false;
  } finally {
    rmSync(draft);
  }
}

/** @param {string} path */
export function readIfThere(path) {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return undefined;
  }
}

/**
 * Runs an installer, showing progress on standard error, and its own output only if it fails.
 * @param {string} what
 * @param {string} command
 * @param {string[]} args
 * @param {string} [cwd]
 */
export async function install(what, command, args, cwd = ROOT) {
  const startedMs = Date.now();
  const seconds = () => Math.round((Date.now() - startedMs) / 1000);
  console.error(`Installing ${what} ...`);
  const ticker = setInterval(() => console.error(`  still installing (${seconds()} s)`), 10_000);
  const child = spawn(command, args, { cwd, stdio: ["ignore", "pipe", "pipe"] });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
  child.on("error", (error) => (output += error.message));
  const code = await new Promise((resolve) => child.on("close", resolve));
  clearInterval(ticker);
  if (code !== 0) throw new SetupError(`${output.slice(-4000)}\nCould not install ${what}.`);
  console.error(`  done (${seconds()} s)`);
}

/** @param {string} prefix */
const isComplete = (prefix) => existsSync(join(prefix, ".complete"));

/**
 * Fills a folder of the cache, unless that has been done. An interrupted try is thrown away.
 * @param {string} prefix
 * @param {() => Promise<void>} fill
 */
export async function fillOnce(prefix, fill) {
  if (isComplete(prefix)) return;
  // One lock for all: installers share a package cache.
  await exclusively("cache", async () => {
    if (isComplete(prefix)) return;
    rmSync(prefix, { recursive: true, force: true });
    await fill();
    writeFileSync(join(prefix, ".complete"), "");
  });
}

/** @param {string[]} packages */
const prefixFor = (packages) => join(CACHE, packages.join("_").replaceAll("=", "-"));

/** @param {string[]} packages From conda-forge. */
export const areCached = (packages) => isComplete(prefixFor(packages));

/**
 * @param {string} what For the user: what these packages provide.
 * @param {string[]} packages
 */
export async function condaPackages(what, packages) {
  const prefix = prefixFor(packages);
  if (areCached(packages)) return prefix;

  const named = [process.env.MAMBA_EXE, process.env.CONDA_EXE].filter((path) => path && existsSync(path));
  const [conda] = [...["micromamba", "mamba", "conda"].flatMap(onPath), ...named];
  if (!conda) throw new SetupError(`Joinery needs ${what}: put that on PATH, or install micromamba and it is fetched.`);

  const args = ["create", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge", ...packages];
  await fillOnce(prefix, () => install(`${packages.join(", ")} from conda-forge into ${CACHE}`, conda, args));
  return prefix;
}

/**
 * @param {string} what
 * @param {string} prefix
 * @param {string[]} args
 */
function npm(what, prefix, ...args) {
  // Run from `npm install --global` or `npm pack --dry-run`, it would inherit their flags.
  const here = ["--global=false", "--location=project", `--prefix=${prefix}`, "--dry-run=false"];
  return install(what, "npm", [...args, ...here, "--ignore-scripts", "--no-audit"]);
}

/** The path of Azurite's program. It is hundreds of packages that only the sandbox needs, so it is fetched late. */
export async function azuriteProgram() {
  const pins = join(ROOT, "scripts", "azurite");
  const prefix = join(CACHE, `azurite-${shortHash(readFileSync(join(pins, "package-lock.json"), "utf8"))}`);
  await fillOnce(prefix, () => {
    cpSync(pins, prefix, { recursive: true });
    return npm(`Azurite from npm into ${CACHE}`, prefix, "ci");
  });
  return join(prefix, "node_modules", "azurite", "dist", "src", "azurite.js");
}

/**
 * @param {string} path
 * @returns {Record<string, {version?: string, optional?: boolean}>}
 */
const packagesIn = (path) => JSON.parse(readIfThere(join(ROOT, path)) ?? "{}").packages ?? {};

function lockfileIsSatisfied() {
  const installed = packagesIn("node_modules/.package-lock.json");
  return Object.entries(packagesIn("package-lock.json")).every(
    ([path, wanted]) => path === "" || wanted.optional || installed[path]?.version === wanted.version,
  );
}

export async function npmPackages() {
  if (lockfileIsSatisfied()) return;
  await exclusively(`npm ${ROOT}`, async () => {
    if (lockfileIsSatisfied()) return;
    // `npm ci` empties the folder first, which would break whatever is running from it.
    const how = existsSync(join(ROOT, "node_modules")) ? ["install", "--no-save"] : ["ci"];
    // npm's record goes first, so that an interrupted install does not look complete.
    rmSync(join(ROOT, "node_modules", ".package-lock.json"), { force: true });
    await npm("npm packages", ROOT, ...how, "--include=dev");
  });
}
