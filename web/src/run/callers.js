// Who calls a function, and the lines that call MPI.

import { cutTable } from "#cut";
import { el } from "#dom";
import { format, seconds, share } from "#format";
import { sum } from "#lists";
import { href } from "#shell";
import { symbol } from "#symbol";
import { bar, panel } from "#widgets";

/** @import { Caller, Calls } from "../../data.js" */
/** @import { Code, Run } from "#run/model" */

const MOST_CALLERS = 12;
const MOST_MPI_CALLS = 6;

/** @param {Caller} caller */
function origin({ name, func, place }) {
  const link = func === null ? symbol(name) : el("a", { href: href("function", func) }, symbol(name));
  return el("div", "code-line", el("span", "name-line", link), el("span", "muted detail", place));
}

/**
 * Those with too few stacks have no time, which makes a sum only a lower bound.
 * @param {Caller[]} all
 * @param {number} whole
 */
function figures(all, whole) {
  const time = all.some(({ cpu_s }) => cpu_s !== null) ? sum(all, ({ cpu_s }) => cpu_s) : null;
  const bound = time !== null && all.some(({ cpu_s }) => cpu_s === null) ? "≥\u202f" : "";
  const stacks = sum(all, (caller) => caller.stacks);
  return [bar(bound + share(time, whole), time, whole), bound + seconds(time), format(stacks, "count")];
}

/**
 * @param {string} whole
 * @returns {[string, string][]}
 */
function headings(whole) {
  return [[whole, "number share"], ["CPU with callees", "number"], ["Stacks", "number"]];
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
    cutTable([["Called from", "wide"], ...headings("Of the function")], found, {
      most: MOST_CALLERS,
      noun: "caller",
      row: (caller) => [origin(caller), ...figures([caller], whole)],
      sums: (rest) => figures(rest, whole),
    }),
  );
}

/** @param {Calls} calls */
export function mpiCalls({ mpi, cpu_s }) {
  if (mpi.length === 0) return null;
  const table = cutTable([["Call, and from where", "wide"], ...headings("Of all CPU")], mpi, {
    most: MOST_MPI_CALLS,
    noun: "call",
    row: ({ call, from }) => [el("div", "mpi-call", el("strong", {}, call), origin(from)), ...figures([from], cpu_s)],
    sums: (rest) => figures(rest.map(({ from }) => from), cpu_s),
  });
  return panel({ title: "MPI calls", kind: "calls" }, table);
}
