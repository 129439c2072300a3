// What the call stacks say of the whole run.

import { el, fill } from "#dom";
import { mpiCalls } from "#run/callers";
import { describe, flame } from "#run/flame";
import { codeHref } from "#run/model";
import { note, panel, segments } from "#widgets";

/** @import { Calls } from "../../data.js" */
/** @import { Run } from "#run/model" */
/** @import { View } from "#shell" */

const READING = "Width is CPU time, and callees hang below their callers. Choose a box to widen it; Escape goes back.";
const KINDS = { user: "Your code", loop: "Its loops", runtime: "Runtimes", system: "System", unknown: "Not known" };

/**
 * @param {Run} run
 * @param {Calls} calls
 * @returns {View}
 */
export function callsView(run, calls) {
  const [chosen, chart] = [el("p", "flame-chosen"), el("div")];

  /** @param {string} choice */
  function show(choice) {
    const graph = flame(calls, choice === "Functions" ? calls.functions : calls.with_loops, (box) => {
      const code = run.loops.get(box.label.loop ?? -1) ?? run.functions[box.label.func ?? -1];
      const name = el(code ? "a" : "strong", { href: code && codeHref(code) }, box.label.name);
      fill(chosen, name, el("span", "muted detail", describe(box, calls)));
    });
    fill(chart, graph);
  }

  const { element: aside, chosen: boxes } = segments("Boxes", ["With loops", "Functions"], show);
  show(boxes());
  const key = Object.entries(KINDS).map(([kind, words]) => el("span", kind, words));
  const graph = panel(
    { title: "Flame graph", aside },
    chosen,
    chart,
    el("div", "flame-key", key),
    note(`${READING} ${calls.note}`),
  );
  return { title: "Calls", tab: "calls", element: el("div", "view", graph, mpiCalls(calls)) };
}
