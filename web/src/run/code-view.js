// The page of one loop or function.

import { el } from "#dom";
import { counted, seconds, share } from "#format";
import { linkedListing } from "#listing/linked";
import { brief } from "#names";
import { callers } from "#run/callers";
import { explanation } from "#run/causes";
import { codeLabel } from "#run/code-line";
import { analysis, findingsOf } from "#run/findings";
import { codeHref, codeName, isSampled, ownerName, traits, treeHref } from "#run/model";
import { rankTimes, threadTimes } from "#run/thread-times";
import { href } from "#shell";
import { choosing } from "#state";
import { symbol } from "#symbol";
import { bar, factList, figureStrip, figureTable, note, panel, plainTable, tag } from "#widgets";

/** @import { LoopMarks, Pins } from "#listing/assembly" */
/** @import { Code, Run } from "#run/model" */
/** @import { View } from "#shell" */
/** @import { Fact } from "#widgets" */

/**
 * @param {Run} run
 * @param {Code} code
 * @returns {View}
 */
export function codeView(run, code) {
  const figures = run.page.columns.map((column) => ({
    ...column,
    value: run.value(code, column.key),
    mark: run.mark(code, column.key),
  }));
  const findings = findingsOf(run, [...ancestors(code).filter(({ loop }) => loop), ...withNested(code)]);
  const listing = listingOf(run, code, findings.marks);
  const element = el(
    "div",
    "view code",
    headline(run, code),
    figureStrip(figures.filter(({ by_default, in_headline, value }) => by_default || (in_headline && value !== null))),
    explanation(run, code),
    findings.element,
    listing?.element ?? panel({ title: "Source and assembly" }, note(whyNoListing(code))),
    el(
      "div",
      "halves",
      el(
        "div",
        "stack",
        analysis(run, code),
        nest(run, code),
        callers(run, code),
        panel({ title: "Details" }, factList(details(run, code))),
      ),
      el(
        "div",
        "stack",
        rankTimes(run, code),
        threadTimes(run, code),
        panel({ title: "All metrics" }, figureTable(figures)),
      ),
    ),
  );
  return { title: brief(codeName(code)), tab: "tree", element, shown: listing?.shown };
}

/**
 * Outermost first.
 * @param {Code} code
 * @returns {Code[]}
 */
function ancestors({ parent }) {
  return parent ? [...ancestors(parent), parent] : [];
}

/**
 * @param {Code} code
 * @returns {Code[]}
 */
function withNested(code) {
  return [code, ...code.children.flatMap(withNested)];
}

/**
 * @param {Run} run
 * @param {Code} code
 */
function headline(run, code) {
  const { loop, func } = code;
  const crumb = (/** @type {Code} */ above) => el("li", {}, el("a", { href: codeHref(above) }, brief(codeName(above))));
  const crumbs = ancestors(code).map(crumb);
  const title = loop ? `${codeName(code)} - ${run.moduleName(code)}` : func.short_name;
  const flags = run.page.columns.flatMap((column) => (column.tag && run.value(code, column.key) ? [column.tag] : []));
  const standing = run.page.roofline?.loops.find((entry) => entry.loop === loop?.id && entry.roofs);
  const where = loop ? ["in\u00a0", symbol(ownerName(code))] : run.declaration(func);
  return el(
    "div",
    {},
    el("nav", { "aria-label": "Nest" }, el("ol", "crumbs", el("li", "muted", run.moduleName(code)), crumbs)),
    el(
      "div",
      "headline",
      el("h1", {}, loop ? title : symbol(title)),
      where && el("span", "muted owner name-line", where),
      el("span", {}, [...(loop ? [loop.level] : []), ...traits(code), ...flags].map(tag)),
      standing && el("a", { href: choosing(href("roofline"), { loop: String(standing.loop) }) }, standing.verdict),
      el("a", { href: treeHref(code) }, "Show in the tree"),
    ),
  );
}

/**
 * @param {Run} run
 * @param {Code} code
 * @param {Pins} pins
 */
function listingOf(run, code, pins) {
  if (!code.func.listing) return null;
  const base = ancestors(code).length - (code.loop ? 1 : 0);
  /** @type {LoopMarks} */
  const loops = new Map();
  for (const inner of withNested(code)) {
    const mark = { depth: ancestors(inner).length - base, label: codeName(inner) };
    if (inner.loop) loops.set(inner.loop.id, { ...mark, href: inner === code ? null : codeHref(inner) });
  }
  return linkedListing(code.func.listing, {
    files: run.page.files,
    loops,
    pins,
    canChange: code.func.can_change,
    inside: (step) => !code.loop || loops.has(step.loop ?? -1),
  });
}

/** @param {Code} code */
function whyNoListing(code) {
  if (!isSampled(code)) return "This loop had no sample, so the page does not hold its code.";
  const cold = "To stay small, the page holds source and assembly only for the hottest code.";
  if (code.func.loops.length > 0) return cold;
  return `${cold} It has none for the kernel, unsampled time, generated code or a file that could not be read.`;
}

/**
 * The way down to `code`, the loops beside it, and all the loops in it.
 * @param {Run} run
 * @param {Code} code
 */
function nest(run, code) {
  const above = ancestors(code);
  const peers = code.parent?.children ?? [code];
  const members = [...above, ...peers.flatMap((peer) => (peer === code ? withNested(code) : [peer]))];
  const listed = members.filter((member) => member === code || above.includes(member) || isSampled(member));
  const whole = run.value(above[0] ?? code, "wall_s") ?? 0;
  const rows = listed.map((member) => {
    const name = member === code ? el("strong", { "aria-current": "page" }) : el("a", { href: codeHref(member) });
    name.append(codeLabel(member));
    name.style.marginLeft = `${14 * ancestors(member).length}px`;
    const wall = run.value(member, "wall_s");
    return [el("div", "name-line", name), bar(share(wall, whole), wall, whole), seconds(wall)];
  });
  const unsampled = members.length - listed.length;
  return panel(
    { title: "Loop nest", kind: "nest", aside: unsampled > 0 && `and ${counted(unsampled, "loop")} never sampled` },
    plainTable([["Function or loop", "wide"], ["Of the function", "number share"], ["Wall time", "number"]], rows),
  );
}

/**
 * @param {Run} run
 * @param {Code} code
 * @returns {Fact[]}
 */
function details(run, code) {
  const { func, loop } = code;
  /** @type {[string, string | null | undefined][]} */
  const facts = [
    ["Machine function", func.name],
    ["Source function", loop?.owner],
    ["File", run.page.files[(loop ?? func).file ?? -1]?.path],
    ["Header address", loop?.header],
    ["Module", run.page.modules[func.module]?.path],
    ["Category", func.category],
    ["Counts", func.caveat],
    ["Compilation options", run.compilerOptions(code)],
  ];
  return facts.flatMap(([label, value]) => (value ? [/** @type {Fact} */ ([label, value])] : []));
}
