// The "Machine" view: a picture of a node's cores, caches and NUMA nodes with the threads on it, and its facts.

import { cut } from "#cut";
import { el, fill } from "#dom";
import { counted, format, seconds } from "#format";
import { groupBy } from "#lists";
import { partsOf } from "#run/topology";
import { href } from "#shell";
import { bound } from "#state";
import { bar, factList, note, panel } from "#widgets";

/** @import { Cpu, Host } from "../../data.js" */
/** @import { Run } from "#run/model" */
/** @import { Part } from "#run/topology" */
/** @import { View } from "#shell" */

/** Up to so many CPUs, each has room for more threads and for their times. */
const FEW_CPUS = 16;
const READING = "A CPU's bar is the part of the wall time in which this program ran on it. Below it are its threads.";
const UNTIMED = "This run has the CPUs that each thread ran on, but not for how long.";
const NO_CACHES = "This run does not say which CPUs share a cache, so the picture has no caches.";
const LEFT_OUT = "To stay small, the page has a picture only of a job's first nodes.";

/**
 * @param {Run} run
 * @returns {View}
 */
export function machineView(run) {
  const { hosts } = run.page;
  const drawing = el("div");
  const options = hosts.map(({ name }, value) => el("option", { value }, name));
  const menu = bound("node", el("select", { "aria-label": "Node" }, options), draw);
  function draw() {
    fill(drawing, picture(run, hosts[Number(menu.value)]));
  }
  draw();
  const alike = [...groupBy(hosts, (host) => JSON.stringify([host.facts, host.environment])).values()];
  const element = el(
    "div",
    "view machine",
    el("h1", "unseen", "Machine"),
    panel({ title: "Cores, caches and threads", aside: hosts.length > 1 ? menu : hosts[0]?.name }, drawing),
    alike.map(facts),
  );
  return { title: "Machine", tab: "machine", element };
}

/**
 * @param {Run} run
 * @param {Host | undefined} host
 */
function picture(run, host) {
  const topology = host?.topology;
  if (!topology) return note(LEFT_OUT);
  const { cpus, caches } = topology;
  if (cpus.length === 0) return note("This run does not have the machine's CPUs.");
  const isRoomy = cpus.length <= FEW_CPUS;
  /** @type {(part: Part) => HTMLElement} */
  const box = ({ labels, isCore, cpus: own, parts }) =>
    el(
      "div",
      { class: isCore ? "part core" : "part", role: "group", "aria-label": labels.join(", ") || null },
      el("div", "labels", labels.map((label) => el("span", /^L\d/.test(label) ? "cache" : "", label))),
      el("div", "parts", isCore ? own.map((cpu) => cpuBox(run, cpu, isRoomy)) : parts.map(box)),
    );
  const count = cpus.filter((cpu) => cpu.thread_count > 0).length;
  const used = `The program ran on ${count} of ${counted(cpus.length, "CPU")}.`;
  const reading = cpus.some((cpu) => cpu.busy_pct === null) ? UNTIMED : READING;
  return [
    el("div", isRoomy ? "topology roomy" : "topology", el("div", "parts", partsOf(topology).parts.map(box))),
    note([used, reading, caches.length === 0 ? NO_CACHES : ""].join(" ")),
  ];
}

/**
 * @param {Run} run
 * @param {Cpu} cpu
 * @param {boolean} isRoomy
 */
function cpuBox(run, { id, barred, busy_pct, threads, thread_count }, isRoomy) {
  const [shown] = cut(threads, { most: isRoomy ? 5 : 2, noun: "thread", href: href("threads") });
  const lines = shown.flatMap(([index, time]) => {
    const thread = run.page.threads[index];
    if (!thread) return [];
    const label = run.threadLabel(thread);
    const title = `${label}, ${thread.name}${time === null ? "" : `: ${seconds(time)}`}`;
    const link = el("a", { href: run.threadHref(thread), class: thread.worker ? null : "muted" }, label);
    const figure = isRoomy && time !== null && el("span", "muted", seconds(time));
    return el("li", { class: "name-line", title }, link, figure);
  });
  const more = thread_count - lines.length;
  const unused = thread_count === 0 && el("span", "muted", barred ? "not allowed" : "not used");
  const load = thread_count > 0 && busy_pct !== null && bar(format(busy_pct, "percent"), busy_pct, 100);
  return el(
    "div",
    thread_count > 0 ? "cpu used" : "cpu",
    el("div", "load", el("strong", {}, `CPU ${id}`), load, unused),
    el("ul", {}, lines, more > 0 && el("li", {}, el("a", { href: href("threads") }, counted(more, "more thread")))),
  );
}

/** @param {Host[]} hosts Alike in all but their names. */
function facts(hosts) {
  const { facts: known = [], environment = [] } = hosts[0] ?? {};
  return el(
    "div",
    "halves",
    panel(
      { title: hosts.length > 1 ? counted(hosts.length, "machine") : "Machine" },
      factList([["Name", hosts.map((host) => host.name).join(", ")], ...known]),
    ),
    panel(
      { title: "Environment" },
      environment.length > 0 ? factList(environment) : note("No variable that bears on performance was set."),
    ),
  );
}
