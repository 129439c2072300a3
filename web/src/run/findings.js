// What to change and what it would gain: on the first screen, in a view of its own, and on a loop's page.

import { cut, cutTable, restLabel } from "#cut";
import { el } from "#dom";
import { format, share } from "#format";
import { groupBy } from "#lists";
import { codeLine } from "#run/code-line";
import { href } from "#shell";
import { explained } from "#tooltip";
import { bar, factList, note, panel, plainTable, tag, withCode } from "#widgets";

/** @import { CodeLink, Finding, Stage } from "../../data.js" */
/** @import { Child } from "#dom" */
/** @import { Code, Run } from "#run/model" */
/** @import { View } from "#shell" */

const AFTER_THE_FIRST = { most: 3, noun: "finding", href: href("findings") };
const MOST_STAGES = 12;
const ESTIMATE = "~ marks an estimate";

/** @param {Run} run */
function whyNone({ page }) {
  return page.advice.of_installed_library ?? "No rule found anything to change in code that matters.";
}

/**
 * The top finding with all of its advice, and a line for each of the next.
 * @param {Run} run
 * @param {boolean} isExplained Whether its message and evidence stand beside it already.
 */
export function firstSteps(run, isExplained) {
  const { findings, stages } = run.page.advice;
  // The machine loops of one source loop would say the same.
  const alike = groupBy(findings, ({ rule, place, message }) => `${rule} ${titleOf(run, place)} ${message}`);
  const [first, ...others] = [...alike.values()].flatMap((all) => all.slice(0, 1));
  const title = { title: "What to do first", kind: "first-steps" };
  const hint = run.page.explain_hint;
  if (!first) return panel(title, el("p", {}, whyNone(run)), hint && el("p", "remedy", withCode(hint)));

  /** @type {(finding: Finding, ...words: Child[]) => HTMLElement} */
  const entry = (finding, ...words) =>
    el("li", "finding", gain(run, finding), el("div", {}, heading(run, finding), ...words));
  const message = (/** @type {Finding} */ finding) => el("p", {}, withCode(finding.message));
  const [next] = cut(others, AFTER_THE_FIRST);
  const more = findings.length - 1 - next.length;
  // The sum would leave out the finding that it stands above.
  const most = first.gain_s === null ? undefined : stages.at(-1)?.speedup;
  const all = most === undefined ? "All findings" : `All findings: ${format(most, "ratio", "~")} faster`;
  return panel(
    { ...title, aside: el("a", { href: href("findings") }, all) },
    el("ol", {}, entry(first, !isExplained && message(first), el("p", "remedy", withCode(first.change)))),
    next.length > 0 && [el("h3", {}, "Then"), el("ol", {}, next.map((finding) => entry(finding, message(finding))))],
    more > 0 && el("p", "finding", el("span"), restLabel(more, AFTER_THE_FIRST)),
  );
}

/**
 * The same for the machine loops of one source loop, but not for two instances of a template.
 * @param {Run} run
 * @param {CodeLink} place
 */
function titleOf(run, place) {
  return `${place.label} ${run.codeOf(place)?.loop?.owner ?? place.func}`;
}

/**
 * @param {Run} run
 * @returns {View}
 */
export function findingsView(run) {
  const { findings, stages, prospects, without_mca } = run.page.advice;
  const rows = prospects.map((prospect) => [
    explained(el("span", {}, prospect.label), prospect),
    format(prospect.value, prospect.unit, prospect.mark),
    format(prospect.loops, "count"),
  ]);
  const whatIf = plainTable([["Whole program", "wraps"], ["Factor", "number"], ["Loops for 80 %", "number"]], rows);
  const element = el(
    "div",
    "view all-findings",
    el("h1", "unseen", "Findings"),
    panel(
      { title: "Findings, by the estimated gain", aside: ESTIMATE },
      findings.length > 0 ? list(run, findings) : note(whyNone(run)),
    ),
    el(
      "div",
      "stack",
      cumulative(run, stages),
      panel({ title: "What if" }, rows.length > 0 ? whatIf : note(without_mca ?? "No hot loop could be modelled.")),
    ),
  );
  return { title: "Findings", tab: "findings", element };
}

