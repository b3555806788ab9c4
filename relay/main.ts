import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { Kind } from "../shared/api/kinds.ts";
import { connectWith, kubeconfigFiles, loadKubeConfig } from "../shared/kube/local-config.ts";
import { pathOf } from "../shared/kube/objects.ts";
import { callApp } from "./app-client.ts";
import { Caller } from "./caller.ts";
import { trackersFor, type Watched } from "./changes.ts";
import { Follower } from "./follow.ts";
import { describe, log } from "./log.ts";
import { CHECK_EVERY_MS, Opener } from "./opener.ts";
import { readRelaySettings } from "./settings.ts";

async function main(): Promise<void> {
  const settings = readRelaySettings(process.env);
  const files = settings.kubeconfig === undefined ? undefined : kubeconfigFiles(settings.kubeconfig);
  const { client } = await connectWith(loadKubeConfig(files));
  const followers = new Map<Kind, Follower<Watched>>();
  let lastCall: { at: string; error?: string } | undefined;

  const caller = new Caller(async (kinds) => {
    const at = new Date().toISOString();
    try {
      const reply = await callApp(settings, followers.get("Pod")!.newestVersion, kinds);
      if (!lastCall || lastCall.error) log("info", "The app answers");
      lastCall = { at };
      return reply;
    } catch (error) {
      lastCall = { at, error: describe(error) };
      log("warn", "Call failed", { error: lastCall.error });
      throw error;
    }
  });
  const opener = new Opener((name, body) => {
    client.request("PATCH", pathOf({ kind: "Node", name }), { body }).then(
      () => log("warn", "Opened a Node that the app left closed", { node: name }),
      (error: unknown) => log("warn", "Could not open a Node", { node: name, error: describe(error) }),
    );
  });
  setInterval(() => opener.openOverdue(Date.now()), CHECK_EVERY_MS);
  for (const [kind, tracker] of trackersFor(caller, opener)) {
    const failed = (error: string) => log("warn", "Watch failed", { kind, error });
    followers.set(kind, new Follower({ ...tracker, listed: () => caller.wake(), failed }));
  }

  const health = createServer(({ url }, response) => {
    // A restart cures neither a broken watch nor an app that is down, so those count only against readiness.
    const watches = Object.fromEntries([...followers].map(([kind, { problem }]) => [kind, problem ?? "ok"]));
    const ready = watches.Pod === "ok" && watches.Node === "ok";
    const status = url === "/healthz" ? 200 : url !== "/readyz" ? 404 : ready ? 200 : 503;
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify({ watches, lastCall }));
  });
  await once(health.listen(settings.health), "listening");
  log("info", "Relay started", { url: settings.eventsUrl, healthPort: (health.address() as AddressInfo).port });

  await Promise.all([...followers].map(([kind, follower]) => follower.run(client, pathOf({ kind }))));
}

// As a container's first process, Node ignores any signal that has no handler.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(0));

try {
  await main();
} catch (error) {
  log("error", "The relay cannot start", { error: describe(error) });
  process.exit(1);
}
