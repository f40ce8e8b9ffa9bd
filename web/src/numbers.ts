/** Null if it is not known. */
export type Maybe = number | null;
export type Range = [from: number, to: number];

/** At least 0. */
export function maxOf(values: Iterable<Maybe>): number {
  let max = 0;
  for (const value of values) max = Math.max(max, value ?? 0);
  return max;
}

export function sum(values: Iterable<number>): number {
  let total = 0;
  for (const value of values) total += value;
  return total;
}

export const clamp = (value: number, min: number, max: number): number => Math.min(Math.max(value, min), max);

/** How much two ranges share. */
export const overlap = (a: Range, b: Range): number => Math.max(0, Math.min(a[1], b[1]) - Math.max(a[0], b[0]));

/** The first of 1, 2, 5, 10, 20… times a power of ten that is at least `min`. */
export function roundStep(min: number): number {
  const decade = 10 ** Math.floor(Math.log10(min));
  return decade * ([1, 2, 5].find((factor) => factor * decade >= min) ?? 10);
}

/** The first index from `low` to `high` for which `isBefore` no longer holds. */
export function bisect(low: number, high: number, isBefore: (index: number) => boolean): number {
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isBefore(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}
