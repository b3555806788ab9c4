// conda-forge's Prometheus comes without promtool, so it is taken from the system's own archive.
import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { CACHE } from "./paths.js";
import { fillOnce, install, onPath } from "./setup.js";

const PREFIX = join(CACHE, "promtool");

/** It is only unpacked, with lists of its own, so it needs no root and changes nothing outside the cache. */
async function unpackFromApt(): Promise<void> {
  const work = join(PREFIX, "apt");
  mkdirSync(join(work, "partial"), { recursive: true });
  const apt = (what: string, ...args: string[]) =>
    install(what, "apt-get", ["-o", `Dir::State::Lists=${work}`, "-o", `Dir::Cache=${work}`, ...args], work);
  await apt(`apt's lists into ${PREFIX}`, "update");
  // Before Debian 13 it is part of the server's package.
  await apt("promtool", "download", "promtool").catch(() => apt("prometheus", "download", "prometheus"));
  const archive = readdirSync(work).find((name) => name.endsWith(".deb"))!;
  await install(archive, "dpkg-deb", ["--extract", join(work, archive), PREFIX]);
  rmSync(work, { recursive: true });
}

/** Its path. Undefined only where neither it nor apt is on `PATH`. A failed download is an error. */
export async function findPromtool(): Promise<string | undefined> {
  const [found] = onPath("promtool");
  if (found || onPath("apt-get").length === 0) return found;
  await fillOnce(PREFIX, unpackFromApt);
  return join(PREFIX, "usr", "bin", "promtool");
}
