// The nested blocks of an AKSNodeClass.
import * as z from "zod";
import { imageGCFields, imageGCOrder } from "./kubelet.ts";
import { duration, int32, withRules, type Rule } from "../schema.ts";

const size = z.string().regex(/^\d+([KMGTPE]i?|k)?$/, "must be a size such as 50Mi");

export const aksKubelet = withRules(
  z.strictObject({
    cpuManagerPolicy: z.enum(["none", "static"]).default("none"),
    cpuCFSQuota: z.boolean().default(true),
    cpuCFSQuotaPeriod: z
      .string()
      .regex(/^([0-9]+(\.[0-9]+)?(us|ms|s))+$/, "must be a duration such as 100ms")
      .default("100ms"),
    ...imageGCFields,
    topologyManagerPolicy: z.enum(["none", "best-effort", "restricted", "single-numa-node"]).default("none"),
    allowedUnsafeSysctls: z.array(z.string()).optional(),
    containerLogMaxSize: size.default("50Mi"),
    containerLogMaxFiles: int32(2).default(5),
    podPidsLimit: z.int().optional(),
    failSwapOn: z.boolean().optional(),
  }),
  imageGCOrder,
);

export const NUMERIC_SYSCTLS = [
  "fsAioMaxNr",
  "fsFileMax",
  "fsInotifyMaxUserWatches",
  "fsNrOpen",
  "kernelThreadsMax",
  "netCoreNetdevMaxBacklog",
  "netCoreOptmemMax",
  "netCoreRmemDefault",
  "netCoreRmemMax",
  "netCoreSomaxconn",
  "netCoreWmemDefault",
  "netCoreWmemMax",
  "netIPv4NeighDefaultGcThresh1",
  "netIPv4NeighDefaultGcThresh2",
  "netIPv4NeighDefaultGcThresh3",
  "netIPv4TCPFinTimeout",
  "netIPv4TCPKeepaliveIntvl",
  "netIPv4TCPKeepaliveProbes",
  "netIPv4TCPKeepaliveTime",
  "netIPv4TCPMaxSynBacklog",
  "netIPv4TCPMaxTwBuckets",
  "netNetfilterNfConntrackBuckets",
  "netNetfilterNfConntrackMax",
  "vmMaxMapCount",
  "vmSwappiness",
  "vmVfsCachePressure",
];

const sysctl = int32().optional();

const atMost = (low: string, high: string): Rule<Record<string, unknown>> => ({
  message: `${low} must be at most ${high}`,
  cel: `!has(self.${low}) || !has(self.${high}) || self.${low} <= self.${high}`,
  holds: (values) => !(Number(values[low]) > Number(values[high])),
});

const [FIRST_PORT, LAST_PORT] = [0, 1].map((at) => `int(self.split(' ')[${at}])`);

const portRange = withRules(
  z
    .string()
    .max(11)
    .regex(/^\d+ \d+$/, 'must be two ports, such as "32768 60999"'),
  {
    message: "must be a port from 1024 to 60999, then one from 32768 to 65535 that is no lower",
    cel: `${FIRST_PORT} >= 1024 && ${FIRST_PORT} <= 60999 && ${LAST_PORT} >= 32768 && ${LAST_PORT} <= 65535 && ${FIRST_PORT} <= ${LAST_PORT}`,
    holds(range) {
      const [first = 0, last = 0] = range.split(" ").map(Number);
      return first >= 1024 && first <= 60999 && last >= Math.max(first, 32768) && last <= 65535;
    },
  },
);

const sysctls = withRules(
  z.strictObject({
    ...Object.fromEntries(NUMERIC_SYSCTLS.map((name) => [name, sysctl])),
    netIPv4IPLocalPortRange: portRange.optional(),
    netIPv4TCPTwReuse: z.boolean().optional(),
  }),
  atMost("netCoreRmemDefault", "netCoreRmemMax"),
  atMost("netCoreWmemDefault", "netCoreWmemMax"),
  atMost("netIPv4NeighDefaultGcThresh1", "netIPv4NeighDefaultGcThresh2"),
  atMost("netIPv4NeighDefaultGcThresh2", "netIPv4NeighDefaultGcThresh3"),
);

