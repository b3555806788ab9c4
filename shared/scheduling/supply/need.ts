/** Amounts of a plan's resources, in the order of `Supply.resources`. Arrays are much faster to pack with than maps. */
export type Need = number[];

/** Every plan lists these first. */
export const BASIC_RESOURCES = ["cpu", "memory", "pods"];
export const PODS = 2;

export const plus = (a: Need, b: Need, copies = 1): Need => a.map((amount, index) => amount + b[index]! * copies);

export function holds(room: Need, need: Need): boolean {
  for (let index = 0; index < need.length; index++) if (need[index]! > room[index]! && need[index]! > 0) return false;
  return true;
}

/** The rooms that no other holds. */
export function largest(rooms: Need[]): Need[] {
  const kept: Need[] = [];
  for (const room of rooms.toSorted((a, b) => b[0]! - a[0]! || b[1]! - a[1]!))
    if (!kept.some((other) => holds(other, room))) kept.push(room);
  return kept;
}
