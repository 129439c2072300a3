// What the call stacks say of the whole run.

import { el, fill } from "#dom";
import { mpiCalls } from "#run/callers";
import { flame } from "#run/flame";
import { codeHref } from "#run/model";
import { remember } from "#state";
import { symbol } from "#symbol";
import { note, panel, segments } from "#widgets";

/** @import { Calls } from "../../data.js" */
/** @import { Run } from "#run/model" */
/** @import { View } from "#shell" */

const READING =
  "Width is CPU time, and callees hang below their callers. Choose a box to widen it and to see its narrowest " +
  "callees. The arrow keys move, Enter chooses and Escape goes back.";
const KINDS = { user: "Your code", loop: "Its loops", runtime: "Runtimes", system: "System", unknown: "Not known" };

/**
 * @param {Run} run
 * @param {Calls} calls
 * @returns {View}
 */
export function callsView(run, calls) {
  const chart = el("div");

  /** @param {string} choice */
  function show(choice) {
    const graph = flame(calls, choice === "Functions" ? calls.functions : calls.with_loops, ({ label }) => {
      const code = run.loops.get(label.loop ?? -1) ?? run.functions[label.func ?? -1];
      return el(code ? "a" : "strong", { href: code && codeHref(code) }, symbol(label.name));
    });
    fill(chart, graph);
  }

  const { element: aside, chosen } = segments("Boxes", ["With loops", "Functions"], (choice) => {
    remember("box", null);
    show(choice);
  });
  show(chosen());
  const key = Object.entries(KINDS).map(([kind, words]) => el("span", kind, words));
  const graph = panel(
    { title: "Flame graph", kind: "flame-panel", aside },
    chart,
    el("div", "flame-key", key),
    note(`${READING} ${calls.note}`),
  );
  const element = el("div", "view", el("h1", "unseen", "Calls"), mpiCalls(calls), graph);
  return { title: "Calls", tab: "calls", element };
}
