// The catalogs that `joinery catalog` has fetched, a file for each region.
import { mkdir, readdir, readFile, rename, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import * as z from "zod";
import { CACHE } from "../../scripts/paths.js";
import { UsageError } from "../errors.ts";

const rows = z.custom<unknown[]>(Array.isArray);
const fetchedSchema = z.object({
  location: z.string(),
  fetchedAt: z.iso.datetime(),
  fromSandbox: z.boolean(),
  skus: rows,
  prices: rows,
});
export type Fetched = z.infer<typeof fetchedSchema>;

const folder = () => process.env.JOINERY_CATALOGS || join(CACHE, "catalogs");
const pathOf = (location: string) => join(folder(), `${location}.json`);

export async function keepCatalog(fetched: Fetched): Promise<string> {
  const path = pathOf(fetched.location);
  await mkdir(folder(), { recursive: true });
  // A plan that runs meanwhile must not see half a file.
  await writeFile(`${path}.${process.pid}`, JSON.stringify(fetched));
  await rename(`${path}.${process.pid}`, path);
  return path;
}

/** That of the region, or with none named, the one that was fetched last. */
export async function keptCatalog(region: string | undefined): Promise<Fetched | undefined> {
  const names = await readdir(folder()).catch(() => []);
  const regions = names.flatMap((name) => /^(\w+)\.json$/.exec(name)?.[1] ?? []);
  const dated = regions
    .filter((each) => each === (region ?? each))
    .map(async (location) => ({ location, atMs: (await stat(pathOf(location))).mtimeMs }));
  const [latest] = (await Promise.all(dated)).sort((a, b) => b.atMs - a.atMs);
  if (!latest) return undefined;
  const { location } = latest;
  try {
    return fetchedSchema.parse(JSON.parse(await readFile(pathOf(location), "utf8")));
  } catch {
    throw new UsageError(`${pathOf(location)}: cannot be read; run joinery catalog --region ${location} again`);
  }
}
