// An AKS machine as it is ordered: an agent pool's settings, in blocks.
import { LABEL, TAINT } from "../../api/names.ts";
import { osDiskFor } from "../../catalog/os-disk.ts";
import type { AksMachineSpec } from "../../model/kinds/aks-machine.ts";
import { AKS_VM_TAG, TAG, tagNamed, type Tags } from "../../model/machines/machines.ts";
import { agentPoolSettings } from "./agent-pool-settings.ts";

const SPOT = { priority: "Spot", evictionPolicy: "Delete", billing: { spotMaxPrice: -1 } };

/** A machine that is handed back loses this tag with Joinery's other tags. */
export const withAksVmTag = (tags: Tags): Tags =>
  tagNamed(tags, TAG.installation) === undefined ? tags : { ...tags, [AKS_VM_TAG]: "true" };

/** All but the zone and the tags, which are each machine's own in a batch. */
export function machineProperties(spec: AksMachineSpec) {
  const pool = agentPoolSettings(spec);
  const { size, nodeClass } = spec;
  return {
    mode: pool.mode,
    ...(spec.capacityType === "spot" ? SPOT : { priority: "Regular" }),
    hardware: {
      vmSize: size.name,
      gpuProfile: size.gpus > 0 ? (pool.gpuProfile ?? { driver: "Install" }) : undefined,
      ultraSsdEnabled: pool.enableUltraSSD,
    },
    operatingSystem: {
      osType: pool.osType,
      osSKU: pool.osSKU,
      osDiskSizeGB: pool.osDiskSizeGB,
      // As it was priced.
      osDiskType: osDiskFor(nodeClass, size).kind === "ephemeral" ? "Ephemeral" : "Managed",
      enableFIPS: pool.enableFips,
      linuxProfile: pool.linuxOSConfig && { linuxOSConfig: pool.linuxOSConfig },
    },
    kubernetes: {
      orchestratorVersion: pool.orchestratorVersion ?? spec.kubernetesVersion,
      maxPods: pool.maxPods,
      // The zone's label would split a batch by zone. The Node gets it when it registers.
      nodeLabels: Object.fromEntries(Object.entries(pool.nodeLabels ?? {}).filter(([key]) => key !== LABEL.zoneNumber)),
      // AKS puts these on the Node from boot, and never puts back one that is lifted.
      nodeInitializationTaints: [...(pool.nodeTaints ?? []), `${TAINT.unregistered.key}:${TAINT.unregistered.effect}`],
      kubeletConfig: pool.kubeletConfig,
      workloadRuntime: pool.workloadRuntime,
      artifactStreamingProfile: pool.artifactStreamingProfile,
    },
    network: {
      vnetSubnetID: pool.vnetSubnetID,
      podSubnetID: pool.podSubnetID,
      podIPAllocationMode: pool.podIPAllocationMode,
    },
    security: {
      enableVTPM: pool.securityProfile?.enableVtpm,
      enableSecureBoot: pool.securityProfile?.enableSecureBoot,
      enableEncryptionAtHost: pool.enableEncryptionAtHost,
    },
    capacityReservation: spec.reservationGroupID && { capacityReservationGroup: { id: spec.reservationGroupID } },
    nodeImageVersion: spec.nodeImage,
    localDNSProfile: pool.localDNSProfile,
  };
}
