import type { Maybe } from "./data/report";
import type { Unit } from "./data/sheet";

export type Format = (value: Maybe) => string;

const orDash =
  (format: (value: number) => string): Format =>
  (value) =>
    value === null ? "–" : format(value);
const significant = (value: number): string => value.toFixed(Number(value < 99.95) + Number(value < 9.995));
const twoDigits = (value: number): string => String(Math.floor(value)).padStart(2, "0");

export const seconds = orDash((value) => {
  const whole = Math.round(value);
  if (value === 0) return "0 s";
  if (value < 0.9995e-6) return `${Math.round(value * 1e9)} ns`;
  if (value < 0.9995e-3) return `${significant(value * 1e6)} µs`;
  if (value < 0.9995) return `${significant(value * 1e3)} ms`;
  if (value < 599.5) return `${significant(value)} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)}m ${twoDigits(whole % 60)}s`;
  return `${Math.floor(whole / 3600)}h ${twoDigits((whole / 60) % 60)}m`;
});

/** A moment on an axis, with enough digits to tell it from one that is `step` seconds away. */
export function moment(value: number, step: number): string {
  const decimals = Math.min(9, Math.max(0, Math.ceil(-Math.log10(step) - 1e-9)));
  if (value < 600 && step < 60) return `${value.toFixed(decimals)} s`;
  const rounded = Number(value.toFixed(decimals));
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  const minutes = `${Math.floor(rounded / 3600)}h ${twoDigits((rounded / 60) % 60)}m`;
  return step >= 60 ? minutes : `${minutes} ${rest}s`;
}

export function period([from, to]: [number, number]): string {
  const step = Math.max((to - from) / 100, 1e-9);
  return `${moment(from, step)} to ${moment(to, step)}`;
}

export const bytes = orDash((value) => {
  const power = [0, 1, 2, 3, 4].find((candidate) => value / 1000 ** candidate < 999.5) ?? 5;
  return `${power ? significant(value / 1000 ** power) : Math.round(value)} ${["B", "kB", "MB", "GB", "TB", "PB"][power]}`;
});

export function binaryBytes(value: number): string {
  const power = Math.min(5, Math.floor(Math.log2(Math.max(value, 1)) / 10));
  return `${value / 1024 ** power} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}

export const count = orDash((value) => Math.round(value).toLocaleString("en"));
export const number = orDash((value) => String(Number(value.toPrecision(5))));
export const percent = orDash((value) => `${(value * 100).toFixed(Number(value > 0 && value < 0.0995))} %`);
export const energy = orDash((joules) => {
  const power = [-1, 0, 1].find((candidate) => joules / 3600 / 1000 ** candidate < 999.5) ?? 2;
  return `${significant(joules / 3600 / 1000 ** power)} ${["mWh", "Wh", "kWh", "MWh"][power + 1]}`;
});
export const plural = (amount: number, noun: string): string => `${amount} ${noun}${amount === 1 ? "" : "s"}`;

const amount = orDash((value) => value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 }));

export const formats: Record<Unit, Format> = {
  share: percent,
  count: amount,
  per_second: orDash((value) => `${amount(value)}/s`),
  seconds,
  ranks: orDash((value) => `${significant(value)} ranks`),
  cores: orDash((value) => `${significant(value)} cores`),
  bytes,
  bytes_per_second: orDash((value) => `${bytes(value)}/s`),
  watts: orDash((value) => `${Math.round(value)} W`),
  celsius: orDash((value) => `${Math.round(value)} °C`),
  megahertz: orDash((value) => `${Math.round(value)} MHz`),
};

/** Sorted numbers as `0-3, 8`. */
export function ranges(numbers: number[]): string {
  const follows = (at: number): boolean => numbers[at] === numbers[at - 1] + 1;
  const part = (value: number, at: number): string => {
    if (!follows(at)) return at ? `, ${value}` : `${value}`;
    return follows(at + 1) ? "" : `-${value}`;
  };
  return numbers.map(part).join("") || "–";
}

/** The numbers below `limit` in text such as `0-3, 8`. Null if it is no such list. */
export function parseRanges(typed: string, limit: number): number[] | null {
  const numbers = new Set<number>();
  for (const item of typed
    .replace(/\s*[-–]\s*/g, "-")
    .split(/[\s,]+/)
    .filter(Boolean)) {
    const [, first, last = first] = item.match(/^(\d+)(?:-(\d+))?$/) ?? [];
    if (first === undefined || Number(last) < Number(first) || Number(last) >= limit) return null;
    for (let number = Number(first); number <= Number(last); number++) numbers.add(number);
  }
  return [...numbers].sort((a, b) => a - b);
}
