import { INSTALLATION } from "../../sandbox/simulate/host.ts";
import { blobsPort, cloudPort, kubePort } from "../../sandbox/simulate/ports.ts";
import { readCluster } from "../../shared/reconcile/store/registry.ts";
import { compileSelector } from "../../shared/scheduling/devices/cel.ts";

export const isOperators = (call) => call?.invocation.id === 0;

export const operatorsInvocation = (world) => ({ id: 0, trigger: "operator", startedAtMs: world.nowMs });

/** Starts one of the operator's commands. */
export function asOperator(world, command, invocation = operatorsInvocation(world)) {
  const caller = { calls: world.calls, invocation };
  const [blobs, nowMs] = [blobsPort(caller, world.blobs), () => world.nowMs];
  const ports = {
    ...{ installation: INSTALLATION, blobs, nowMs, cache: new Map(), telemetry: { log() {}, metric() {} } },
    cloud: cloudPort(caller, world.azure, blobs, nowMs),
    selectorCompiler: async () => compileSelector,
    kube: async () => kubePort(caller, world.cluster),
  };
  world.calls.awake = true;
  return readCluster(blobs, "main").then((cluster) => command(ports, cluster));
}
