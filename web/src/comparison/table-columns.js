// The rows and columns of the comparison's table. It shows one figure at a time, so that nine runs fit side by side.

import { changeCell, itemName, letterBadge, signed, timeCell } from "#comparison/cells";
import { changeOf, letter, title } from "#comparison/model";
import { el } from "#dom";
import { counted, DASH, format } from "#format";
import { peak } from "#lists";

/** @import { Metric, PageRow } from "../../comparison.js" */
/** @import { Comparison, Item } from "#comparison/model" */
/** @import { Child } from "#dom" */
/** @import { TableColumn } from "#table/columns" */

/**
 * An item, or under it one run's machine function or machine loop.
 * @typedef {Item | {item: Item, id: string, side: number, label: string, time: number | null}} Line
 */

/** Up to this many runs show both a figure and its change. */
export const FEW_SIDES = 3;

/** In pixels. Nine of the narrow ones and the names fit a window of 1024. */
const [WIDE, NARROW, DIGIT] = [96, 79, 8];

/** @param {Line} line */
export function lineId({ id }) {
  return id;
}

/**
 * @param {Item} item
 * @returns {Line[]}
 */
export function machineLines(item) {
  return item.row.cells.flatMap((cell, side) => {
    /** @type {{label: string, time: number | null}[]} */
    const lines = (cell?.parts ?? []).map(([, , label, time]) => ({ label, time }));
    if (cell?.omitted_parts) lines.push({ label: counted(cell.omitted_parts, "colder one"), time: null });
    return lines.map((line, at) => ({ ...line, item, side, id: `${item.id}${letter(side)}${at}` }));
  });
}

/**
 * @param {boolean} flat
 * @returns {TableColumn<Line>}
 */
export function nameColumn(flat) {
  /** @param {Line} line */
  function cell(line) {
    if ("row" in line) return itemName(line, { alone: flat, tabindex: -1 });
    const link = el("a", { class: "muted", href: line.item.href, tabindex: -1, title: line.label }, line.label);
    return [letterBadge(line.side), link];
  }
  const definition = "A function or loop of the source. It opens to the machine code that each build made of it.";
  const value = (/** @type {Line} */ line) => ("row" in line ? title(line.row) : null);
  return { key: "name", label: "Name", definition, width: 380, numeric: false, value, cell };
}

/**
 * @param {Comparison} comparison
 * @param {Metric | "change" | "loss"} figure
 * @param {boolean} exclusive Whether times leave out the loops inside.
 * @returns {TableColumn<Line>[]}
 */
export function figureColumns(comparison, figure, exclusive) {
  const { sides } = comparison.page;
  const [few, longest] = [sides.length <= FEW_SIDES, peak(sides, (side) => side.wall_s)];
  const width = (few ? WIDE : NARROW) + DIGIT * (Math.min(3, String(Math.round(longest)).length) - 1);
  /**
   * @param {{key: string, label: string, definition: string, machineSide?: number, keep?: boolean}} term
   * @param {(row: PageRow) => number | null} value
   * @param {(row: PageRow) => Child} cell
   * @returns {TableColumn<Line>}
   */
  const column = ({ machineSide, ...term }, value, cell) => ({
    ...term,
    width,
    numeric: true,
    value: (line) => ("row" in line ? value(line.row) : null),
    cell(line) {
      if ("row" in line) return cell(line.row);
      return line.side === machineSide && el("span", "bare muted", format(line.time, "seconds"));
    },
  });

  return sides.flatMap(({ name }, side) => {
    const [key, label] = [letter(side), `${letter(side)}${few ? " " : "\n"}${comparison.labels[side]}`];
    const pctTerm = { key: `${key}-pct`, label: `${letter(side)} in %`, definition: `${name} against the reference.` };
    if (typeof figure === "object") {
      const value = (/** @type {PageRow} */ row) => comparison.value(row, side, figure.key);
      const change = (/** @type {PageRow} */ row) => relative(value(row), comparison.value(row, 0, figure.key));
      const text = (/** @type {PageRow} */ row) =>
        el("span", "bare", format(value(row), figure.unit, figure.of_work ? row.cells[side]?.mark : ""));
      const columns = [column({ key, label, definition: `${name}. ${figure.definition}`, keep: true }, value, text)];
      const changeText = (/** @type {PageRow} */ row) => el("span", "bare muted", relativeText(change(row)));
      if (few && side > 0) columns.push(column(pctTerm, change, changeText));
      return columns;
    }
    const [loss, what] = [figure === "loss", exclusive ? "Wall time without the loops inside it" : "Wall time"];
    const time = (/** @type {PageRow} */ row) => comparison.time(row, side, exclusive);
    const timeTerm = { key, label, definition: `${name}. ${what}.`, machineSide: side };
    const times = column(timeTerm, time, (row) => timeCell(time(row), longest));
    if (side === 0) return [times];

    const change = (/** @type {PageRow} */ row) => changeOf(row, side, { exclusive, loss });
    const whole = peak(comparison.functions, ({ row }) =>
      peak(comparison.sides, (other) => Math.abs(changeOf(row, other, { exclusive: false, loss })?.[0] ?? 0)),
    );
    const term = {
      key: `${key}-change`,
      keep: true,
      label: few ? `${letter(side)} ${figure === "loss" ? "lost" : figure}` : label,
      definition: `${name}. ${what}, less ${loss ? "what it would be with ideal scaling" : "the reference's"}.`,
      machineSide: few ? undefined : side,
    };
    const changes = column(term, (row) => change(row)?.[0] ?? null, (row) => changeCell(change(row), { whole, loss }));
    if (!few) return [changes];
    const pct = column(pctTerm, (row) => change(row)?.[1] ?? null, (row) => changeCell(change(row), { pct: true }));
    return loss ? [times, changes] : [times, changes, pct];
  });
}

/**
 * In per cent.
 * @param {number | null} value
 * @param {number | null} reference
 */
export function relative(value, reference) {
  return value !== null && reference ? 100 * (value / reference - 1) : null;
}

/** @param {number | null} pct */
export function relativeText(pct) {
  return pct === null ? DASH : signed(pct, "percent");
}
