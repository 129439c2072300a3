// Two builds' assembly of one row side by side, under its source. A line that is chosen in one is marked in all.

import { letterBadge } from "#comparison/cells";
import { letter } from "#comparison/model";
import { sourcesOf } from "#comparison/sources";
import { el, fill } from "#dom";
import { counted } from "#format";
import { assemblyRows } from "#listing/assembly";
import { stepsOf } from "#listing/lines";
import { Pane } from "#listing/pane";
import { groupBy, largest } from "#lists";
import { brief } from "#names";
import { bound, recall, remember } from "#state";

/** @import { MachineFunction, PageRow } from "../../comparison.js" */
/** @import { SourceFile } from "../../data.js" */
/** @import { Comparison } from "#comparison/model" */
/** @import { LoopMarks } from "#listing/assembly" */
/** @import { Step } from "#listing/lines" */
/** @import { Entry } from "#listing/pane" */

/**
 * What one machine function of one run holds of a row.
 * @typedef {{side: number, label: string, func: MachineFunction, tops: (number | null)[], files: SourceFile[]}} Copy
 */

/**
 * @param {Comparison} comparison
 * @param {PageRow} row
 * @returns {{element: HTMLElement, shown: () => void} | null} Null if the page holds none of its code.
 */
export function assemblies({ page, labels }, row) {
  /** @type {Copy[]} */
  const copies = row.cells.flatMap((cell, side) =>
    [...groupBy(cell?.parts ?? [], ([index]) => index)].flatMap(([index, parts]) => {
      const { functions = {}, files = [] } = page.code[side] ?? {};
      const func = /** @type {Record<number, MachineFunction>} */ (functions)[index];
      const label = `${letter(side)} ${labels[side]}: ${brief(func?.name ?? "")}`;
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
  selects.forEach((select, at) => {
    bound(at === 0 ? "left" : "right", select, () => {
      remember("cursor", null);
      draw();
      shown();
      select.focus();
    });
  });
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
 * Returns what to call once the panes are laid out.
 * @param {HTMLElement} element
 * @param {Copy[]} copies
 * @param {HTMLElement[]} selects
 */
function drawPanes(element, copies, selects) {
  const builds = copies.map((copy) => ({ ...extract(copy), files: copy.files }));
  const texts = sourcesOf(builds.map(({ steps, inside, files }) => ({ steps, own: steps.filter(inside), files })));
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
  /** @param {Entry} entry */
  function pick(entry) {
    const at = panes.findIndex(({ entries }) => entries.includes(entry));
    remember("cursor", `${at}-${panes[at]?.entries.indexOf(entry)}`);
    choose(entry);
  }
  const sources = texts.map((rows) => new Pane("Source", rows, { hover, choose: pick }));
  const sides = builds.map(
    ({ steps, inside, loops, files }) =>
      new Pane("Assembly", assemblyRows(steps, inside, loops, files), { hover, choose: pick }),
  );
  const panes = [...sources, ...sides];
  const section = (/** @type {Pane} */ pane, /** @type {number} */ at) =>
    el(
      "section",
      { "aria-label": at === 0 ? "Left assembly" : "Right assembly" },
      el("header", {}, selects[at], el("span", "muted", counted(pane.entries.length, "instruction"))),
      pane.element,
    );
  /** @type {(pane: Pane, at: number) => HTMLElement} */
  const source = (pane, at) => {
    const side = copies[at]?.side ?? 0;
    const heading = sources.length > 1 && el("header", {}, letterBadge(side), "The sources differ");
    return el("section", { "aria-label": heading ? `Source of ${letter(side)}` : "Source" }, heading, pane.element);
  };
  fill(
    element,
    sources.some(({ entries }) => entries.length > 0) && el("div", "sides sources", sources.map(source)),
    el("div", "sides", sides.map(section)),
    detail,
  );

  return () => {
    const hottest = sides.map((pane) => largest(pane.entries, ({ time }) => time));
    if (hottest[0]) choose(hottest[0]);
    // The same line may be in a cold copy of the loop too, so each side opens where its time is.
    sides.forEach((pane, at) => pane.setCursor(hottest[at]));
    sources[1]?.setCursor(largest(sources[1].entries, ({ time }) => time));
    const [at = -1, index = -1] = recall("cursor")?.split("-").map(Number) ?? [];
    const picked = panes[at]?.entries[index];
    if (picked) choose(picked);
    for (const pane of panes) pane.revealCursor();
  };
}
