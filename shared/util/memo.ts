/** Several for each of the most nodes that a cluster may have. */
const MOST_TEXTS = 131_072;

interface Store<Key, Value> {
  get(key: Key): Value | undefined;
  set(key: Key, value: Value): unknown;
}

/** The entry of a Map or a WeakMap, made on first use. */
export function cached<Key, Value>(store: Store<Key, Value>, key: Key, make: () => NoInfer<Value>): Value {
  let value = store.get(key);
  if (value === undefined) store.set(key, (value = make()));
  return value;
}

export function lazy<Value>(make: () => Value): () => Value {
  let made: { value: Value } | undefined;
  return () => (made ??= { value: make() }).value;
}

/** Does the work once for each object, which must never be changed in place. */
export function perObject<Key extends object, Value>(work: (key: Key) => Value): (key: Key) => Value {
  const known = new WeakMap<Key, Value>();
  return (key) => {
    let value = known.get(key);
    if (value === undefined && !known.has(key)) known.set(key, (value = work(key)));
    return value as Value;
  };
}

/** Does the work again only when one of the parts that it reads is another object. The first part holds the result. */
export function perParts<Whole, Value>(
  partsOf: (whole: Whole) => [object, ...unknown[]],
  work: (whole: Whole) => Value,
): (whole: Whole) => Value {
  const known = new WeakMap<object, { parts: unknown[]; value: Value }>();
  return (whole) => {
    const parts = partsOf(whole);
    const last = known.get(parts[0]);
    if (last?.parts.every((part, index) => part === parts[index])) return last.value;
    const value = work(whole);
    known.set(parts[0], { parts, value });
    return value;
  };
}

/** A store for `cached` that starts afresh once it holds `most` entries. */
export class BoundedMap<Value> extends Map<string, Value> {
  readonly #most: number;

  constructor(most: number) {
    super();
    this.#most = most;
  }

  override set(key: string, value: Value): this {
    if (this.size >= this.#most) this.clear();
    return super.set(key, value);
  }
}

/** Does the work once for each text, for short ones that every pass meets again, such as IDs and times. */
export function perText<Value>(work: (text: string) => Value): (text: string) => Value {
  return memoized(work, new BoundedMap<Value>(MOST_TEXTS));
}

/** Like `perObject`, for a cache that lasts only one plan. A WeakMap would slow the garbage collector there. */
export function memoized<Key, Value>(work: (key: Key) => Value, known: Store<Key, Value> = new Map()) {
  return (key: Key): Value => {
    let value = known.get(key);
    if (value === undefined) known.set(key, (value = work(key)));
    return value;
  };
}
