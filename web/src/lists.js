// Sums, maxima and groups of lists of any length: `Math.max(...list)` overflows the stack on a long one.

/**
 * @template T
 * @param {readonly T[]} items
 * @param {(item: T) => number | null} value
 */
export function sum(items, value) {
  return items.reduce((total, item) => total + (value(item) ?? 0), 0);
}

/**
 * The largest value, or 0 if none is above it.
 * @template T
 * @param {readonly T[]} items
 * @param {(item: T) => number | null} value
 */
export function peak(items, value) {
  return items.reduce((most, item) => Math.max(most, value(item) ?? 0), 0);
}

/**
 * The first item with the largest value.
 * @template T
 * @param {readonly T[]} items
 * @param {(item: T) => number} value
 */
export function largest(items, value) {
  let best = items[0];
  for (const item of items) if (best === undefined || value(item) > value(best)) best = item;
  return best;
}

/**
 * Groups come in the order of their first items.
 * @template T, Key
 * @param {readonly T[]} items
 * @param {(item: T) => Key} keyOf
 */
export function groupBy(items, keyOf) {
  /** @type {Map<Key, T[]>} */
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
