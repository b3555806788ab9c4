// Reads AKS's agent pools, as az prints them or as ARM gives them.
import * as z from "zod";
import { NUMERIC_SYSCTLS } from "../../shared/api/resources/aks-settings.ts";
import type { Taint } from "../../shared/api/core/kubernetes.ts";
import { isLabelKey, isLabelValue } from "../../shared/api/core/labels.ts";
import { checkedBy } from "../manifests/checked.ts";
import { isFields, withoutNulls, type Fields } from "../manifests/documents.ts";

/** az writes `osDiskSizeGb` where ARM writes `osDiskSizeGB`, and its releases differ too. */
function inAnyCase<Shape extends z.ZodRawShape>(shape: Shape) {
  const names = new Map(Object.keys(shape).map((name) => [name.toLowerCase(), name]));
  const respelt = (fields: Fields) =>
    Object.fromEntries(Object.entries(fields).map(([name, value]) => [names.get(name.toLowerCase()) ?? name, value]));
  return z.preprocess((value) => (isFields(value) ? respelt(value) : value), z.object(shape).partial());
}

const [text, flag, whole, count] = [z.string(), z.boolean(), z.int(), z.int().min(0)];

/** ARM takes these in any case, and may give them back as they were written. */
const oneOf = <const Word extends string>(...words: [Word, ...Word[]]) =>
  z.preprocess((value) => words.find((word) => word.toLowerCase() === String(value).toLowerCase()), z.enum(words));

const taint = text.transform((written, context): Taint => {
  const [, key = "", value, effect] =
    /^([^=:]+)(?:=([^:]*))?:(NoSchedule|PreferNoSchedule|NoExecute)$/.exec(written) ?? [];
  if (isLabelKey(key) && isLabelValue(value ?? "")) return { key, value: value || undefined, effect } as Taint;
  context.addIssue(`${JSON.stringify(written)} must be a taint such as team=web:NoSchedule`);
  return z.NEVER;
});

const dnsOverrides = z.record(
  text,
  inAnyCase({
    queryLogging: text,
    protocol: text,
    forwardDestination: text,
    forwardPolicy: text,
    maxConcurrent: count,
    serveStale: text,
    cacheDurationInSeconds: count,
    serveStaleDurationInSeconds: count,
  }),
);

const poolSchema = inAnyCase({
  mode: text,
  osType: oneOf("Linux", "Windows"),
  osSKU: text,
  vmSize: text,
  count,
  minCount: count,
  maxCount: count,
  availabilityZones: z.array(z.coerce.string().regex(/^\d$/, "must be a zone's number")),
  scaleSetPriority: oneOf("Regular", "Spot"),
  nodeLabels: z.record(text, text),
  nodeTaints: z.array(taint),
  nodeInitializationTaints: z.array(taint),
  tags: z.record(text, text),
  osDiskSizeGB: count,
  osDiskType: oneOf("Managed", "Ephemeral"),
  maxPods: count,
  vnetSubnetID: text,
  capacityReservationGroupID: text,
  enableFIPS: flag,
  enableEncryptionAtHost: flag,
  enableUltraSSD: flag,
  workloadRuntime: text,
  currentOrchestratorVersion: text,
  securityProfile: inAnyCase({ enableVTPM: flag, enableSecureBoot: flag }),
  gpuProfile: inAnyCase({ driver: text, installGPUDriver: flag }),
  artifactStreamingProfile: inAnyCase({ enabled: flag }),
  localDNSProfile: inAnyCase({ mode: text, vnetDNSOverrides: dnsOverrides, kubeDNSOverrides: dnsOverrides }),
  kubeletConfig: inAnyCase({
    cpuManagerPolicy: text,
    cpuCFSQuota: flag,
    cpuCFSQuotaPeriod: text,
    imageGcHighThreshold: count,
    imageGcLowThreshold: count,
    topologyManagerPolicy: text,
    allowedUnsafeSysctls: z.array(text),
    containerLogMaxSizeMB: count,
    containerLogMaxFiles: count,
    podMaxPids: whole,
    failSwapOn: flag,
  }),
  linuxOSConfig: inAnyCase({
    swapFileSizeMB: count,
    transparentHugePageEnabled: text,
    transparentHugePageDefrag: text,
    sysctls: inAnyCase({
      ...Object.fromEntries(NUMERIC_SYSCTLS.map((name) => [name, count])),
      netIPv4IPLocalPortRange: text,
      netIPv4TCPTwReuse: flag,
    }),
  }),
});
const nameSchema = z.object({
  name: text.regex(/^[a-z][a-z0-9]{0,11}$/, "must be 1 to 12 lower-case letters and digits"),
});

/** `unread` holds the fields that the schema does not name, so that none is dropped in silence. */
export type AgentPool = z.infer<typeof poolSchema> & { name: string; unread: Fields };

function unreadIn(given: Fields, read: Fields): Fields {
  const known = new Map(Object.entries(read).map(([name, value]) => [name.toLowerCase(), value]));
  const entries = Object.entries(given).flatMap(([name, value]): [string, unknown][] => {
    const taken = known.get(name.toLowerCase());
    if (taken === undefined) return [[name, value]];
    return isFields(value) && isFields(taken) ? [[name, unreadIn(value, taken)]] : [];
  });
  return Object.fromEntries(entries);
}

/** ARM keeps all but the name under `properties`, and az does not. */
const flat = ({ properties, ...rest }: Fields): Fields => ({ ...rest, ...(isFields(properties) && properties) });

const isPool = (value: unknown): value is Fields =>
  isFields(value) &&
  !("apiVersion" in value) &&
  Object.keys(flat(value)).some((key) => /^(vmSize|osType|mode)$/i.test(key));

export interface PoolList {
  pools: AgentPool[];
  region?: string;
}

/** The pools of `az aks nodepool list` or `show`, of `az aks show`, or of ARM's list. Nothing for any other document. */
export function poolsIn(document: unknown, where: string): PoolList | undefined {
  const { agentPoolProfiles, value, location } = isFields(document) ? flat(document) : ({} as Fields);
  const items = [agentPoolProfiles ?? value ?? document].flat();
  if (!items.some(isPool)) return undefined;
  const pools = items.map((item, index) => {
    const fields = isFields(item) ? withoutNulls(flat(item)) : item;
    const { name } = checkedBy<{ name: string }>(nameSchema, fields, `${where}, pool ${index + 1}`);
    const pool = checkedBy<AgentPool>(poolSchema, fields, `${where} (pool ${name})`);
    return { ...pool, name, unread: unreadIn(fields as Fields, pool) };
  });
  return { pools, region: typeof location === "string" ? location : undefined };
}
