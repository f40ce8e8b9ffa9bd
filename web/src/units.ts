// Numbers as text. crates/units declares the formats, and tests/units.test.mjs holds this to what Rust writes.

import { NOTATIONS, UNIT_FORMATS } from "./generated/declarations";
import type { Digits, NumberFormat, Unit } from "./generated/types";
import type { Maybe, Range } from "./numbers";

export type Format = (value: Maybe) => string;

const twoDigits = (value: number): string => String(Math.floor(value)).padStart(2, "0");

/** As toFixed, but a tie goes to the even digit. */
function fixed(value: number, decimals: number): string {
  const text = value.toFixed(decimals);
  const isTie = Math.abs(value * 2 ** (decimals + 1)) % 2 === 1;
  if (!isTie || Number(text.at(-1)) % 2 === 0) return text;
  return value.toFixed(decimals + 1).replace(/\.?5$/, "");
}

function showDigits(digits: Digits, value: number): string {
  const whole = Math.round(value);
  switch (digits) {
    case "whole":
      return fixed(value, 0);
    case "grouped":
      return whole.toLocaleString("en");
    case "one_decimal":
      return fixed(value, 1);
    case "up_to_two_decimals":
      return String((Math.sign(value) * Math.round(Math.abs(value) * 100)) / 100);
    case "three_significant":
      return fixed(value, Number(value < 99.95) + Number(value < 9.995));
    case "minutes_and_seconds":
      return `${Math.floor(whole / 60)}m ${twoDigits(whole % 60)}s`;
    case "hours_and_minutes":
      return `${Math.floor(whole / 3600)}h ${twoDigits((whole / 60) % 60)}m`;
  }
}

export function showNumber(format: NumberFormat, given: Maybe): string {
  if (given === null) return "–";
  const { divisor, is_whole, scales, suffix, singular_suffix } = NOTATIONS[format];
  const value = is_whole ? Math.max(Math.round(given / divisor), 0) : given / divisor;
  const scale = scales.find(({ below }) => value < below) ?? scales[scales.length - 1];
  const factor = scale.base ** Math.abs(scale.power);
  const number = showDigits(scale.digits, scale.power < 0 ? value * factor : value / factor);
  return number + scale.symbol + (number === "1" ? (singular_suffix ?? suffix) : suffix);
}

export const seconds: Format = (value) => showNumber("seconds", value);
export const bytes: Format = (value) => showNumber("bytes", value);
export const binaryBytes: Format = (value) => showNumber("binary_bytes", value);
export const count: Format = (value) => showNumber("exact_count", value);
export const percent: Format = (value) => showNumber("percent", value);

export function formatOf(unit: Unit): Format {
  return (value) => showNumber(UNIT_FORMATS[unit], value);
}

export const plural = (amount: number, noun: string): string => `${amount} ${noun}${amount === 1 ? "" : "s"}`;

/** A moment on an axis, with enough digits to tell it from one that is `step` seconds away. */
export function moment(value: number, step: number): string {
  const decimals = Math.min(9, Math.max(0, Math.ceil(-Math.log10(step) - 1e-9)));
  if (value < 600 && step < 60) return `${value.toFixed(decimals)} s`;
  const rounded = Number(value.toFixed(decimals));
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  const minutes = `${Math.floor(rounded / 3600)}h ${twoDigits((rounded / 60) % 60)}m`;
  return step >= 60 ? minutes : `${minutes} ${rest}s`;
}

export function period([from, to]: Range): string {
  const step = Math.max((to - from) / 100, 1e-9);
  return `${moment(from, step)} to ${moment(to, step)}`;
}
