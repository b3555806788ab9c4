// Matching pods with selectors without trying every pair. Both give candidates, which the caller must still test.
import type { Labels, LabelSelector, Pod } from "../../../shared/api/core/kubernetes.ts";
import { cached } from "../../../shared/util/memo.ts";

/** A label that every pod which the selector selects must have. */
const firstLabelOf = (selector: LabelSelector | undefined) => Object.entries(selector?.matchLabels ?? {})[0];

export class PodsByLabel {
  private readonly all = new Map<string, Pod>();
  /** By key, value and UID. Only the keys that have been asked for are kept. */
  private readonly byKey = new Map<string, Map<string | undefined, Map<string, Pod>>>();

  replace(before: Pod | undefined, after: Pod | undefined): void {
    const uid = (after ?? before)!.metadata.uid!;
    if (after) this.all.set(uid, after);
    else this.all.delete(uid);
    for (const [key, byValue] of this.byKey) {
      if (before) byValue.get(before.metadata.labels?.[key])?.delete(uid);
      if (after) cached(byValue, after.metadata.labels?.[key], () => new Map<string, Pod>()).set(uid, after);
    }
  }

  candidates(selector: LabelSelector | undefined): Pod[] {
    const [key, value] = firstLabelOf(selector) ?? [];
    const pods = key === undefined ? this.all : cached(this.byKey, key, () => this.indexBy(key)).get(value);
    return [...(pods?.values() ?? [])];
  }

  private indexBy(key: string) {
    const byValue = new Map<string | undefined, Map<string, Pod>>();
    for (const [uid, pod] of this.all)
      cached(byValue, pod.metadata.labels?.[key], () => new Map<string, Pod>()).set(uid, pod);
    return byValue;
  }
}

const slotOf = (selector: LabelSelector | undefined) => firstLabelOf(selector)?.join("=") ?? "";

/** Things that have a selector. */
export class BySelector<T> {
  private readonly slots = new Map<string, Map<string, T>>();

  set(id: string, selector: LabelSelector | undefined, item: T): void {
    cached(this.slots, slotOf(selector), () => new Map<string, T>()).set(id, item);
  }

  delete(id: string, selector: LabelSelector | undefined): void {
    this.slots.get(slotOf(selector))?.delete(id);
  }

  candidates(labels: Labels | undefined): T[] {
    if (this.slots.size === 0) return [];
    const slots = ["", ...Object.entries(labels ?? {}).map((label) => label.join("="))];
    return slots.flatMap((slot) => [...(this.slots.get(slot)?.values() ?? [])]);
  }
}
