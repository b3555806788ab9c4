// The relay's one write: it opens a new Node that the app has held for too long, so that a dead app leaves none closed.
import type { Node } from "../shared/api/core/kubernetes.ts";
import { heldUntilMs, isHeld, openingPatch } from "../shared/model/nodes/held-nodes.ts";
import type { Handlers } from "./follow.ts";

export const CHECK_EVERY_MS = 5_000;
/** Long enough that a working app comes first. */
const GRACE_MS = 15_000;

export class Opener implements Handlers<Node> {
  readonly #held = new Map<string, { node: Node; seenAtMs?: number }>();
  readonly #patch: (name: string, patch: object) => void;

  constructor(patch: (name: string, patch: object) => void) {
    this.#patch = patch;
  }

  changed(node: Node): void {
    if (isHeld(node)) this.#held.set(node.metadata.name, { ...this.#held.get(node.metadata.name), node });
    else this.deleted(node);
  }

  deleted(node: Node): void {
    this.#held.delete(node.metadata.name);
  }

  forget(): void {
    this.#held.clear();
  }

  openOverdue(nowMs: number): void {
    for (const [name, held] of [...this.#held]) {
      const { node } = held;
      // An app whose clock is behind writes a hold that looks overdue at once, before the Node's daemons have landed.
      if (nowMs < (held.seenAtMs ??= nowMs) + GRACE_MS) continue;
      if (nowMs < heldUntilMs(node) + GRACE_MS) continue;
      const { metadata, spec } = openingPatch(node);
      this.#patch(name, { metadata: { ...metadata, resourceVersion: node.metadata.resourceVersion }, spec });
    }
  }
}
