// The "Threads" view: nodes, processes and threads, with where each one's time went.

import { el } from "#dom";
import { counted, DASH, seconds, share } from "#format";
import { groupBy, largest, peak, sum } from "#lists";
import { learnNames } from "#names";
import { codeHref } from "#run/model";
import { rankBalance } from "#run/thread-times";
import { busyRows, timeline } from "#run/timeline";
import { recall } from "#state";
import { symbol } from "#symbol";
import { numberColumn, textColumn } from "#table/columns";
import { TreeTable } from "#table/tree-table";
import { swatch, tag } from "#widgets";

/** @import { Thread, Unit } from "../../data.js" */
/** @import { Code, Run } from "#run/model" */
/** @import { View } from "#shell" */
/** @import { TableColumn } from "#table/columns" */

/**
 * A node, a rank, a process or a thread.
 * @typedef {object} Group
 * @property {string} label
 * @property {string} detail
 * @property {Thread[]} threads
 * @property {Group[]} children
 */

/**
 * The kernel is no state of its own: a thread that waits by yielding is in both `kernel_s` and `waiting_s`.
 * @type {{label: string, colour: string, time: (thread: Thread) => number}[]}
 */
const STATES = [
  { label: "Working", colour: "working", time: (t) => t.time_s - t.waiting_s },
  { label: "Waiting", colour: "waiting", time: (t) => t.waiting_s },
  { label: "Preempted", colour: "preempted", time: (t) => t.preempted_s },
  { label: "Blocked", colour: "blocked", time: (t) => t.blocked_s },
];

const OF_WORKERS = "A process, rank or node has the sum of its workers, without its helpers.";

/** @type {[key: keyof Thread & (`${string}_s` | "switches"), unit: Unit, label: string, definition: string][]} */
const SUMS = [
  ["time_s", "seconds", "CPU time", "Time on a CPU. A process or node has the sum of its threads."],
  ["kernel_s", "seconds", "Kernel", "The part of the CPU time spent in the kernel, working or waiting."],
  ["waiting_s", "seconds", "Waiting", "The part of the CPU time spent waiting for other threads."],
  ["preempted_s", "seconds", "Preempted", `Ready to run, while something else had the CPU. ${OF_WORKERS}`],
  ["blocked_s", "seconds", "Blocked", `Asleep: in a lock, a barrier, a sleep or I/O. ${OF_WORKERS}`],
  ["switches", "count", "Switches", "How often the thread left a CPU."],
];

/**
 * @param {Run} run
 * @returns {View}
 */
export function threadsView(run) {
  const { threads, omitted_threads: omitted } = run.page;
  const nodes = groups(run);
  /** @type {TreeTable<Group>} */
  const table = new TreeTable("Threads", ({ label, threads: [first] }) => `${label[0]}${first?.host}-${first?.tid}`);
  learnNames(threads.map((thread) => thread.name));
  table.setColumns(columns(run));
  // A job opens to its ranks, and any other run to its threads.
  const open = run.page.job ? nodes : nodes.flatMap((node) => [node, ...node.children]);
  table.setTree(nodes, (group) => group.children, new Set(open));

  const chains = new Set(threads.filter((thread) => thread.worker).map((thread) => thread.chain));
  const workers = counted(chains.size, "worker");
  const rest = ` The page leaves out the ${omitted.count} least busy (${seconds(omitted.time_s)} of CPU time).`;
  const element = el(
    "div",
    "view fills threads",
    el("h1", "unseen", "Threads"),
    timeline(run, run.page.job && !recall("helpers") ? busyRows(run.page) : run.page.timeline.rows, 180),
    rankBalance(run),
    el("div", "table-frame", table.element),
    el(
      "div",
      "table-foot",
      el("span", {}, `${counted(run.threadCount, "thread")}, ${workers}.`, omitted.count > 0 && rest),
      table.controls,
      el("ul", "legend", STATES.map(({ label, colour }) => el("li", {}, swatch(colour), label))),
    ),
  );
  return { title: "Threads", tab: "threads", element, shown: () => recall("row") && table.element.focus() };
}

/**
 * @param {Run} run
 * @returns {Group[]}
 */
function groups({ page }) {
  /** @type {(thread: Thread) => Group} */
  const leaf = (thread) => ({ label: `Thread ${thread.tid}`, detail: thread.name, threads: [thread], children: [] });
  /** @type {(entry: [number, Thread[]]) => Group} */
  const process = ([pid, threads]) => {
    return { label: `Process ${pid}`, detail: threads[0]?.process ?? "", threads, children: threads.map(leaf) };
  };
  /** @type {(entry: [number | null, Thread[]]) => Group[]} */
  const rank = ([number, threads]) => {
    const processes = [...groupBy(threads, (thread) => thread.pid)].map(process);
    if (number === null) return processes;
    const [only] = processes.length === 1 ? processes : [];
    const detail = only ? `${only.detail}, ${only.label.toLowerCase()}` : `${processes.length} processes`;
    return [{ label: `Rank ${number}`, detail, threads, children: only?.children ?? processes }];
  };
  return [...groupBy(page.threads, (thread) => thread.host)].map(([host, threads]) => ({
    label: `Node ${page.hosts[host]?.name ?? host}`,
    detail: counted(threads.length, "thread"),
    threads,
    children: [...groupBy(threads, (thread) => thread.rank)].flatMap(rank),
  }));
}

