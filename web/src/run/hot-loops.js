// The overview's list of the hottest loops, each with its hottest lines.

import { el } from "#dom";
import { seconds, share } from "#format";
import { linesOf, lineText, stepsOf } from "#listing/lines";
import { peak, sum } from "#lists";
import { causeLabel } from "#run/causes";
import { ALL_LOOPS, codeHref, codeName, ownerName, traits } from "#run/model";
import { symbol } from "#symbol";
import { explained } from "#tooltip";
import { bar, note, panel, plainTable, swatch, tag } from "#widgets";

/** @import { Column } from "../../data.js" */
/** @import { Code, Run } from "#run/model" */

const MOST_LOOPS = 12;
const MOST_LINES = 2;
/** Of the hottest line's time. */
const LEAST_QUOTED = 0.1;
const RANKING = "exclusive_wall_s";

/** @param {Run} run */
export function hotLoops(run) {
  const loops = run.page.hot_loops.slice(0, MOST_LOOPS).flatMap(([, id]) => run.loops.get(id) ?? []);
  const all = el("a", { href: ALL_LOOPS }, "All loops");
  const heading = { title: "Hottest loops", kind: "hot-loops", aside: loops.length > 0 && all };
  if (loops.length === 0) {
    return panel(heading, note("No loop had a sample of its own. The hottest functions show where the time went."));
  }

  const columns = run.page.columns
    .filter((column) => column.in_hot_loops !== null)
    .sort((a, b) => Number(a.in_hot_loops) - Number(b.in_hot_loops));
  const term = (/** @type {Column | undefined} */ column) => column && explained(el("span", {}, column.label), column);
  const table = plainTable(
    [
      ["Loop", "wide"],
      [term(run.column(RANKING)), "number"],
      ["Of the run", "number share"],
      ...columns.map((column) => /** @type {[Node | undefined, string]} */ ([term(column), "number"])),
    ],
    [],
  );
  table.append(...loops.map((code) => entry(run, code, columns)));
  return panel(heading, run.page.explain_hint && el("p", "note hint", run.page.explain_hint), table);
}

/**
 * @param {Run} run
 * @param {Code} code
 * @param {Column[]} columns
 */
function entry(run, code, columns) {
  const wall = run.value(code, RANKING);
  const name = el(
    "div",
    "name-line",
    swatch(run.colourOf(code)),
    el("a", { href: codeHref(code) }, codeName(code)),
    el("span", "muted", " in "),
    symbol(ownerName(code)),
    traits(code).map(tag),
  );
  const numbers = [
    el("strong", {}, seconds(wall)),
    bar(share(wall, run.page.wall_s), wall, run.page.wall_s),
    ...columns.map(({ key }) => run.text(code, key)),
  ];
  const quoted = quotes(run, code).map(({ label, text, part }) =>
    el("div", "quote", el("span", "muted", label), el("code", {}, text), el("span", "muted", `${part} of the loop`)),
  );
  const below = [causeLabel(run, code), quoted.length > 0 && el("div", {}, quoted)].filter(Boolean);
  return el(
    "tbody",
    {},
    el("tr", {}, el("td", { class: "wide", title: code.func.name }, name), numbers.map((n) => el("td", "number", n))),
    below.length > 0 &&
      el("tr", {}, el("td", { class: "quotes", colspan: numbers.length + 1 }, el("div", "below", below))),
  );
}

/**
 * The loop's own hottest lines, or where the run holds no source for them, its hottest instructions.
 * @param {Run} run
 * @param {Code} code
 */
function quotes(run, { func, loop }) {
  const steps = func.listing ? stepsOf(func.listing).filter((step) => step.loop === loop?.id) : [];
  const total = sum(steps, (step) => step.time);
  const lines = linesOf(steps).flatMap(({ file, line, time }) => {
    const text = lineText(run.page.files[file], line);
    return text === undefined ? [] : [{ label: String(line), text: text.trim(), time }];
  });
  const instructions = steps.map(({ address, text, time }) => ({ label: address, text, time }));
  const candidates = lines.length > 0 ? lines : instructions;
  const hottest = peak(candidates, ({ time }) => time);
  return candidates
    .filter(({ time }) => time > LEAST_QUOTED * hottest)
    .sort((a, b) => b.time - a.time)
    .slice(0, MOST_LINES)
    .sort((a, b) => Number(a.label) - Number(b.label))
    .map(({ label, text, time }) => ({ label, text, part: share(time, total) }));
}
