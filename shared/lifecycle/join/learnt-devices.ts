// The devices that real nodes have published, kept so that a pool can grow again from nothing.
import { isWholeGpu } from "../../api/core/devices.ts";
import { LABEL } from "../../api/names.ts";
import { SOFTWARE_ATTRIBUTES } from "../../catalog/gpus.ts";
import { SIZE_LABEL } from "../../catalog/sizes.ts";
import { forgetWhere, record, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { learnDevices, learntKey } from "../../scheduling/devices/slices.ts";
import type { DeviceCount, Devices } from "../../scheduling/devices/types.ts";
import { sumOf } from "../../util/figures.ts";
import { HOUR } from "../../util/time.ts";

/** A size that is passed over gets no new node, so none would show that a fault was cured or a driver upgraded. */
const KEPT_MS = { hardware: 30 * 24 * HOUR, passing: 6 * HOUR };

const withoutSoftware = ({ device, count }: DeviceCount): DeviceCount => {
  const kept = Object.entries(device.attributes ?? {}).filter(([name]) => !SOFTWARE_ATTRIBUTES.includes(name));
  return { device: { ...device, attributes: Object.fromEntries(kept) }, count };
};

/** What the nodes publish now, and else what the ledger remembers. */
export function knownDevices({ ledger, nodes, nowMs }: Facts, slices: Devices["slices"]): Devices["learnt"] {
  const remembered = Object.entries(ledger.devices).map(
    ([key, { counts, seenAtMs }]) =>
      [key, nowMs < seenAtMs + KEPT_MS.passing ? counts : counts.map(withoutSoftware)] as const,
  );
  return { ...Object.fromEntries(remembered), ...learnDevices(slices, [...nodes.values()]) };
}

export function rememberDevices({ devices, ledger, nodes, nowMs }: Facts): Effect[] {
  const live = devices ? learnDevices(devices.slices, [...nodes.values()]) : {};
  const labelled = [...(devices ? nodes.values() : [])].map(({ metadata }) => metadata.labels ?? {});
  const seen = Object.entries(live).flatMap(([key, counts]) => {
    const known = ledger.devices[key];
    if (known && nowMs < known.seenAtMs + HOUR && JSON.stringify(known.counts) === JSON.stringify(counts)) return [];
    const labels = labelled.find((each) => each[LABEL.nodePool] && learntKey(each) === key);
    const gpus = sumOf(counts, ({ device, count }) => (isWholeGpu(device) ? count : 0));
    const isShort = gpus > 0 && gpus < Number(labels?.[SIZE_LABEL.gpuCount]);
    return record("devices", key, {
      counts,
      seenAtMs: nowMs,
      untilMs: nowMs + KEPT_MS[isShort ? "passing" : "hardware"],
    });
  });
  return [
    ...forgetWhere(ledger, "devices", ({ untilMs }, key) => nowMs >= untilMs && !Object.hasOwn(live, key)),
    ...seen,
  ];
}
