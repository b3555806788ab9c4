import { exec } from "node:child_process";
import { promisify } from "node:util";
import { Command } from "commander";
import { regionName } from "../../shared/api/resource-id.ts";
import { paced } from "../../shared/azure/pacing.ts";
import { priceReader } from "../../shared/azure/prices.ts";
import { readCatalog } from "../../shared/azure/region.ts";
import { sendBySdk } from "../../shared/azure/sdk.ts";
import type { Blobs } from "../../shared/reconcile/ports.ts";
import { counted } from "../../shared/util/figures.ts";
import { azLogin, connectToSandbox } from "../connect.ts";
import { UsageError } from "../errors.ts";
import { outputOption } from "../options.ts";
import { pricedCatalog } from "../plan/pools.ts";
import { retrying } from "../retrying.ts";
import { trustSandbox } from "../sandbox/file.ts";
import { print, printError } from "../terminal.ts";
import { keepCatalog } from "./cache.ts";

interface Options {
  region: string;
  subscription?: string;
  sandbox?: string;
  output: "text" | "json";
}

/** The app stores what it has read of Azure's lists and limits. A command just waits. */
const NO_BLOBS: Blobs = {
  read: () => Promise.resolve(undefined),
  write: (_, text) => Promise.resolve({ text, etag: "" }),
  remove: () => Promise.resolve(),
  list: () => Promise.resolve([]),
  lease: () => Promise.resolve(undefined),
};

export const catalogCommand = (): Command =>
  new Command("catalog")
    .description("Fetch a region's VM sizes and prices with your az login, for plan and replay to use")
    .requiredOption("--region <name>", "such as westus2")
    .option("--subscription <id>", "whose sizes to list (default: that of az account show)")
    .option("--sandbox <dir>", "ask a running sandbox instead of Azure")
    .addOption(outputOption())
    .action(run);

async function run({ region, subscription, sandbox, output }: Options): Promise<void> {
  const location = regionName(region);
  if (!/^[a-z0-9]+$/.test(location)) throw new UsageError("--region must be a region's name, such as westus2");
  if (subscription !== undefined && !/^[\da-f-]{36}$/i.test(subscription))
    throw new UsageError("--subscription must be a subscription's ID, as az account list shows it");
  const azure = sandbox ? inSandbox(sandbox) : await asUser();
  const subscriptionID = subscription ?? azure.subscriptionID;

  if (process.stderr.isTTY) printError("Reading. Azure serves ten pages of prices a minute, so this can take a few.");
  const ask = retrying(paced(sendBySdk(azure), NO_BLOBS, Date.now));
  const prices = priceReader(ask, NO_BLOBS, Date.now);
  const read = await readCatalog(ask, { subscriptionID, location }, prices, (_, skus, prices) => ({ skus, prices }));
  if (read.state !== "found")
    throw new Error(`Could not fetch the catalog of ${location}. ${read.state === "unknown" ? read.reason : ""}`);

  const rows = { location, ...read.value };
  const sizes = pricedCatalog(rows, []).sizes.length;
  const file = await keepCatalog({ ...rows, fetchedAt: new Date().toISOString(), fromSandbox: sandbox !== undefined });
  print(
    output,
    { region: location, sizes, file },
    (answer) =>
      `Saved ${counted(sizes, "size")} in ${location}, with their prices, to ${answer.file}.\njoinery plan and joinery replay now use them.`,
  );
}

const inSandbox = (dir: string) => ({
  ...connectToSandbox(dir),
  subscriptionID: trustSandbox(dir).scopes[0]!.subscriptionID,
});

async function asUser() {
  const { stdout } = await promisify(exec)("az account show --query id --output tsv").catch(
    ({ stderr }: { stderr: string }) => {
      throw new UsageError(`Install the Azure CLI and run az login first. az account show said: ${stderr.trim()}`);
    },
  );
  const { JOINERY_ARM_URL: armUrl, JOINERY_PRICES_URL: pricesUrl } = process.env;
  return { credential: await azLogin(), armUrl, pricesUrl, subscriptionID: stdout.trim() };
}
