// How commands that work on the registry reach a deployment's storage and Azure.
import { join } from "node:path";
import type { TokenCredential } from "@azure/identity";
import type { Command } from "commander";
import { managedIdentity } from "../shared/azure/credential.ts";
import { createAzureCloud } from "../shared/azure/sdk.ts";
import type { Blobs, Ports } from "../shared/reconcile/ports.ts";
import { createBlobs } from "../shared/state/blobs.ts";
import { UsageError } from "./errors.ts";
import { targetOption } from "./options.ts";
import { trustSandbox } from "./sandbox/file.ts";

export interface ConnectOptions {
  storageAccount?: string;
  installation?: string;
  sandbox?: string;
}

/** A running Joinery, in Azure or in a sandbox, as the operator sees it. */
export interface Deployment {
  blobs: Blobs;
  credential: TokenCredential;
  installation?: string;
  armUrl?: string;
  pricesUrl?: string;
  functionsUrl?: string;
  /** The object ID of the app's managed identity. */
  principalID?: string;
  /** A sandbox's own, used when no other is named. */
  kubeconfig?: string;
}

export const withConnectOptions = (command: Command): Command =>
  command
    .addOption(
      targetOption(
        "--storage-account <name>",
        "its storage account or blob address, reached with your `az login`",
        "JOINERY_BLOB_URL",
      ),
    )
    .addOption(
      targetOption("--installation <name>", "the name that its machines are tagged with", "JOINERY_INSTALLATION"),
    )
    .addOption(
      targetOption("--sandbox <dir>", "a running sandbox instead, which wins over the two above", "JOINERY_SANDBOX"),
    );

/** Never a default chain, which could sign in as someone else. */
export async function azLogin(): Promise<TokenCredential> {
  const { AzureCliCredential } = await import("@azure/identity");
  return new AzureCliCredential();
}

export async function connect(options: ConnectOptions, environment = process.env): Promise<Deployment> {
  if (options.sandbox) return connectToSandbox(options.sandbox);

  const { AzureWebJobsStorage__blobServiceUri: appBlobUrl, AZURE_CLIENT_ID: clientID } = environment;
  const reach = (blobUrl: string, credential: TokenCredential): Deployment => ({
    blobs: createBlobs(blobUrl, credential),
    credential,
    installation: options.installation,
    armUrl: environment.JOINERY_ARM_URL,
    pricesUrl: environment.JOINERY_PRICES_URL,
    functionsUrl: environment.JOINERY_APP_URL,
    principalID: environment.JOINERY_PRINCIPAL_ID,
  });
  if (options.storageAccount) return reach(blobUrlOf(options.storageAccount), await azLogin());
  // Where the app's own settings are the environment, the command acts as the app.
  if (appBlobUrl && clientID) return reach(appBlobUrl, managedIdentity(clientID));
  throw new UsageError("Say which Joinery: --storage-account NAME for a deployment, or --sandbox DIR.");
}

/** For commands that look at machines. */
export function azurePorts(deployment: Deployment): Pick<Ports, "installation" | "blobs" | "cloud" | "nowMs"> {
  const { installation, blobs } = deployment;
  if (!installation) {
    throw new UsageError("Add --installation NAME, the app's JOINERY_INSTALLATION setting, to find its machines.");
  }
  return { installation, blobs, cloud: createAzureCloud(deployment), nowMs: Date.now };
}

function blobUrlOf(account: string): string {
  if (/^[a-z0-9]{3,24}$/.test(account)) return `https://${account}.blob.core.windows.net`;
  if (URL.parse(account)?.protocol === "https:") return account;
  throw new UsageError(`--storage-account "${account}" must be an account's name, or its https blob address.`);
}

export function connectToSandbox(dir: string): Deployment {
  const sandbox = trustSandbox(dir);
  const credential: TokenCredential = {
    getToken(scopes) {
      const token = [scopes].flat().includes("https://storage.azure.com/.default")
        ? sandbox.storageToken
        : sandbox.armToken;
      return Promise.resolve({ token, expiresOnTimestamp: Date.now() + 3_600_000 });
    },
  };
  return {
    ...sandbox,
    blobs: createBlobs(sandbox.blobUrl, credential),
    credential,
    kubeconfig: join(dir, "kubeconfig"),
  };
}
