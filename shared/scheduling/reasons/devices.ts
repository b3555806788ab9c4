import { isWholeGpu } from "../../api/core/devices.ts";
import { counted } from "../../util/figures.ts";
import type { DeviceDemand } from "../devices/demand.ts";
import { selects, type Alternative } from "../devices/requests.ts";
import type { Device } from "../devices/types.ts";
import { abridge } from "../matching/requirements.ts";

const describe = ({ count, className }: Alternative) =>
  `${count === "All" ? "all devices" : counted(count, "device")} of class ${className}`;

function nameOf({ traits }: Device): string {
  const [product, memory] = [traits.attributes?.productName?.string, traits.capacity?.memory?.value];
  if (!product) return isWholeGpu(traits) ? "GPUs of an unknown model" : `devices of ${traits.driver}`;
  return memory ? `${product} with ${memory}` : product;
}

export const nameOfDevices = (devices: Device[]): string => abridge([...new Set(devices.map(nameOf))]);

/** Why none of a pool's sizes, each given as its devices, can meet a pod's claims. */
export function deviceReason(pool: string, { claims, sources }: DeviceDemand, sizes: Device[][]): string {
  const devices = sizes.flat();
  const most = (each: Alternative) =>
    sizes.reduce((max, size) => Math.max(max, size.filter((device) => selects(each, device) === true).length), 0);
  const isUnmet = (each: Alternative) => most(each) < (each.count === "All" ? 1 : each.count);

  for (const [at, { requests }] of claims.entries()) {
    const unmet = requests.find((alternatives) => alternatives.every(isUnmet));
    if (!unmet) continue;
    const wanted = `needs ${unmet.map(describe).join(" or ")} for its ${sources[at]}`;
    const matching = Math.max(...unmet.map(most));
    if (devices.length === 0) return `${wanted}; no size that ${pool} allows is known to have any device`;
    if (matching > 0) return `${wanted}; no size that ${pool} allows has more than ${matching} that match`;
    const failure = unmet
      .flatMap((each) => devices.map((device) => selects(each, device)))
      .find((result) => typeof result === "object");
    const offered = `its selectors match none that ${pool} is known to have (${nameOfDevices(devices)})`;
    return `${wanted}; ${offered}${failure ? `, and one fails with: ${failure.error}` : ""}`;
  }
  return `needs devices for its ${sources.join(" and ")} that no size of ${pool} is known to have together, with the attributes that must match`;
}
