// How a run's name, a row's name and a change are shown. A mark carries each verdict, so that none rests on colour.

import { letter, reportHref, title, traits } from "#comparison/model";
import { el } from "#dom";
import { DASH, format, seconds } from "#format";
import { groupBy } from "#lists";
import { symbol } from "#symbol";
import { bar, tag } from "#widgets";

/** @import { Change, ComparisonPage } from "../../comparison.js" */
/** @import { Unit } from "../../data.js" */
/** @import { Item } from "#comparison/model" */

/** `~` and `?` are not among them: in every report those mark an estimate and a partial count. */
export const MARKS = "( ) within the noise · * work moved elsewhere · † code gone or new · – none";

/**
 * @param {number | null} value
 * @param {Unit} unit
 */
export function signed(value, unit) {
  const digits = format(value && Math.abs(value), unit);
  if (digits.startsWith("<")) return format(0, unit);
  return value ? `${value < 0 ? "−" : "+"}${digits}` : digits;
}

/**
 * @param {Change} change
 * @param {string} [against]
 */
export function verdictText([time, , noise, verdict, partner], against = "the reference") {
  const [has, lacks] = time < 0 ? ["The reference", "this run"] : ["This run", "the reference"];
  return {
    faster: `Faster than ${against}, by more than the noise of ±${seconds(noise)}.`,
    slower: `Slower than ${against}, by more than the noise of ±${seconds(noise)}.`,
    noise: `Within the noise of ±${seconds(noise)}.`,
    moved: `Not comparable: the builds divide the work differently between this and ${partner}.`,
    unmatched: `${has} has time in this code and ${lacks} has none. The work may be done elsewhere.`,
  }[verdict];
}

/**
 * A figure with the mark of a change's verdict.
 * @param {string} text
 * @param {Change | null} change
 */
export function marked(text, change) {
  const verdict = change?.[3];
  return verdict === "noise" ? `(${text})` : `${text}${verdict === "moved" ? "*" : verdict === "unmatched" ? "†" : ""}`;
}

/**
 * @param {Change | null} change
 * @param {{whole?: number, pct?: boolean, loss?: boolean}} [options] `whole` is the seconds of a full bar.
 */
export function changeCell(change, { whole = 0, pct = false, loss = false } = {}) {
  if (!change || (pct && change[1] === null)) return el("span", "bare muted", DASH);
  const [time, percent, noise, verdict] = change;
  const text = marked(pct ? signed(percent, "percent") : signed(time, "seconds"), change);
  const element = Math.abs(time) > noise && whole ? bar(text, Math.abs(time), whole) : el("span", "bare", text);
  element.classList.add("change", verdict);
  const other = pct ? signed(time, "seconds") : percent !== null && signed(percent, "percent");
  element.title = `${other ? `${other}. ` : ""}${verdictText(change, loss ? "ideal scaling" : undefined)}`;
  return element;
}

/**
 * @param {number | null} time
 * @param {number} whole
 */
export function timeCell(time, whole) {
  return time ? bar(seconds(time), time, whole) : el("span", "bare muted", seconds(time));
}

/**
 * As "1.070–1.290 s".
 * @param {[number, number]} spread
 */
export function rangeText([low, high]) {
  return `${seconds(low).slice(0, -2)}–${seconds(high)}`;
}

/**
 * Text whose lines end between its words, and not at the hyphens of its flags.
 * @param {string} text
 */
export function unbrokenWords(text) {
  return text.split(/(?<!\S)(-\S+)/).map((part, at) => (at % 2 ? el("span", "flag", part) : part));
}

/** @param {number} side */
export function letterBadge(side) {
  return el("strong", "letter", letter(side));
}

/**
 * A run's letter and name, as a link into its own report.
 * @param {ComparisonPage} page
 * @param {number} side
 * @param {{label?: string, route?: (string | number)[]}} [options] `label` stands for the name.
 */
export function sideLink(page, side, { label, route = [] } = {}) {
  const name = page.sides[side]?.name ?? "";
  const attributes = { class: "side-name", href: reportHref(side, ...route), title: `The report of ${name}` };
  return el("a", attributes, letterBadge(side), el("span", {}, label ?? unbrokenWords(name)));
}

/**
 * How each run's machine code of a loop differs from the reference's, as "B, C: 4 lanes to scalar".
 * @param {Item} item
 */
export function codeChanges({ row }) {
  const all = row.cells.flatMap((cell, side) =>
    [cell?.cause_change ?? [], cell?.code_changes ?? []].flat().map((text) => ({ text, side: letter(side) })),
  );
  const byText = [...groupBy(all, ({ text }) => text)];
  const bySides = groupBy(byText, ([, having]) => having.map(({ side }) => side).join(", "));
  const words = [...bySides].map(([sides, texts]) => `${sides}: ${texts.map(([text]) => text).join(", ")}`);
  return words.length > 0 && el("div", "code-changes", words.join(" · "));
}

/**
 * @param {Item} item
 * @param {{alone: boolean, tabindex?: number, href?: string | null}} options `alone` is for a loop without its
 *   function above it. `href` leads elsewhere than to the row's own page, or if null nowhere.
 */
export function itemName(item, { alone, tabindex, href = item.href }) {
  const { row } = item;
  const attributes = { href, tabindex, class: row.loop ? "place" : "function" };
  const link = el(href ? "a" : "strong", attributes, symbol(title(row)));
  const detail = row.loop ? alone && symbol(row.name) : row.place;
  return [link, ...traits(row).map(tag), detail && el("span", "muted detail", detail)];
}
