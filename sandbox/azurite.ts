import { randomBytes } from "node:crypto";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { UnsecuredJWT } from "jose";
import { azuriteProgram } from "../scripts/setup.js";
import { TENANT_ID } from "./azure/layout.ts";
import type { Certificates } from "./certificates.ts";
import { freePort, LOOPBACK } from "./loopback.ts";
import { start } from "./processes.ts";

export const STORAGE_AUDIENCE = "https://storage.azure.com";
const ACCOUNT = "joinery";

/** Blob and Queue storage in memory, over HTTPS, with bearer tokens. */
export async function startAzurite({ dir, certificates }: { dir: string; certificates: Certificates }) {
  const program = await azuriteProgram();
  const [blobPort, queuePort] = [await freePort(), await freePort()];
  const logFile = join(dir, "azurite.log");
  rmSync(logFile, { force: true });
  const azurite = start({
    name: "Azurite",
    path: process.execPath,
    args: [
      program,
      ...["--disableTelemetry", "--skipApiVersionCheck", "--inMemoryPersistence", "--silent"],
      ...["--oauth", "basic", "--cert", certificates.certFile, "--key", certificates.keyFile],
      ...["--blobHost", LOOPBACK, "--queueHost", LOOPBACK, "--tableHost", LOOPBACK],
      ...["--blobPort", `${blobPort}`, "--queuePort", `${queuePort}`, "--tablePort", "0"],
    ],
    env: { AZURITE_ACCOUNTS: `${ACCOUNT}:${randomBytes(32).toString("base64")}` },
    logFile,
  });
  try {
    await azurite.ready(() => readFileSync(logFile, "utf8").includes("Queue service is successfully listening"));
  } catch (error) {
    await azurite.kill();
    throw error;
  }

  const token = new UnsecuredJWT({})
    .setAudience(STORAGE_AUDIENCE)
    .setIssuer(`https://sts.windows.net/${TENANT_ID}/`)
    .setIssuedAt()
    .setNotBefore("1 minute ago")
    .setExpirationTime("1 year")
    .encode();
  return {
    blobUrl: `https://${LOOPBACK}:${blobPort}/${ACCOUNT}`,
    queueUrl: `https://${LOOPBACK}:${queuePort}/${ACCOUNT}`,
    /** A bearer token for both. */
    token,
    stop: () => azurite.kill(),
  };
}
