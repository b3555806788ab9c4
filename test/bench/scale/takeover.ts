import { follow } from "../../../sandbox/kubelet/follow.ts";
import { pendingPod } from "../../../sandbox/simulate/builders.ts";
import { KubeClient } from "../../../shared/kube/client.ts";
import { until } from "../sandbox.ts";
import { calm, isVmPut } from "./probes.ts";

/** Milliseconds from killing the host just as a pass has made a claim, until Azure has that claim's PUT. */
export async function deathToPut(world) {
  await calm(world);
  const { server, ca, adminToken } = world.cluster.plane;
  const client = new KubeClient({ server, ca, credentials: { token: adminToken } });
  const stop = new AbortController();
  const callsBefore = world.azure.calls().length;
  let diedAtMs, restarted;
  const kill = (claim) => {
    if (diedAtMs || claim.status?.providerID) return;
    diedAtMs = Date.now();
    restarted = world.control({ kind: "killHost" });
  };
  void follow(client, "/apis/karpenter.sh/v1/nodeclaims", {}, kill, stop.signal);

  await world.cluster.kube.create(pendingPod(`after-death-${callsBefore}`, { cpu: "7" }));
  const put = await until("the VM is asked for", () => world.azure.calls().slice(callsBefore).find(isVmPut));
  await restarted;
  stop.abort();
  client.close();
  return put.atMs - diedAtMs;
}
