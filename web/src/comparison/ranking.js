// The overview's loops or functions with most seconds at stake, and the sum of the others.

import { changeCell, codeChanges, itemName, MARKS, signed, timeCell } from "#comparison/cells";
import { changeOf, letter } from "#comparison/model";
import { sideColumn, sideTable } from "#comparison/side-table";
import { FEW_SIDES } from "#comparison/table-columns";
import { el } from "#dom";
import { peak, sum } from "#lists";
import { href } from "#shell";
import { choosing } from "#state";
import { note, panel } from "#widgets";

/** @import { Comparison, Item } from "#comparison/model" */
/** @import { SideColumn } from "#comparison/side-table" */

const MOST_ROWS = 10;

/**
 * @param {Comparison} comparison
 * @param {"loop" | "function"} noun
 * @param {Item[]} all
 */
export function ranking(comparison, noun, all) {
  const { page, sides } = comparison;
  const kind = { exclusive: noun === "loop", loss: page.by_loss };
  const clear = all.filter(({ row }) => !row.faint);
  const items = [...clear, ...all.filter(({ row }) => row.faint)];
  const most = Math.min(clear.length || MOST_ROWS, MOST_ROWS) + 1;

  const time = (/** @type {Item} */ { row }, /** @type {number} */ side) => comparison.time(row, side, kind.exclusive);
  const change = (/** @type {Item} */ { row }, /** @type {number} */ side) => changeOf(row, side, kind)?.[0] ?? null;
  const largest = (/** @type {typeof time} */ figure) =>
    peak(items, (item) => peak(sides, (side) => Math.abs(figure(item, side) ?? 0)));
  const [longest, whole] = [largest(time), largest(change)];

  /** @type {(side: number) => SideColumn<Item>[]} */
  const columnsOf = (side) => {
    /** @type {SideColumn<Item>} */
    const times = sideColumn(comparison, side, {
      cell: (item) => timeCell(time(item, side), longest),
      sum: (rest) => timeCell(sum(rest, (item) => time(item, side)), longest),
    });
    if (side === 0) return [times];
    /** @type {SideColumn<Item>} */
    const changes = sideColumn(comparison, side, {
      cell: ({ row }) => changeCell(changeOf(row, side, kind), { whole, loss: kind.loss }),
      sum: (rest) => el("span", "bare muted", signed(sum(rest, (item) => change(item, side)), "seconds")),
    });
    if (sides.length > FEW_SIDES) return [changes];
    const heading = `${kind.loss ? "Lost" : "Change"} in ${letter(side)}`;
    const inPercent = (/** @type {Item} */ { row }) => changeCell(changeOf(row, side, kind), { pct: true });
    const pct = kind.loss ? [] : [{ heading: "In %", label: "", cell: inPercent }];
    return [times, { ...changes, heading, label: "" }, ...pct];
  };

  const link = choosing(href("table"), { rows: `${noun}s` });
  const names = {
    heading: kind.exclusive ? "Loop, without the loops inside it" : "Function",
    cell: (/** @type {Item} */ item) => el("div", "name-line", itemName(item, { alone: true })),
    under: codeChanges,
  };
  const title = `${kind.exclusive ? "Loops" : "Functions"} by time ${kind.loss ? "lost to scaling" : "gained or lost"}`;
  const columns = sides.length > FEW_SIDES && `A has its time, and the others their ${kind.loss ? "loss" : "change"}. `;
  return panel(
    { title, aside: el("a", { href: link }, `All ${noun}s`) },
    items.length > 0
      ? [sideTable(names, sides.flatMap(columnsOf), items, { most, noun, href: link }), note(columns, MARKS)]
      : note(`No ${noun}s were sampled.`),
  );
}
