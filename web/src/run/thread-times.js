// How the time of one function or loop is spread over the threads and ranks.

import { clamp, el } from "#dom";
import { counted, seconds } from "#format";
import { onKeys } from "#keys";
import { groupBy, largest, peak, sum } from "#lists";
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
  const chains = groupBy([...run.page.threads.entries()], ([, thread]) => thread.chain);
  const shares = [...chains.values()].flatMap((members) => {
    const time = sum(members, ([index]) => times.get(index) ?? 0);
    const thread = largest(members, ([index]) => times.get(index) ?? 0)?.[1];
    const more = members.length > 1 ? ` +${members.length - 1}` : "";
    return thread && (thread.worker || time > 0) ? [{ label: run.threadLabel(thread) + more, time }] : [];
  });
  return sharesPanel(heading.title, "Thread", shares);
}

/**
 * Nothing where a rank is one thread, or where the page lacks some of the threads.
 * @param {Run} run
 * @param {Code} code
 */
export function rankTimes({ page }, { func, loop }) {
  const [pairs, ranks] = [(loop ?? func).thread_times, page.job?.ranks ?? []];
  const isHybrid = ranks.length > 1 && ranks.some((rank) => rank.workers > 1);
  if (!pairs || !isHybrid || page.omitted_threads.count > 0) return false;
  const byRank = groupBy(pairs, ([index]) => page.threads[index]?.rank);
  const shares = ranks.map(({ rank }) => ({ label: `rank ${rank}`, time: sum(byRank.get(rank) ?? [], ([, t]) => t) }));
  return sharesPanel("CPU time per rank", "Rank", shares);
}

/**
 * Nothing without two ranks.
 * @param {Run} run
 */
export function rankBalance({ page: { job } }) {
  if (!job || job.rank_imbalance === null) return false;
  const shares = job.ranks.map(({ rank, host, working_s }) => ({ label: `rank ${rank} on ${host}`, time: working_s }));
  const title = "Working time per rank";
  const imbalance = `imbalance ${job.rank_imbalance.toFixed(2)}×`;
  const aside = `CPU time less waiting · ${counted(shares.length, "rank")} · ${imbalance}`;
  return panel({ title, kind: "thread-times", aside }, sharesChart(title, ["Rank", "Working time"], shares));
}

/**
 * @param {string} title
 * @param {string} noun
 * @param {Share[]} shares
 */
function sharesPanel(title, noun, shares) {
  const idle = shares.filter((share) => share.time === 0).length;
  const aside = counted(shares.length, noun.toLowerCase()) + (idle > 0 ? `, ${idle} with none` : "");
  return panel({ title, kind: "thread-times", aside }, sharesChart(title, [noun, "CPU time"], shares));
}

/**
 * A labelled row for each of a few, and a column for each of many.
 * @param {string} title
 * @param {[string, string]} headings
 * @param {Share[]} shares
 */
function sharesChart(title, [noun, figure], shares) {
  if (shares.length > MOST_ROWS) return columnChart(title, shares);
  const most = peak(shares, (share) => share.time);
  const rows = shares.map(({ label, time }) => [label, bar(seconds(time), time, most)]);
  return plainTable([[noun, "wraps who"], [figure, "number"]], rows);
}

/**
 * @param {string} title
 * @param {Share[]} shares
 */
function columnChart(title, shares) {
  const most = peak(shares, (share) => share.time);
  const height = (/** @type {number} */ time) => `${most > 0 ? (100 * time) / most : 0}%`;
  const mean = sum(shares, (share) => share.time) / shares.length;
  const least = largest(shares, (share) => -share.time)?.time ?? null;
  const columns = shares.map(({ time }) => {
    const column = el("span", "column");
    column.style.setProperty("--fill", height(time));
    return column;
  });
  const label = `${title}. The left and right arrow keys move through them.`;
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
  const ends = [shares[0], shares.at(-1)].map((share) => el("span", "muted", share?.label));
  return [el("p", "muted", spread), chart, el("p", "column-labels", ends[0], reading, ends[1])];
}
