// Numbers as text. What was not measured is a dash, and only a true zero reads as zero.

/** @import { Mark, Unit } from "../data.js" */

export const DASH = "–";

/** @type {Record<Exclude<Unit, "amount" | "instant" | "flag">, {digits: number, suffix: string}>} */
const UNITS = {
  seconds: { digits: 3, suffix: "\u202fs" },
  percent: { digits: 1, suffix: "\u202f%" },
  ratio: { digits: 2, suffix: "×" },
  number: { digits: 2, suffix: "" },
  count: { digits: 0, suffix: "" },
};

const FIXED = [0, 1, 2, 3].map(
  (digits) => new Intl.NumberFormat("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits }),
);

/**
 * Below 1,000 a unit always has the same number of decimals, so that a column's points line up.
 * @param {number | null} value
 * @param {Unit} unit
 * @param {Mark} [mark]
 * @returns {string}
 */
export function format(value, unit, mark) {
  if (value === null) return DASH;
  if (mark) return mark + format(value, unit);
  if (unit === "flag") return value > 0 ? "yes" : "no";
  if (unit === "instant") return scaled(value * 1e9, ["ns", "µs", "ms", "s"]);
  if (unit === "amount") return value < 1e4 ? format(value, "count") : scaled(value / 1e3, ["k", "M", "G", "T", "P"]);
  const { suffix } = UNITS[unit];
  const digits = Math.abs(value) < 1000 ? UNITS[unit].digits : 0;
  const least = 10 ** -digits;
  const tiny = value > 0 && value < least / 2;
  return `${tiny ? "<" : ""}${FIXED[digits]?.format(tiny ? least : value)}${suffix}`;
}

/**
 * @param {number} value In the first of the units, each of which is a thousand of the one before.
 * @param {string[]} units
 * @returns {string}
 */
function scaled(value, [unit, ...larger]) {
  if (value >= 999.995 && larger.length > 0) return scaled(value / 1000, larger);
  return `${format(value, "number")}\u202f${unit}`;
}

/**
 * To three digits, as "8.39 MB".
 * @param {number} value
 */
export function bytes(value) {
  const rounded = Number(value.toPrecision(3));
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, rounded)) / 3));
  return `${rounded / 1000 ** power}\u202f${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @param {number | null} value */
export function seconds(value) {
  return format(value, "seconds");
}

/**
 * `part` as a percentage of `whole`. Nothing has no shares.
 * @param {number | null} part
 * @param {number} whole
 */
export function share(part, whole) {
  return format(part === null || whole <= 0 ? null : (100 * part) / whole, "percent");
}

/**
 * As "1 loop" or "1,200 loops".
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${format(count, "count")} ${count === 1 ? noun : `${noun.replace(/(?<=[^aeiou])y$/, "ie")}s`}`;
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}
