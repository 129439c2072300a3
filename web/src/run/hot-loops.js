// The overview's list of the hottest loops, each with its hottest lines.

import { cut, restLabel } from "#cut";
import { el } from "#dom";
import { DASH, seconds, share } from "#format";
import { linesOf, lineText, stepsOf } from "#listing/lines";
import { peak, sum } from "#lists";
import { causeLabel } from "#run/causes";
import { codeLine } from "#run/code-line";
import { ALL_LOOPS, isNest } from "#run/model";
import { explained } from "#tooltip";
import { bar, note, panel, plainTable, swatch, tag } from "#widgets";

/** @import { Column } from "../../data.js" */
/** @import { Code, Run } from "#run/model" */

const CUT = { most: 8, noun: "loop", href: ALL_LOOPS };
const MOST_LINES = 2;
/** Of the hottest line's time. */
const LEAST_QUOTED = 0.1;
const RANKING = "exclusive_wall_s";
const OF_NEST = "Known only together with its inner loops: see its page.";

/** @param {Run} run */
export function hotLoops(run) {
  const [loops] = cut(run.page.hot_loops.flatMap(([, id]) => run.loops.get(id) ?? []), CUT);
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
      ["Of the run", "number share"],
      [term(run.column(RANKING)), "number"],
      ...columns.map((column) => /** @type {[Node | undefined, string]} */ ([term(column), "number"])),
    ],
    [],
  );
  table.append(...loops.map((code) => entry(run, code, columns)));
  const rest = run.loopsBeside(loops);
  if (rest.length > 0) {
    const figures = [...times(run, sum(rest, (code) => run.value(code, RANKING))), ...columns.map(() => "")];
    const cells = [el("td", "wide", restLabel(rest.length, CUT)), figures.map((cell) => el("td", "number", cell))];
    table.append(el("tbody", {}, el("tr", "rest", ...cells)));
  }
  return panel(heading, table);
}

/**
 * @param {Run} run
 * @param {number | null} wall
 */
function times({ page }, wall) {
  return [bar(share(wall, page.wall_s), wall, page.wall_s), seconds(wall)];
}

/**
 * @param {Run} run
 * @param {Code} code
 * @param {Column[]} columns
 */
function entry(run, code, columns) {
  const isStale = run.page.files[code.loop?.file ?? -1]?.state === "newer";
  const stale = isStale && tag("source edited after the build");
  const name = codeLine(code, { before: swatch(run.colourOf(code)), after: stale });
  // The row's time is the loop's own, and work is counted with the loops inside.
  const figures = columns.map(({ key, of_work }) =>
    of_work && isNest(code) ? el("span", { title: OF_NEST }, DASH) : run.text(code, key),
  );
  const numbers = [...times(run, run.value(code, RANKING)), ...figures];
  const quoted = quotes(run, code).map(({ label, text, part }) => {
    const ofLoop = el("span", "muted", part, el("span", "of-loop", " of the loop"));
    return el("div", "quote", el("span", "muted", label), el("code", { title: text }, text), ofLoop);
  });
  const below = [causeLabel(run, code), quoted.length > 0 && el("div", {}, quoted)].filter(Boolean);
  return el(
    "tbody",
    {},
    el("tr", {}, el("td", "wide", name), numbers.map((n) => el("td", "number", n))),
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
