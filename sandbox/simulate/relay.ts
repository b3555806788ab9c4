import { backOffMs } from "../../relay/back-off.ts";
import { Caller, type Reply } from "../../relay/caller.ts";
import { trackersFor, type Watched } from "../../relay/changes.ts";
import { CHECK_EVERY_MS, Opener } from "../../relay/opener.ts";
import type { Calls } from "./calls.ts";
import type { SimulatedCluster } from "./cluster.ts";
import type { Host } from "./host.ts";

/** The real relay's trackers, caller and opener, on the virtual clock. */
export function runRelay(cluster: SimulatedCluster, host: Host, calls: Calls): void {
  const { clock } = calls;
  let podsVersion: string | undefined;

  async function call(kinds?: string[]): Promise<Reply> {
    const { promise, resolve } = Promise.withResolvers<Reply | undefined>();
    const answer = (reply?: Reply) => {
      calls.awake = true;
      resolve(reply);
    };
    // From a timer, since watchers run inside a write.
    clock.after(0, () =>
      host.switches.relay ? host.deliverHint(cluster.name, { podsVersion, kinds }, answer) : answer({}),
    );
    return (await promise) ?? Promise.reject(new Error("The call failed."));
  }

  const caller = new Caller(call, {
    nowMs: () => clock.nowMs,
    after(ms, run) {
      let isWanted = true;
      clock.after(ms, () => isWanted && run());
      return () => (isWanted = false);
    },
    backOffMs: (failures) => backOffMs(failures, 1),
  });
  const opener = new Opener((name, patch) => cluster.api.patch({ kind: "Node", name }, patch));
  const openOverdue = () => {
    if (host.switches.relay) opener.openOverdue(clock.nowMs);
    clock.after(CHECK_EVERY_MS, openOverdue);
  };
  clock.after(CHECK_EVERY_MS, openOverdue);
  for (const [kind, tracker] of trackersFor(caller, opener)) {
    cluster.api.watch(kind, (after, before) => {
      if (kind === "Pod") podsVersion = (after ?? before)!.metadata.resourceVersion;
      if (after) tracker.changed(after as Watched);
      else tracker.deleted(before as Watched);
    });
  }
}