/**
 * Those of a nest, and for each instruction the numbers of those that point at it.
 * @param {Run} run
 * @param {Code[]} nest
 */
export function findingsOf(run, nest) {
  const inNest = run.page.advice.findings.filter(({ place }) => nest.some((code) => code === run.codeOf(place)));
  /** @type {Map<string, {number: number, rule: string}[]>} */
  const marks = new Map();
  inNest.forEach(({ rule, instructions }, at) => {
    for (const address of instructions) marks.set(address, [...(marks.get(address) ?? []), { number: at + 1, rule }]);
  });
  const aside = marks.size > 0 ? `Their numbers mark the instructions below · ${ESTIMATE}` : ESTIMATE;
  return { marks, element: inNest.length > 0 && panel({ title: "Findings", aside }, list(run, inNest, true)) };
}

/**
 * @param {Run} run
 * @param {Code} code
 */
export function analysis(run, { loop }) {
  if (!loop?.analysis) return null;
  const { without_mca } = run.page.advice;
  return panel({ title: "Analysis", aside: ESTIMATE }, factList(loop.analysis), without_mca && note(without_mca));
}

/**
 * @param {Run} run
 * @param {Finding[]} findings
 * @param {boolean} [numbered]
 */
function list(run, findings, numbered) {
  const entry = (/** @type {Finding} */ finding, /** @type {number} */ at) =>
    el(
      "li",
      "finding",
      gain(run, finding),
      el(
        "div",
        {},
        heading(run, finding, numbered && finding.instructions.length > 0 && el("span", "pin", String(at + 1))),
        el("p", {}, withCode(`${finding.message} `), el("span", "muted", withCode(finding.evidence))),
        el("p", "remedy", withCode(finding.change)),
      ),
    );
  return el("ol", "findings", findings.map(entry));
}

/**
 * @param {Run} run
 * @param {Finding} finding
 */
function gain({ page }, { gain_s }) {
  const element = bar(format(gain_s, "seconds", "~"), gain_s, page.wall_s, gain_s === null ? "gain unknown" : "gain");
  element.title = gain_s === null ? "The gain is not known" : `An estimated ${share(gain_s, page.wall_s)} of the run`;
  return element;
}

/**
 * @param {Run} run
 * @param {Finding} finding
 * @param {HTMLElement | false} [pin]
 */
function heading(run, { rule, place }, pin) {
  return placeLine(run, place, pin, tag(rule));
}

/**
 * A loop's number tells apart the machine loops of one source loop.
 * @param {Run} run
 * @param {CodeLink} place
 * @param {Child} before
 * @param {Child} [after]
 */
function placeLine(run, place, before, after) {
  const code = run.codeOf(place);
  if (!code) return el("div", "code-line", el("span", "name-line", before, el("strong", {}, place.label)), after);
  const label = code.loop ? `Loop ${code.loop.id} - ${place.lines ?? code.loop.place}` : place.lines;
  return codeLine(code, { before, after, label });
}

/**
 * @param {Run} run
 * @param {Stage[]} stages
 */
function cumulative(run, stages) {
  const most = stages.at(-1)?.speedup;
  if (most === undefined) return null;
  const figure = (/** @type {number} */ speedup) => bar(format(speedup, "ratio", "~"), speedup - 1, most - 1, "gain");
  const table = cutTable([["Following the findings at", "wide"], ["Speed-up", "number share"]], stages, {
    most: MOST_STAGES,
    noun: "place",
    row: (stage) => [placeLine(run, stage.place, stage !== stages[0] && "+\u00a0"), figure(stage.speedup)],
    sums: () => [figure(most)],
  });
  return panel({ title: "Cumulative speed-up", aside: ESTIMATE }, table);
}
