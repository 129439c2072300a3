// The rows of the source pane.

import { el } from "#dom";
import { baseName, counted } from "#format";
import { excerptWith, lineKey, linesOf, lineText } from "#listing/lines";
import { missText } from "#listing/misses";
import { heat, paneRow, timeText } from "#listing/pane";
import { groupBy, peak, sum } from "#lists";

/** @import { SourceFile } from "../../data.js" */
/** @import { Line, Step } from "#listing/lines" */
/** @import { MissColumns } from "#listing/misses" */
/** @import { Entry } from "#listing/pane" */

/**
 * The excerpts that hold the lines of `steps`. A line that the run does not hold still gets its number and time.
 * @param {Step[]} steps
 * @param {SourceFile[]} files
 * @param {MissColumns} [misses]
 */
export function sourceRows(steps, files, misses) {
  const lines = linesOf(steps);
  const scale = { total: sum(steps, (step) => step.time), hottest: peak(lines, (line) => line.time) };
  const stepsByKey = groupBy(steps, (step) => step.key);
  const byFile = [...groupBy(lines, (line) => line.file)];
  byFile.sort(([, a], [, b]) => sum(b, (line) => line.time) - sum(a, (line) => line.time));

  return byFile.flatMap(([index, used]) => {
    const file = files[index];
    const name = baseName(file?.path ?? "");
    const [first, last] = [used.reduce((low, { line }) => Math.min(low, line), Infinity), peak(used, (u) => u.line)];
    /** @type {(Entry | HTMLElement)[]} */
    const rows = byFile.length > 1 ? [paneRow({ caption: true }, file?.path)] : [];
    lineNumbers(file, used).forEach((line, at, numbers) => {
      if (at > 0 && numbers[at - 1] !== line - 1) rows.push(paneRow({ gap: true }, "⋯"));
      const key = lineKey(index, line);
      const here = stepsByKey.get(key) ?? [];
      const time = sum(here, (step) => step.time);
      const element = paneRow(
        { outside: line < first || line > last, compiled: here.length > 0 },
        heat(time, scale),
        misses?.cells(here),
        el("span", "line-number", String(line)),
        code(lineText(file, line) ?? ""),
      );
      const figures = `${counted(here.length, "instruction")}, ${timeText(time, scale)}${missText(here)}`;
      const describe = () => [el("strong", {}, `${name}:${line}`), here.length > 0 ? figures : "no instructions here"];
      rows.push({ element, key, time, describe });
    });
    return rows;
  });
}

/**
 * A long line wraps, under its own indentation.
 * @param {string} text
 */
function code(text) {
  const indent = text.replaceAll("\t", "    ").search(/\S|$/);
  const start = text.search(/\S|$/);
  return el("code", { style: `--indent: ${indent}ch` }, el("span", "indent", text.slice(0, start)), text.slice(start));
}

/**
 * @param {SourceFile | undefined} file
 * @param {Line[]} used
 */
function lineNumbers(file, used) {
  const excerpts = new Set(used.flatMap(({ line }) => excerptWith(file, line) ?? []));
  const held = [...excerpts].flatMap(({ first_line, lines }) => lines.map((_, at) => first_line + at));
  return [...new Set([...held, ...used.map(({ line }) => line)])].sort((a, b) => a - b);
}
