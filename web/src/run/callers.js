// Who calls a function, and the lines that call MPI.

import { el } from "#dom";
import { format, seconds, share } from "#format";
import { href } from "#shell";
import { symbol } from "#symbol";
import { bar, panel, plainTable } from "#widgets";

/** @import { Caller, Calls } from "../../data.js" */
/** @import { Code, Run } from "#run/model" */

/**
 * @param {Caller} caller
 * @param {number} whole
 */
function cells({ name, func, place, cpu_s, stacks }, whole) {
  const link = func === null ? symbol(name) : el("a", { href: href("function", func) }, symbol(name));
  return [
    el("div", "name-line", link, el("span", "muted detail", place)),
    seconds(cpu_s),
    bar(share(cpu_s, whole), cpu_s, whole),
    format(stacks, "count"),
  ];
}

/**
 * @param {string} whole
 * @returns {[string, string][]}
 */
function headings(whole) {
  return [["Called from", "wide"], ["CPU with callees", "number"], [whole, "number share"], ["Stacks", "number"]];
}

/**
 * For a loop, those of its function.
 * @param {Run} run
 * @param {Code} code
 */
export function callers(run, code) {
  const index = run.page.functions.indexOf(code.func);
  const [found, func] = [run.page.calls?.callers[index], run.functions[index]];
  if (!found?.length || !func) return null;
  const whole = run.value(func, "cpu_with_callees_s") ?? 0;
  const aside = el("a", { href: href("calls") }, "Flame graph");
  return panel(
    { title: code.loop ? "Callers of its function" : "Callers", kind: "calls", aside },
    plainTable(headings("Of the function"), found.map((caller) => cells(caller, whole))),
  );
}

/** @param {Calls} calls */
export function mpiCalls({ mpi, cpu_s }) {
  if (mpi.length === 0) return null;
  const rows = mpi.map(({ call, from }) => [el("strong", {}, call), ...cells(from, cpu_s)]);
  return panel({ title: "MPI calls", kind: "calls" }, plainTable([["Call", "label"], ...headings("Of all CPU")], rows));
}
