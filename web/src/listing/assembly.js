// The rows of the assembly pane.

import { el } from "#dom";
import { baseName } from "#format";
import { missText } from "#listing/misses";
import { heat, paneRow, timeText } from "#listing/pane";
import { peak, sum } from "#lists";

/** @import { SourceFile } from "../../data.js" */
/** @import { Step } from "#listing/lines" */
/** @import { MissColumns } from "#listing/misses" */
/** @import { Entry } from "#listing/pane" */

/**
 * What to mark for each loop in the code that is shown, by its `id`.
 * @typedef {Map<number, {depth: number, label: string, href: string | null}>} LoopMarks
 */

/**
 * The findings that point at an instruction, by its address.
 * @typedef {Map<string, {number: number, rule: string}[]>} Pins
 */

/** Instructions shown, dimmed, on each side of the code. */
const CONTEXT = 3;
/** No instruction is longer, so a larger step between addresses means that code was left out. */
const LONGEST_INSTRUCTION = 15;

/**
 * @param {Step[]} steps The whole function's.
 * @param {(step: Step) => boolean} inside
 * @param {LoopMarks} loops
 * @param {SourceFile[]} files
 * @param {Pins} [pins]
 * @param {MissColumns} [misses]
 */
export function assemblyRows(steps, inside, loops, files, pins = new Map(), misses) {
  const shown = steps.filter(inside);
  const scale = { total: sum(shown, (step) => step.time), hottest: peak(shown, (step) => step.time) };
  const deepest = peak([...loops.values()], (loop) => loop.depth);
  /** One line for each loop around a row, in the room that the deepest needs. @param {number} depth */
  const rails = (depth) => el("span", { class: "rails", style: `--depth: ${depth}; --deepest: ${deepest}` });
  const most = peak([...pins.values()], (all) => all.length);
  const pinsOf = (/** @type {Step} */ { address }) =>
    (pins.get(address) ?? []).map(({ number, rule }) => el("span", { class: "pin", title: rule }, String(number)));
  /** @type {(Entry | HTMLElement)[]} */
  const rows = [];
  /** @type {{step: Step, at: number} | undefined} */
  let before;

  steps.forEach((step, at) => {
    if (!steps.slice(Math.max(0, at - CONTEXT), at + CONTEXT + 1).some(inside)) return;
    const broken =
      before && (before.at !== at - 1 || Number(step.address) - Number(before.step.address) > LONGEST_INSTRUCTION);
    if (broken) rows.push(paneRow({ gap: true }, "⋯"));
    const loop = loops.get(step.loop ?? -1);
    if (loop && (broken || before?.step.loop !== step.loop)) {
      const label = loop.href ? el("a", { href: loop.href, tabindex: -1 }, loop.label) : loop.label;
      const blanks = [el("span", "heat"), misses?.cells([])];
      rows.push(paneRow({ "loop-mark": true }, ...blanks, rails(loop.depth), el("span", {}, label)));
    }
    before = { step, at };

    const time = inside(step) ? step.time : 0;
    const [, mnemonic, operands] = /^(\S*)\s*(.*)$/s.exec(step.text) ?? [];
    const element = paneRow(
      { outside: !inside(step), leader: step.leader },
      heat(time, scale),
      misses?.cells(inside(step) ? [step] : []),
      rails(loop?.depth ?? 0),
      most > 0 && el("span", { class: "pins", style: `--most: ${most}` }, pinsOf(step)),
      el("span", "address", step.address),
      el("code", {}, el("span", "mnemonic", `${mnemonic} `), operands),
      step.inlined.length > 0 && el("span", "inlined", step.inlined[0]),
      el("span", "line-number", step.line ? String(step.line) : ""),
    );
    rows.push(inside(step) ? { element, key: step.key, time, describe: () => describe(step, scale, files) } : element);
  });
  return rows;
}

/**
 * @param {Step} step
 * @param {{total: number}} scale
 * @param {SourceFile[]} files
 */
function describe(step, scale, files) {
  const { address, text, time, file, line, inlined } = step;
  const path = files[file ?? -1]?.path;
  return [
    el("strong", {}, path !== undefined && line ? `${baseName(path)}:${line}` : "No line"),
    el("code", {}, `${address} ${text}`),
    timeText(time, scale) + missText([step]),
    inlined.length > 0 && el("div", {}, el("span", "muted", "Inlined: "), inlined.join("  ←  ")),
  ];
}
