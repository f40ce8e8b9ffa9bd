// Lists of ranks as the user types them.

/** Sorted ranks as `0-3, 8`. */
export function formatRanks(ranks: number[]): string {
  const follows = (index: number): boolean => ranks[index] === ranks[index - 1] + 1;
  const part = (rank: number, index: number): string => {
    if (!follows(index)) return index ? `, ${rank}` : `${rank}`;
    return follows(index + 1) ? "" : `-${rank}`;
  };
  return ranks.map(part).join("");
}

/** The ranks below `limit` in text such as `0-3, 8`. Null if it is no such list. */
export function parseRanks(typed: string, limit: number): number[] | null {
  const ranks = new Set<number>();
  const items = typed.replace(/\s*[-–]\s*/g, "-").split(/[\s,]+/);
  for (const item of items.filter(Boolean)) {
    const [, first, last = first] = item.match(/^(\d+)(?:-(\d+))?$/) ?? [];
    if (first === undefined || Number(last) < Number(first) || Number(last) >= limit) return null;
    for (let rank = Number(first); rank <= Number(last); rank++) ranks.add(rank);
  }
  return [...ranks].sort((a, b) => a - b);
}
