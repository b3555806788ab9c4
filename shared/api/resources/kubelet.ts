// The kubelet settings that a class or an annotation may hold.
import * as z from "zod";
import { formatDuration, parseDuration } from "../../util/duration.ts";
import { compareText } from "../../util/text.ts";
import { ANNOTATION } from "../names.ts";
import { formatQuantity, parseQuantity } from "../core/quantity.ts";
import { describeIssues, int32, withRules, type Rule } from "../schema.ts";

type Settings = Record<string, string>;

const AMOUNT = "([0-9]+(\\.[0-9]*)?|\\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?";
const PERCENTAGE = "(100|[0-9]{1,2}(\\.[0-9]+)?)%";
const text = (pattern: string, example: string) =>
  z
    .string(`must be text, such as ${example}`)
    .max(63)
    .regex(new RegExp(`^(${pattern})$`), `must be like ${example}`);

function mapOf(keys: string[], value: z.ZodString) {
  const map = z.record(z.string(), value).meta({ maxProperties: keys.length });
  return withRules(map, {
    message: `valid keys are ${keys.join(", ")}`,
    cel: `self.all(key, key in ${JSON.stringify(keys)})`,
    holds: (settings) => Object.keys(settings).every((key) => keys.includes(key)),
  }).optional();
}

const SIGNALS = [
  "memory.available",
  "nodefs.available",
  "nodefs.inodesFree",
  "imagefs.available",
  "imagefs.inodesFree",
  "pid.available",
];
const reserved = mapOf(["cpu", "memory", "ephemeral-storage", "pid"], text(AMOUNT, '"100m" or "1Gi"'));
const thresholds = mapOf(SIGNALS, text(`${AMOUNT}|${PERCENTAGE}`, '"500Mi" or "10%"'));

export const imageGCFields = {
  imageGCHighThresholdPercent: int32(0, 100).optional(),
  imageGCLowThresholdPercent: int32(0, 100).optional(),
};

export const imageGCOrder: Rule<{ imageGCHighThresholdPercent?: number; imageGCLowThresholdPercent?: number }> = {
  message: "imageGCHighThresholdPercent must be greater than imageGCLowThresholdPercent",
  cel: "!has(self.imageGCHighThresholdPercent) || !has(self.imageGCLowThresholdPercent) || self.imageGCHighThresholdPercent > self.imageGCLowThresholdPercent",
  holds: ({ imageGCHighThresholdPercent: high = 101, imageGCLowThresholdPercent: low = -1 }) => high > low,
};

type Soft = "evictionSoft" | "evictionSoftGracePeriod";
const matchedBy = (one: Soft, other: Soft): Rule<Partial<Record<Soft, Settings>>> => ({
  message: `each ${one} key needs a matching ${other}`,
  cel: `!has(self.${one}) || self.${one}.all(key, has(self.${other}) && key in self.${other})`,
  holds: (block) => Object.keys(block[one] ?? {}).every((key) => key in (block[other] ?? {})),
});

export const kubeletSchema = withRules(
  z.strictObject({
    clusterDNS: z.array(z.string().regex(/^[0-9a-fA-F.:]+$/, "must be an IP address")).optional(),
    maxPods: int32().optional(),
    podsPerCore: int32().optional(),
    systemReserved: reserved,
    kubeReserved: reserved,
    evictionHard: thresholds,
    evictionSoft: thresholds,
    evictionSoftGracePeriod: mapOf(SIGNALS, text("([0-9]+(\\.[0-9]+)?(ms|s|m|h))+", '"1m30s"')),
    evictionMaxPodGracePeriod: int32(-1).optional(),
    ...imageGCFields,
    cpuCFSQuota: z.boolean().optional(),
  }),
  imageGCOrder,
  matchedBy("evictionSoft", "evictionSoftGracePeriod"),
  matchedBy("evictionSoftGracePeriod", "evictionSoft"),
);

export type KubeletSettings = z.infer<typeof kubeletSchema>;
type Parsed = { settings: KubeletSettings } | { problem: string };

/** The settings in one annotation, as written. */
export function parseKubeletAnnotation(key: string, json: string): Parsed {
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch {
    return { problem: `annotation ${key} is not JSON; it must look like {"maxPods":110}` };
  }
  const parsed = kubeletSchema.safeParse(value);
  if (parsed.success) return { settings: parsed.data };
  return { problem: `annotation ${key}: ${describeIssues(parsed.error).join("; ")}` };
}

/**
 * The settings of a pool's or a claim's nodes. An annotation replaces the class's block whole.
 * Equal settings stringify equally, however they were spelt.
 */
export function kubeletSettingsFor(
  annotations: Settings | undefined,
  nodeClass: { spec: { kubelet?: KubeletSettings; maxPods?: number } } | undefined,
): Parsed {
  const key = [ANNOTATION.kubelet, ANNOTATION.kubeletCompatibility].find((name) => annotations?.[name]);
  const chosen = key ? parseKubeletAnnotation(key, annotations?.[key] ?? "") : { settings: nodeClass?.spec.kubelet };
  if ("problem" in chosen) return chosen;

  const settings: KubeletSettings = chosen.settings ?? {};
  if (settings.imageGCHighThresholdPercent === 0 || settings.imageGCLowThresholdPercent === 100) {
    return {
      problem:
        "kubelet settings: imageGCHighThresholdPercent must be above 0 and imageGCLowThresholdPercent below 100, or no kubelet starts",
    };
  }
  // A claim's own record is final: the class's maxPods may have been edited since.
  const fallback = key === ANNOTATION.kubelet ? undefined : nodeClass?.spec.maxPods;
  // To a kubelet, a maxPods of 0 means unset.
  return { settings: canonical({ ...settings, maxPods: settings.maxPods || fallback }) };
}

function canonical(settings: KubeletSettings): KubeletSettings {
  const ordered: KubeletSettings = {
    clusterDNS: settings.clusterDNS?.length ? settings.clusterDNS : undefined,
    maxPods: settings.maxPods,
    podsPerCore: settings.podsPerCore || undefined,
    systemReserved: respell(settings.systemReserved, spellAmount),
    kubeReserved: respell(settings.kubeReserved, spellAmount),
    evictionHard: respell(settings.evictionHard, spellAmount),
    evictionSoft: respell(settings.evictionSoft, spellAmount),
    evictionSoftGracePeriod: respell(settings.evictionSoftGracePeriod, spellDuration),
    evictionMaxPodGracePeriod: settings.evictionMaxPodGracePeriod,
    imageGCHighThresholdPercent: settings.imageGCHighThresholdPercent,
    imageGCLowThresholdPercent: settings.imageGCLowThresholdPercent,
    cpuCFSQuota: settings.cpuCFSQuota,
  };
  return Object.fromEntries(Object.entries(ordered).filter(([, value]) => value !== undefined));
}

const spellAmount = (value: string, key: string): string =>
  value.endsWith("%") ? `${parseFloat(value)}%` : formatQuantity(key, parseQuantity(key, value));

const spellDuration = (value: string): string => formatDuration(parseDuration(value) ?? 0);

function respell(map: Settings | undefined, spell: (value: string, key: string) => string): Settings | undefined {
  const entries = Object.entries(map ?? {}).sort(([a], [b]) => compareText(a, b));
  return entries.length > 0 ? Object.fromEntries(entries.map(([key, value]) => [key, spell(value, key)])) : undefined;
}
