// A listing's instructions, and their time gathered by source line.

import { groupBy, sum } from "#lists";

/** @import { Listing, SourceFile } from "../../data.js" */

/**
 * @typedef {object} Step One instruction.
 * @property {string} address
 * @property {string} text
 * @property {number} time
 * @property {number | null} loop
 * @property {number | null} file
 * @property {number | null} line
 * @property {string | null} key Shared with its source line.
 * @property {string[]} inlined
 * @property {boolean} leader
 * @property {number[]} misses Of L1, of L2 and of the branch predictor. Empty without any.
 */

/** @typedef {{key: string, file: number, line: number, time: number}} Line */

/**
 * @param {number} file
 * @param {number} line
 */
export function lineKey(file, line) {
  return `${file}:${line}`;
}

/**
 * @param {Listing} listing
 * @returns {Step[]}
 */
export function stepsOf(listing) {
  const misses = new Map(listing.misses);
  return listing.instructions.map(([address, text, time, loop, file, line, inlined, leader], at) => ({
    address,
    text,
    time,
    loop,
    file,
    line,
    key: file !== null && line ? lineKey(file, line) : null,
    inlined: listing.inlined[inlined ?? -1] ?? [],
    leader: leader === 1,
    misses: misses.get(at) ?? [],
  }));
}

/**
 * The lines that `steps` come from.
 * @param {Step[]} steps
 * @returns {Line[]}
 */
export function linesOf(steps) {
  return [...groupBy(steps, (step) => step.key)].flatMap(([key, group]) => {
    const { file = null, line = null } = group[0] ?? {};
    if (key === null || file === null || line === null) return [];
    return [{ key, file, line, time: sum(group, (step) => step.time) }];
  });
}

/**
 * @param {SourceFile | undefined} file
 * @param {number} line
 */
export function excerptWith(file, line) {
  return file?.excerpts.find(({ first_line, lines }) => first_line <= line && line < first_line + lines.length);
}

/**
 * @param {SourceFile | undefined} file
 * @param {number} line
 */
export function lineText(file, line) {
  const excerpt = excerptWith(file, line);
  return excerpt?.lines[line - excerpt.first_line];
}
