// How the time of one function or loop is spread over the threads.

import { clamp, el } from "#dom";
import { counted, seconds } from "#format";
import { onKeys } from "#keys";
import { largest, peak, sum } from "#lists";
import { bar, note, panel, plainTable } from "#widgets";

/** @import { Code, Run } from "#run/model" */
/** @typedef {{label: string, time: number}} Share */

const MOST_ROWS = 8;

/**
 * @param {Run} run
 * @param {Code} code
 */
export function threadTimes(run, { func, loop }) {
  const heading = { title: "CPU time per thread", kind: "thread-times" };
  const pairs = (loop ?? func).thread_times;
  if (loop?.values === null) return panel(heading, note("No thread had a sample in this loop."));
  if (!pairs) return panel(heading, note("This code took too little time for the page to keep it by thread."));

  // A worker that never came here is the very imbalance to show; a helper thread that never came is not.
  const times = new Map(pairs);
  const shares = run.page.threads.flatMap((thread, index) =>
    thread.worker || times.has(index) ? [{ label: run.threadLabel(thread), time: times.get(index) ?? 0 }] : [],
  );
  const most = peak(shares, (share) => share.time);
  const idle = shares.filter((share) => share.time === 0).length;
  const aside = counted(shares.length, "thread") + (idle > 0 ? `, ${idle} with none` : "");
  if (shares.length > MOST_ROWS) return panel({ ...heading, aside }, columnChart(shares, most));

  const rows = shares.map(({ label, time }) => [label, bar(seconds(time), time, most)]);
  return panel({ ...heading, aside }, plainTable([["Thread", "label"], ["CPU time", "number wide"]], rows));
}

/**
 * @param {Share[]} shares
 * @param {number} most
 */
function columnChart(shares, most) {
  const height = (/** @type {number} */ time) => `${most > 0 ? (100 * time) / most : 0}%`;
  const mean = sum(shares, (share) => share.time) / shares.length;
  const least = largest(shares, (share) => -share.time)?.time ?? null;
  const columns = shares.map(({ time }) => {
    const column = el("span", "column");
    column.style.setProperty("--fill", height(time));
    return column;
  });
  const label = "CPU time per thread. The left and right arrow keys move through the threads.";
  const chart = el("div", { class: "columns", tabindex: 0, role: "application", "aria-label": label }, columns);
  chart.classList.toggle("spaced", shares.length <= 160);
  chart.style.setProperty("--mean", height(mean));
  const reading = el("span", { role: "status" });

  let at = 0;
  /** @param {number} index */
  function point(index) {
    columns[at]?.classList.remove("pointed");
    at = clamp(index, 0, shares.length - 1);
    columns[at]?.classList.add("pointed");
    reading.textContent = `${shares[at]?.label}: ${seconds(shares[at]?.time ?? null)}`;
  }
  chart.addEventListener("pointermove", ({ clientX }) => {
    const { left, width } = chart.getBoundingClientRect();
    point(Math.floor((shares.length * (clientX - left)) / width));
  });
  onKeys(chart, {
    ArrowLeft: () => point(at - 1),
    ArrowRight: () => point(at + 1),
    Home: () => point(0),
    End: () => point(Infinity),
  });
  point(shares.findIndex((share) => share.time === most));

  const spread = `Least ${seconds(least)} · mean (dashed) ${seconds(mean)} · most ${seconds(most)}`;
  return [el("p", "muted", spread), chart, reading];
}
