// Chooses devices for a pod's claims among one node's, as kube-scheduler would.
import { mayUse, MOST_DEVICES, selects, type Alternative, type ClaimRequests } from "./requests.ts";
import type { Device } from "./types.ts";

/** Claims that need a longer search than this are taken not to fit. */
const MOST_STEPS = 5000;

export interface Allocation {
  devices: Device[];
  /** For each request, which of its alternatives was met. */
  ranks: number[];
}

interface Pick {
  device: Device;
  /** Its claim's place in the list. */
  claim: number;
  alike: Alternative["alike"];
}

function valueOf({ traits: { driver, attributes } }: Device, name: string): string | undefined {
  const bare = name.startsWith(`${driver}/`) ? name.slice(driver.length + 1) : name;
  const key = [name, bare].find((each) => attributes && Object.hasOwn(attributes, each));
  return key && JSON.stringify(attributes![key]);
}

export function allocate(
  claims: ClaimRequests[],
  devices: Device[],
  taken: ReadonlySet<Device>,
): Allocation | undefined {
  const requests = claims.flatMap(({ requests }, claim) => requests.map((alternatives) => ({ alternatives, claim })));
  const busySets = new Set([...taken].flatMap(({ counterSets = [] }) => counterSets));
  const picks: Pick[] = [];
  const ranks: number[] = [];
  let steps = 0;

  const isFree = (device: Device) =>
    !taken.has(device) &&
    !device.counterSets?.some((set) => busySets.has(set)) &&
    !picks.some((pick) => pick.device === device);

  const agrees = ({ device, claim, alike }: Pick) =>
    alike.every((constraint) => {
      const value = valueOf(device, constraint.attribute);
      const earlier = picks.find((pick) => pick.claim === claim && pick.alike.includes(constraint));
      return value !== undefined && (!earlier || valueOf(earlier.device, constraint.attribute) === value);
    });

  function meet(at: number): boolean {
    if (at === requests.length) return true;
    const { alternatives, claim } = requests[at]!;
    return alternatives.some((alternative, rank) => {
      const selected = devices.filter((device) => selects(alternative, device) === true);
      const count = alternative.count === "All" ? Math.max(1, selected.length) : alternative.count;
      const free = selected.filter((device) => isFree(device) && mayUse(alternative, device));
      if (picks.filter((pick) => pick.claim === claim).length + count > MOST_DEVICES) return false;
      ranks[at] = rank;

      const pickFrom = (first: number, left: number): boolean => {
        if (left === 0) return meet(at + 1);
        for (let index = first; index <= free.length - left && steps++ < MOST_STEPS; index++) {
          const pick = { device: free[index]!, claim, alike: alternative.alike };
          if (!agrees(pick)) continue;
          picks.push(pick);
          if (pickFrom(index + 1, left - 1)) return true;
          picks.pop();
        }
        return false;
      };
      return pickFrom(0, count);
    });
  }

  return meet(0) ? { devices: picks.map(({ device }) => device), ranks } : undefined;
}
