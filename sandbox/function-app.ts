import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ROOT } from "../scripts/paths.js";
import type { Certificates } from "./certificates.ts";
import { savePrivate } from "./files.ts";
import type { HostOptions } from "./host/main.ts";
import { answers, clientFor, hasStatus } from "./http.ts";
import { freePort, LOOPBACK } from "./loopback.ts";
import { supervise } from "./processes.ts";

/** Event Grid's own waits between tries, up to the hour. */
const REDELIVERY_SECONDS = [10, 30, 60, 300, 600, 1800, 3600];

interface FunctionAppOptions {
  dir: string;
  certificates: Certificates;
  settings: Record<string, string>;
  appDir: string;
}

/** Nothing runs until `host.start()`. */
export async function functionApp(options: FunctionAppOptions) {
  const { dir, certificates, settings, appDir } = options;
  const { ca, cert, key, caFile } = certificates;
  const secret = () => randomBytes(24).toString("base64url");
  const keys = { host: secret(), master: secret(), eventGrid: secret() };
  const hostOptions: HostOptions = { appDir, address: LOOPBACK, port: await freePort(), cert, key, keys };
  const optionsFile = savePrivate(dir, "functions-host.json", JSON.stringify(hostOptions));
  const logFile = join(dir, "functions.log");
  writeFileSync(logFile, "");

  const url = `https://${LOOPBACK}:${hostOptions.port}`;
  const admin = clientFor(url, ca, { "x-functions-key": keys.master });
  const eventGrid = clientFor(url, ca, { "x-functions-key": keys.eventGrid });
  const host = supervise(
    {
      name: "The Functions host",
      path: process.execPath,
      args: [join(ROOT, "dist", "host", "main.js"), optionsFile],
      env: { ...settings, NODE_EXTRA_CA_CERTS: caFile, NODE_COMPILE_CACHE: join(dir, "compile-cache") },
      logFile,
      hasChildren: true,
    },
    () => answers(admin, "/admin/host/status"),
  );
  let closed = false;

  /** Hands an event to `vmEvents`, and tries again as Event Grid would. */
  async function deliver(event: object): Promise<void> {
    const body = "specversion" in event ? event : [event];
    for (const seconds of [0, ...REDELIVERY_SECONDS]) {
      await sleep(seconds * 1000, undefined, { ref: false });
      if (closed) return;
      try {
        const signal = AbortSignal.timeout(30_000);
        return void (await eventGrid.call("POST", "/runtime/webhooks/eventgrid?functionName=vmEvents", {
          body,
          signal,
        }));
      } catch (error) {
        if (hasStatus(error, 400, 401, 403, 413)) return;
      }
    }
  }

  return {
    url,
    /** A host key, for `x-functions-key`. */
    key: keys.host,
    logFile,
    host,
    deliver,
    /** Fires the timer now, as the admin API does. */
    tick: async () => void (await admin.call("POST", "/admin/functions/tick", { body: {} })),
    async close() {
      closed = true;
      admin.close();
      eventGrid.close();
      await host.stop();
    },
  };
}
