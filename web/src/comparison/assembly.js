// Two builds' assembly of one row side by side, under its source. A line that is chosen in one is marked in all.

import { letter } from "#comparison/model";
import { el, fill } from "#dom";
import { counted } from "#format";
import { assemblyRows } from "#listing/assembly";
import { lineText, stepsOf } from "#listing/lines";
import { Pane } from "#listing/pane";
import { sourceRows } from "#listing/source";
import { groupBy, largest } from "#lists";

/** @import { ComparisonPage, MachineFunction, PageRow } from "../../comparison.js" */
/** @import { SourceFile } from "../../data.js" */
/** @import { LoopMarks } from "#listing/assembly" */
/** @import { Step } from "#listing/lines" */
/** @import { Entry } from "#listing/pane" */

/**
 * What one machine function of one run holds of a row.
 * @typedef {{side: number, label: string, func: MachineFunction, tops: (number | null)[], files: SourceFile[]}} Copy
 */

/**
 * @param {ComparisonPage} page
 * @param {PageRow} row
 * @returns {{element: HTMLElement, shown: () => void} | null} Null if the page holds none of its code.
 */
export function assemblies(page, row) {
  /** @type {Copy[]} */
  const copies = row.cells.flatMap((cell, side) =>
    [...groupBy(cell?.parts ?? [], ([index]) => index)].flatMap(([index, parts]) => {
      const { functions = {}, files = [] } = page.code[side] ?? {};
      const func = /** @type {Record<number, MachineFunction>} */ (functions)[index];
      const label = `${letter(side)} ${page.sides[side]?.name}: ${func?.name}`;
      return func ? [{ side, label, func, tops: parts.map(([, loop]) => loop), files }] : [];
    }),
  );
  if (copies.length === 0) return null;
  // The run that changed most is the one to hold against the first.
  /** @param {number} index */
  function stake(index) {
    const side = copies[index]?.side ?? 0;
    return side === copies[0]?.side ? -1 : Math.abs(row.changes[side]?.[0][0] ?? 0);
  }
  const other = largest([...copies.keys()].slice(1), stake);
  const selects = (other === undefined ? [0] : [0, other]).map((chosen, at) => {
    const options = copies.map(({ label }, value) => el("option", { value }, label));
    const select = el("select", { "aria-label": at === 0 ? "Left build" : "Right build" }, options);
    select.selectedIndex = chosen;
    return select;
  });
  const element = el("div", "listing panel builds");
  let shown = () => {};

  function draw() {
    const chosen = selects.flatMap((select) => copies[Number(select.value)] ?? []);
    shown = drawPanes(element, chosen, selects);
  }
  for (const select of selects) {
    select.addEventListener("input", () => {
      draw();
      shown();
      select.focus();
    });
  }
  draw();
  return { element, shown: () => shown() };
}

/** @param {Copy} copy */
function extract({ func, tops }) {
  /** @type {LoopMarks} */
  const loops = new Map();
  for (const [id, parent, label] of func.loops) {
    const outer = loops.get(parent ?? -1);
    const mark = { depth: (outer?.depth ?? 0) + 1, label, href: null };
    if (outer || tops.includes(id) || tops.includes(null)) loops.set(id, mark);
  }
  const inside = (/** @type {Step} */ step) => tops.includes(null) || loops.has(step.loop ?? -1);
  return { steps: stepsOf(func.listing), loops, inside };
}

/**
 * Gives `steps` the keys that the same lines have in `model`. The text decides, since lines move between builds.
 * @param {{steps: Step[], files: SourceFile[]}} build
 * @param {{steps: Step[], files: SourceFile[]}} model
 */
function adoptKeys({ steps, files }, model) {
  const text = (/** @type {Step} */ { file, line }, /** @type {SourceFile[]} */ among) =>
    lineText(among[file ?? -1], line ?? 0)?.trim() ?? line;
  const byText = groupBy(model.steps, (step) => text(step, model.files));
  for (const step of steps.filter(({ key }) => key)) {
    const alike = byText.get(text(step, files)) ?? [];
    const nearest = largest(alike, ({ line }) => -Math.abs((line ?? 0) - (step.line ?? 0)));
    step.key = nearest?.key ?? `other ${step.key}`;
  }
}

/**
 * Returns what to call once the panes are laid out.
 * @param {HTMLElement} element
 * @param {Copy[]} copies
 * @param {HTMLElement[]} selects
 */
function drawPanes(element, copies, selects) {
  const builds = copies.map((copy) => ({ ...extract(copy), files: copy.files }));
  const model = { steps: builds[0]?.steps.filter(builds[0].inside) ?? [], files: builds[0]?.files ?? [] };
  for (const build of builds.slice(1)) adoptKeys(build, model);
  const detail = el("div", "listing-detail");
  /** @type {Entry | undefined} */
  let chosen;

  /** @param {Entry | undefined} entry */
  function hover(entry) {
    for (const pane of panes) pane.mark("pointed", entry?.key);
    fill(detail, (entry ?? chosen)?.describe());
  }
  /** @param {Entry} entry */
  function choose(entry) {
    chosen = entry;
    for (const pane of panes) {
      const isHere = pane.entries.includes(entry);
      pane.setCursor(isHere ? entry : largest(pane.withKey(entry.key), ({ time }) => time));
      if (!isHere) pane.revealCursor();
      pane.mark("linked", entry.key);
    }
    hover(undefined);
  }
  const source = new Pane("Source", sourceRows(model.steps, model.files), { hover, choose });
  const sides = builds.map(
    ({ steps, inside, loops, files }) =>
      new Pane("Assembly", assemblyRows(steps, inside, loops, files), { hover, choose }),
  );
  const panes = [source, ...sides];
  const section = (/** @type {Pane} */ pane, /** @type {number} */ at) =>
    el(
      "section",
      { "aria-label": at === 0 ? "Left assembly" : "Right assembly" },
      el("header", {}, selects[at], el("span", "muted", counted(pane.entries.length, "instruction"))),
      pane.element,
    );
  fill(
    element,
    source.entries.length > 0 && el("section", { class: "shared-source", "aria-label": "Source" }, source.element),
    el("div", "sides", sides.map(section)),
    detail,
  );

  return () => {
    const hottest = sides.map((pane) => largest(pane.entries, ({ time }) => time));
    if (hottest[0]) choose(hottest[0]);
    // The same line may be in a cold copy of the loop too, so each side opens where its time is.
    sides.forEach((pane, at) => pane.setCursor(hottest[at]));
    for (const pane of panes) pane.revealCursor();
  };
}
