export function groupBy<T, Key>(items: Iterable<T>, keyOf: (item: T) => Key): Map<Key, T[]> {
  const groups = new Map<Key, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** A cache that drops what was used longest ago once the weights of its values pass a budget. */
export class RecentlyUsed<Key, Value> {
  readonly #entries = new Map<Key, Value>();
  readonly #weigh: (value: Value) => number;
  #room: number;

  constructor(budget: number, weigh: (value: Value) => number) {
    this.#room = budget;
    this.#weigh = weigh;
  }

  get(key: Key): Value | undefined {
    const value = this.#entries.get(key);
    if (value !== undefined) {
      this.#entries.delete(key);
      this.#entries.set(key, value);
    }
    return value;
  }

  set(key: Key, value: Value): void {
    this.#drop(key);
    this.#entries.set(key, value);
    this.#room -= this.#weigh(value);
    for (const oldest of this.#entries.keys()) {
      if (this.#room >= 0 || oldest === key) return;
      this.#drop(oldest);
    }
  }

  clear(): void {
    for (const key of this.#entries.keys()) this.#drop(key);
  }

  #drop(key: Key): void {
    const value = this.#entries.get(key);
    if (value !== undefined) this.#room += this.#weigh(value);
    this.#entries.delete(key);
  }
}

/** A cache that keeps a value only while something else refers to it. */
export class WeakValues<Key, Value extends object> {
  readonly #entries = new Map<Key, WeakRef<Value>>();
  readonly #collected = new FinalizationRegistry<Key>((key) => {
    if (!this.get(key)) this.#entries.delete(key);
  });

  get(key: Key): Value | undefined {
    return this.#entries.get(key)?.deref();
  }

  set(key: Key, value: Value): void {
    this.#entries.set(key, new WeakRef(value));
    this.#collected.register(value, key);
  }
}

/** The value that `cache` has for a key, computed and stored first if it has none. */
export function cached<Key, Value>(
  cache: { get(key: Key): Value | undefined; set(key: Key, value: Value): unknown },
  key: Key,
  compute: (key: Key) => Value,
): Value {
  const known = cache.get(key);
  if (known !== undefined) return known;
  const value = compute(key);
  cache.set(key, value);
  return value;
}

/** What turns one list into another, by identity and whatever the order. It is fast where the two are much alike. */
export function differenceOf<T>(before: readonly T[], after: readonly T[]): { removed: T[]; added: T[] } {
  // An item that is as far from the start in both lists, or as far from the end, needs no lookup.
  let start = 0;
  while (start < before.length && start < after.length && before[start] === after[start]) start++;
  const surplus = new Map<T, number>();
  const count = (item: T, step: number): unknown => surplus.set(item, (surplus.get(item) ?? 0) + step);
  for (let [old, now] = [before.length - 1, after.length - 1]; old >= start || now >= start; old--, now--) {
    if (old >= start && now >= start && before[old] === after[now]) continue;
    if (old >= start) count(before[old] as T, -1);
    if (now >= start) count(after[now] as T, 1);
  }
  const [removed, added]: [T[], T[]] = [[], []];
  for (const [item, times] of surplus)
    for (let left = Math.abs(times); left > 0; left--) (times < 0 ? removed : added).push(item);
  return { removed, added };
}

export function withoutUndefined<T extends object>(record: T): T {
  return Object.fromEntries(Object.entries(record).filter(([, value]) => value !== undefined)) as T;
}
