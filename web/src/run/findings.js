// What to change and what it would gain: on the first screen, in a view of its own, and on a loop's page.

import { el } from "#dom";
import { counted, format, share } from "#format";
import { groupBy } from "#lists";
import { codeHref } from "#run/model";
import { href } from "#shell";
import { explained } from "#tooltip";
import { bar, factList, note, panel, plainTable, tag } from "#widgets";

/** @import { CodeLink, Finding, Stage } from "../../data.js" */
/** @import { Code, Run } from "#run/model" */
/** @import { View } from "#shell" */

const ON_FIRST_SCREEN = 3;
const ESTIMATE = "~ marks an estimate";

/** @param {Run} run */
export function topFindings(run) {
  const { findings, stages } = run.page.advice;
  if (findings.length === 0) return null;
  // The machine loops of one source loop would say the same.
  const distinct = [...groupBy(findings, ({ rule, place, message }) => `${rule} ${place.label} ${message}`).values()];
  const rows = distinct.flatMap((alike) => alike.slice(0, 1)).slice(0, ON_FIRST_SCREEN).map((finding) => {
    const { message, change } = finding;
    const remedy = el("span", "muted", withCode(change));
    const words = el("div", { class: "words", title: `${message} ${change}` }, withCode(`${message} `), remedy);
    return el("li", "finding", gain(run, finding), el("div", {}, heading(run, finding), words));
  });
  const aside = el("a", { href: href("findings") }, `${counted(findings.length, "finding")} in full`);
  // The last row is that of all the stages, however many lie between.
  const shown = stages.filter((_, at) => at < ON_FIRST_SCREEN || at === stages.length - 1);
  return el(
    "div",
    "top-findings",
    panel({ title: "Top findings", aside }, el("ol", {}, rows)),
    cumulative(run, shown),
  );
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
  const whatIf = plainTable([["Whole program", "wide"], ["Factor", "number"], ["Loops for 80 %", "number"]], rows);
  const element = el(
    "div",
    "view all-findings",
    el("h1", "unseen", "Findings"),
    panel(
      { title: "Findings, by the estimated gain", aside: ESTIMATE },
      findings.length > 0 ? list(run, findings) : note("No rule found anything to change in code that matters."),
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

/** @param {string} text What stands between backticks becomes code. */
function withCode(text) {
  return text.split("`").map((part, at) => (at % 2 ? el("code", {}, part) : part));
}

/**
 * @param {Run} run
 * @param {Finding} finding
 */
function gain({ page }, { gain_s }) {
  const element = bar(format(gain_s, "seconds", "~"), gain_s, page.wall_s, "gain");
  element.title = gain_s === null ? "The gain is not known" : `An estimated ${share(gain_s, page.wall_s)} of the run`;
  return element;
}

/**
 * @param {Run} run
 * @param {Finding} finding
 * @param {HTMLElement | false} [pin]
 */
function heading(run, { rule, place }, pin) {
  return el("div", "name-line", pin, link(run, place), tag(rule));
}

/**
 * @param {Run} run
 * @param {CodeLink} place
 */
function link(run, place) {
  const code = run.codeOf(place);
  return code ? el("a", { href: codeHref(code) }, place.label) : el("span", {}, place.label);
}

/**
 * @param {Run} run
 * @param {Stage[]} shown
 */
function cumulative(run, shown) {
  const { stages } = run.page.advice;
  const most = stages.at(-1)?.speedup;
  if (most === undefined) return null;
  const rows = shown.map((stage, at) => {
    const skipped = stages.indexOf(stage) - at;
    const name = skipped > 0 ? counted(skipped + 1, "more place") : link(run, stage.place);
    return [[at > 0 && "+ ", name], bar(format(stage.speedup, "ratio", "~"), stage.speedup - 1, most - 1, "gain")];
  });
  const table = plainTable([["Following the findings at", "wide"], ["Speed-up", "number share"]], rows);
  return panel({ title: "Cumulative speed-up", aside: ESTIMATE }, table);
}