export const linuxOSConfig = z.strictObject({
  swapFileSize: size.optional().describe("Needs kubelet.failSwapOn: false."),
  transparentHugePageEnabled: z.enum(["always", "madvise", "never"]).optional(),
  transparentHugePageDefrag: z.enum(["always", "defer", "defer+madvise", "madvise", "never"]).optional(),
  sysctls: sysctls.optional(),
});

const isInCluster = (zone: string) => zone.endsWith("cluster.local");

const zoneOverride = withRules(
  z.strictObject({
    zone: z.string().min(1).max(254),
    queryLogging: z.enum(["Error", "Log"]).optional(),
    protocol: z.enum(["PreferUDP", "ForceTCP"]).optional(),
    forwardDestination: z.enum(["ClusterCoreDNS", "VnetDNS"]).optional(),
    forwardPolicy: z.enum(["Sequential", "RoundRobin", "Random"]).optional(),
    maxConcurrent: int32().optional(),
    cacheDuration: duration.optional(),
    serveStaleDuration: duration.optional(),
    serveStale: z.enum(["Verify", "Immediate", "Disable"]).optional(),
  }),
  {
    message: "a zone under cluster.local cannot be forwarded to VnetDNS; use ClusterCoreDNS",
    cel: "!has(self.forwardDestination) || self.forwardDestination != 'VnetDNS' || !self.zone.endsWith('cluster.local')",
    holds: ({ zone, forwardDestination }) => forwardDestination !== "VnetDNS" || !isInCluster(zone),
  },
  {
    message: "serveStale Verify cannot be used with protocol ForceTCP; change either",
    cel: "!has(self.serveStale) || !has(self.protocol) || self.serveStale != 'Verify' || self.protocol != 'ForceTCP'",
    holds: ({ serveStale, protocol }) => serveStale !== "Verify" || protocol !== "ForceTCP",
  },
);

type ZoneOverrides = z.infer<typeof zoneOverride>[];

const hasBothZones: Rule<ZoneOverrides> = {
  message: "must have the zones '.' and 'cluster.local'; add them, or leave the list out for AKS's defaults",
  cel: "size(self) == 0 || (self.exists(each, each.zone == '.') && self.exists(each, each.zone == 'cluster.local'))",
  holds: (list) => list.length === 0 || [".", "cluster.local"].every((name) => list.some(({ zone }) => zone === name)),
};

const keepsOutsideZonesOutside: Rule<ZoneOverrides> = {
  message: "only zones under cluster.local can be forwarded to ClusterCoreDNS here; use VnetDNS",
  cel: "self.all(each, !has(each.forwardDestination) || each.forwardDestination != 'ClusterCoreDNS' || each.zone.endsWith('cluster.local'))",
  holds: (list) =>
    list.every(({ zone, forwardDestination }) => forwardDestination !== "ClusterCoreDNS" || isInCluster(zone)),
};

const zoneOverrides = z.array(zoneOverride).max(100);

export const versions = z
  .strictObject({
    kubernetesVersion: z
      .string('must be text, such as "1.34"')
      .regex(/^[0-9]+\.[0-9]+(\.[0-9]+)?$/, "must be a version such as 1.34 or 1.34.3")
      .optional(),
    nodeImageVersion: z
      .string()
      .regex(/^[0-9]+\.[0-9]+\.[0-9]+$/, "must be a version such as 202608.20.0")
      .optional(),
  })
  .describe("Pins what nodes run. Unset, they follow the control plane and AKS's newest image.");

const text = z.string().optional();
const imageRequirement = z.object({ key: z.string(), operator: z.string(), values: z.array(z.string()).optional() });

export const aksStatusFields = {
  images: z.array(z.object({ id: z.string(), requirements: z.array(imageRequirement).optional() })).optional(),
  kubernetesVersion: text,
  versions: z.object({ controlPlaneKubernetesVersion: text, latestImageVersion: text }).optional(),
  localDNSState: z.enum(["Enabled", "Disabled"]).optional(),
};

export const localDNS = z.strictObject({
  mode: z.enum(["Preferred", "Required", "Disabled"]),
  vnetDNSOverrides: withRules(zoneOverrides, hasBothZones, keepsOutsideZonesOutside).optional(),
  kubeDNSOverrides: withRules(zoneOverrides, hasBothZones).optional(),
});