/**
 * @param {Run} run
 * @returns {TableColumn<Group>[]}
 */
function columns(run) {
  const cpus = { key: "cpus", label: "CPUs", definition: "The CPUs that it ran on.", width: 80 };
  return [
    {
      key: "name",
      label: run.page.job ? "Node, rank, thread" : "Node, process, thread",
      definition: "A helper has under 5 % of the busiest thread's CPU time, and does not count towards imbalance.",
      width: 330,
      numeric: false,
      value: (group) => group.label,
      cell: ({ label, detail, threads, children }) => [
        el(children.length > 0 ? "strong" : "span", "label", label),
        children.length === 0 && !threads[0]?.worker && tag("helper"),
        el("span", "muted detail", symbol(detail)),
      ],
    },
    statesColumn(run),
    hottestColumn(run),
    ...SUMS.slice(0, 1).map(sumColumn),
    textColumn(cpus, (group) => cpuList(group.threads)),
    ...SUMS.slice(1).map(sumColumn),
  ];
}

/**
 * @param {(typeof SUMS)[number]} term
 * @returns {TableColumn<Group>}
 */
function sumColumn([key, unit, label, definition]) {
  const isOffCpu = key === "blocked_s" || key === "preempted_s";
  const value = (/** @type {Group} */ group) => sum(isOffCpu ? telling(group) : group.threads, (thread) => thread[key]);
  return numberColumn({ key, unit, label, definition }, value);
}

/**
 * The union of the threads' CPUs, as "0-3,8".
 * @param {Thread[]} threads
 */
function cpuList(threads) {
  const ranges = threads.flatMap((thread) => thread.cpus.match(/[\d-]+/g) ?? []).map((r) => r.split("-").map(Number));
  /** @type {{first: number, last: number}[]} */
  const merged = [];
  for (const [first = 0, last = first] of ranges.sort(([a = 0], [b = 0]) => a - b)) {
    const open = merged.at(-1);
    if (open && first <= open.last + 1) open.last = Math.max(open.last, last);
    else merged.push({ first, last });
  }
  return merged.map(({ first, last }) => (first === last ? first : `${first}-${last}`)).join(",") || null;
}

/**
 * Its workers, if it has any: an MPI library's helpers sleep all the time.
 * @param {Group} group
 */
function telling({ threads }) {
  return threads.some((thread) => thread.worker) ? threads.filter((thread) => thread.worker) : threads;
}

/**
 * @param {Run} run
 * @returns {TableColumn<Group>}
 */
function statesColumn(run) {
  const longest = peak(run.page.threads, (thread) => sum(STATES, (state) => state.time(thread)));
  /** @param {Group} group */
  function cell(group) {
    const threads = telling(group);
    const means = STATES.map((state) => ({ ...state, mean: sum(threads, state.time) / threads.length }));
    const parts = means.map(({ colour, mean }) => {
      const part = el("span");
      Object.assign(part.style, { width: `${(100 * mean) / longest}%`, background: `var(--${colour})` });
      return part;
    });
    const text = means.map(({ label, mean }) => `${label} ${seconds(mean)}`).join(", ");
    return el("span", { class: "states", role: "img", "aria-label": text, title: text }, parts);
  }
  const definition = "A thread's life by state. A process or node has its workers' mean. Sorts by time working.";
  /** @type {(group: Group) => number} */
  const value = (group) => sum(telling(group), (t) => STATES[0]?.time(t) ?? 0) / telling(group).length;
  return { key: "states", label: "Where its time went", definition, width: 140, numeric: true, value, cell };
}

/**
 * @param {Run} run
 * @returns {TableColumn<Group>}
 */
function hottestColumn(run) {
  const times = run.functions.flatMap((code) =>
    (code.func.thread_times ?? []).map(([index, time]) => ({ thread: run.page.threads[index], code, time })),
  );
  const byThread = groupBy(times, (entry) => entry.thread);
  /** @type {Map<Group, {code: Code, time: number} | undefined>} */
  const known = new Map();

  /** @param {Group} group */
  function hottest(group) {
    if (!known.has(group)) {
      const byCode = groupBy(group.threads.flatMap((thread) => byThread.get(thread) ?? []), (entry) => entry.code);
      const totals = [...byCode].map(([code, entries]) => ({ code, time: sum(entries, (entry) => entry.time) }));
      known.set(group, largest(totals, (total) => total.time));
    }
    return known.get(group);
  }

  /** @param {Group} group */
  function cell(group) {
    const top = hottest(group);
    if (!top) return el("span", "muted", DASH);
    const link = el("a", { href: codeHref(top.code), tabindex: -1 }, symbol(top.code.func.short_name));
    return [el("span", "muted part", share(top.time, sum(group.threads, (thread) => thread.time_s))), link];
  }
  const definition = "Of the run's hot functions, the one with most of its CPU time, and that share.";
  const value = (/** @type {Group} */ group) => hottest(group)?.code.func.short_name ?? null;
  return { key: "hottest", label: "Hottest function", definition, width: 280, numeric: false, value, cell };
}
