// What a search in the tree matches: any part of a name or a place, or a line that the code holds.

import { stepsOf } from "#listing/lines";

/** @import { Code, Run } from "#run/model" */

/**
 * @param {Run} run
 * @param {string} text
 * @param {boolean} flat Whether loops stand without their function above them, and so answer to its name.
 * @returns {(code: Code) => boolean}
 */
export function matcher(run, text, flat) {
  const query = text.trim().toLowerCase();
  const [, file, line] = /^(.*):(\d+)$/.exec(query) ?? [];
  const holders = file === undefined ? new Set() : holdersOf(run, file, Number(line));
  return (code) => {
    const { func, loop } = code;
    const place = loop ? `loop ${loop.id} - ${loop.place}\n${loop.owner ?? ""}` : run.declaration(func);
    const names = loop && !flat ? "" : `${func.short_name}\n${func.name}`;
    return holders.has(code) || `${place ?? ""}\n${names}`.toLowerCase().includes(query);
  };
}

/**
 * The loops whose lines span the line, and the code with an instruction of it.
 * @param {Run} run
 * @param {string} name The end of the file's path, in lower case.
 * @param {number} line
 */
function holdersOf(run, name, line) {
  const isNamed = run.page.files.map(({ path }) => path.toLowerCase().endsWith(name));
  const spanning = [...run.loops.values()].filter(
    ({ loop }) => isNamed[loop?.file ?? -1] && Number(loop?.first_line) <= line && line <= Number(loop?.last_line),
  );
  const compiled = run.functions.flatMap((code) =>
    (code.func.listing ? stepsOf(code.func.listing) : [])
      .filter((step) => step.line === line && isNamed[step.file ?? -1])
      .map((step) => run.loops.get(step.loop ?? -1) ?? code),
  );
  return new Set([...spanning, ...compiled]);
}
