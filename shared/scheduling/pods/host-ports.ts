import type { PodSpec } from "../../api/core/kubernetes.ts";

export interface HostPort {
  /** Such as `8080/TCP`. */
  port: string;
  /** Undefined for every address. */
  address: string | undefined;
}

export function hostPortsOf(spec: PodSpec): HostPort[] {
  const found: HostPort[] = [];
  const sidecars = spec.initContainers?.filter((container) => container.restartPolicy === "Always") ?? [];
  for (const container of [...spec.containers, ...sidecars]) {
    for (const { hostPort, containerPort, hostIP, protocol } of container.ports ?? []) {
      // On the host's network the API server fills in hostPort, but not on a template.
      const number = hostPort || (spec.hostNetwork ? containerPort : 0);
      const address = !hostIP || hostIP === "0.0.0.0" || hostIP === "::" ? undefined : hostIP;
      if (number) found.push({ port: `${number}/${protocol ?? "TCP"}`, address });
    }
  }
  return found;
}

export function clashingPort(wanted: HostPort[], taken: HostPort[]): HostPort | undefined {
  return wanted.find((a) =>
    taken.some((b) => a.port === b.port && (!a.address || !b.address || a.address === b.address)),
  );
}
