// How a run's name, a row's name and a change are shown. A mark carries each verdict, so that none rests on colour.

import { letter, title, traits } from "#comparison/model";
import { el } from "#dom";
import { DASH, format, seconds } from "#format";
import { bar, tag } from "#widgets";

/** @import { Change, ComparisonPage } from "../../comparison.js" */
/** @import { Unit } from "../../data.js" */
/** @import { Item } from "#comparison/model" */

export const MARKS = "~ within the noise · * work moved elsewhere · ? unmatched · – no such code";

const MARK = { faster: "", slower: "", noise: "~\u202f", moved: "*\u202f", unmatched: "?\u202f" };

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
export function verdictText([, , noise, verdict, partner], against = "the reference") {
  return {
    faster: `Faster than ${against}, by more than the noise of ±${seconds(noise)}.`,
    slower: `Slower than ${against}, by more than the noise of ±${seconds(noise)}.`,
    noise: `Within the noise of ±${seconds(noise)}.`,
    moved: `Not comparable: the builds divide the work differently between this and ${partner}.`,
    unmatched: "Only one of the two runs has time in this code.",
  }[verdict];
}

/**
 * @param {Change | null} change
 * @param {{whole?: number, pct?: boolean, loss?: boolean}} [options] `whole` is the seconds of a full bar.
 */
export function changeCell(change, { whole = 0, pct = false, loss = false } = {}) {
  if (!change || (pct && change[1] === null)) return el("span", "bare muted", DASH);
  const [time, percent, , verdict] = change;
  const text = MARK[verdict] + (pct ? signed(percent, "percent") : signed(time, "seconds"));
  const isReal = verdict === "faster" || verdict === "slower";
  const element = isReal && whole ? bar(text, Math.abs(time), whole) : el("span", "bare", text);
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
 * @param {ComparisonPage} page
 * @param {number} side
 */
export function sideName(page, side) {
  const name = page.sides[side]?.name;
  return el("span", { class: "side-name", title: name }, el("strong", "letter", letter(side)), name);
}

/**
 * How each run's machine code of a loop differs from the reference's, as "B: 4 lanes to scalar".
 * @param {Item} item
 */
export function codeChanges({ row }) {
  const words = row.cells.flatMap((cell, side) => {
    const changes = [cell?.cause_change ?? [], cell?.code_changes ?? []].flat();
    return changes.length > 0 ? `${letter(side)}: ${changes.join(", ")}` : [];
  });
  return words.length > 0 && el("div", { class: "code-changes", title: words.join("\n") }, words.join(" · "));
}

/**
 * @param {Item} item
 * @param {{alone: boolean, tabindex?: number}} options `alone` is for a loop without its function above it.
 */
export function itemName({ row, href }, { alone, tabindex }) {
  const link = el("a", { href, tabindex, class: row.loop ? null : "function", title: row.full_name }, title(row));
  const detail = row.loop ? alone && `in ${row.name}` : row.place;
  return [link, ...traits(row).map(tag), detail && el("span", "muted detail", detail)];
}
