import { readFile } from "node:fs/promises";
import type { Reply } from "./caller.ts";
import type { RelaySettings } from "./settings.ts";

/** Azure's front end gives up on a reply after 230 seconds. */
const TIMEOUT_MS = 235_000;

export async function callApp(settings: RelaySettings, podsVersion?: string, kinds?: string[]): Promise<Reply> {
  // The kubelet replaces the file every few minutes.
  const token = (await readFile(settings.tokenFile, "utf8")).trim();
  if (!/^[\w.-]+$/.test(token)) throw new Error(`${settings.tokenFile} does not hold a token`);
  const response = await fetch(settings.eventsUrl, {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: JSON.stringify({ podsVersion, kinds }),
    redirect: "error",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  const text = await response.text();
  if (response.status === 401) {
    throw new Error(
      "The app answered 401. Check that the cluster is registered under this name, with this relay's account, " +
        'and that the app can reach it. The app logs the reason as "Relay call refused".',
    );
  }
  if (!response.ok) throw new Error(`The app answered ${response.status} ${text.slice(0, 200)}`.trim());
  const { callAgainInMs, callOnBind } = JSON.parse(text || "{}") as Reply;
  return { ...(Number.isFinite(callAgainInMs) && { callAgainInMs }), ...(callOnBind && { callOnBind }) };
}
