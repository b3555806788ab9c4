import { HOUR } from "./time.ts";

/** A cache that drops what has not been used for an hour or two, such as all that it held of a cluster that has gone. */
export class RecentMap<Value> extends Map<string, Value> {
  readonly #nowMs: () => number;
  readonly #used = new Set<string>();
  #sweptAtMs: number;

  constructor(nowMs: () => number) {
    super();
    this.#nowMs = nowMs;
    this.#sweptAtMs = nowMs();
  }

  override get(key: string): Value | undefined {
    if (this.has(key)) this.#used.add(key);
    this.#sweep();
    return super.get(key);
  }

  override set(key: string, value: Value): this {
    this.#used.add(key);
    return super.set(key, value);
  }

  #sweep(): void {
    if (Math.abs(this.#nowMs() - this.#sweptAtMs) < HOUR) return;
    for (const key of this.keys()) if (!this.#used.has(key)) this.delete(key);
    this.#used.clear();
    this.#sweptAtMs = this.#nowMs();
  }
}
