import type { TokenCredential } from "@azure/identity";
import { lazy } from "../util/memo.ts";

/** The app's user-assigned identity. Never a default chain, which could sign in as someone else. */
export function managedIdentity(clientId: string): TokenCredential {
  // Without both, the library falls back to the metadata address, and keeps that choice for the whole process.
  for (const name of ["IDENTITY_ENDPOINT", "IDENTITY_HEADER"]) {
    if (!process.env[name]) {
      throw new Error(`${name} is not set. Azure sets it once the function app has a managed identity.`);
    }
  }

  const credential = lazy(async () => new (await import("@azure/identity")).ManagedIdentityCredential({ clientId }));
  return { getToken: async (scopes, options) => (await credential()).getToken(scopes, options) };
}
