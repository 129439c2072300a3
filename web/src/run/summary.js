// The first two answers of the overview: where the time went, and why.

import { el } from "#dom";
import { format, seconds, share } from "#format";
import { largest } from "#lists";
import { causeOf, split } from "#run/causes";
import { codeLine } from "#run/code-line";
import { href } from "#shell";
import { note, panel, swatch, withCode } from "#widgets";

/** @import { Finding, TimedLine } from "../../data.js" */
/** @import { Code, Run } from "#run/model" */

/**
 * The one place with most of the wall time: a loop, a function outside its loops, a wait or a line of Python.
 * @typedef {{time: number, code: Code} | {time: number, line: TimedLine, tab: "waits" | "python"}} Hotspot
 */

/**
 * @param {Run} run
 * @returns {Hotspot | undefined}
 */
export function hotspotOf(run) {
  const all = [...run.functions, ...run.loops.values()];
  /** @type {Hotspot[]} */
  const places = [
    ...(/** @type {const} */ (["waits", "python"])).flatMap((tab) =>
      // A place in brackets, as "[not seen]", is none that the reader could go to.
      run.page[tab].lines.flatMap((line) => (line.place.startsWith("[") ? [] : { time: line.wall_s, line, tab })),
    ),
    ...all.map((code) => ({ time: run.value(code, "exclusive_wall_s") ?? 0, code })),
  ];
  return largest(places.filter(({ time }) => time > 0), ({ time }) => time);
}

/**
 * @param {Run} run
 * @param {Hotspot | undefined} hotspot
 */
export function whereTheTimeWent(run, hotspot) {
  const { wall_clock: parts, wall_s } = run.page;
  const heading = { title: "Where the time went", kind: "where" };
  if (parts.length === 0 || !hotspot) return panel(heading, note("The run has no samples to tell by."));
  const colour = (/** @type {string} */ key) => `activity-${key.replace(/_s$/, "")}`;
  const words = parts.map((part) => `${part.name} ${format((100 * part.wall_s) / wall_s, "count")}\u202f%`);
  const pieces = parts.map(({ key, wall_s: time }, at) =>
    el("span", { title: words[at], style: `flex: ${time / wall_s} 0 0; background: var(--${colour(key)})` }),
  );
  const place =
    "code" in hotspot
      ? codeLine(hotspot.code)
      : el("div", "code-line", el("a", { href: href(hotspot.tab) }, hotspot.line.place));
  return panel(
    { ...heading, aside: `${seconds(wall_s)} of wall time` },
    el("span", { class: "split", "aria-hidden": "true" }, pieces),
    el("ul", "legend", parts.map(({ key }, at) => el("li", {}, swatch(colour(key)), words[at]))),
    el("div", "hotspot", el("strong", {}, share(hotspot.time, wall_s)), el("span", "muted", "is in"), place),
  );
}

/**
 * Why the hotspot takes its time, as far as the run knows.
 * @param {Run} run
 * @param {Hotspot | undefined} hotspot
 */
export function why(run, hotspot) {
  if (!hotspot) return null;
  const heading = { title: "Why", kind: "why" };
  if ("line" in hotspot) {
    const start = hotspot.tab === "waits" ? "That line waits, and no thread runs meanwhile." : "That line's time is in";
    return panel(heading, el("p", {}, `${start} `, el("strong", {}, hotspot.line.detail)));
  }
  const [{ code }, hint] = [hotspot, run.page.explain_hint];
  const account = code.loop?.account;
  const cause = account?.cause === "unknown" ? undefined : account;
  const finding = findingAbout(run, code);
  const [message, evidence] = finding ? [finding.message, finding.evidence] : ["", ""];
  if (cause || finding) {
    const detail = evidence || causeOf(run, cause?.cause ?? "").definition;
    return panel(
      heading,
      cause && el("p", "cause", split(run, cause), el("strong", {}, cause.verdict)),
      el("p", {}, withCode(message), " ", el("span", "muted", withCode(detail))),
      !cause && !detail.includes("--explain") && hint && note(withCode(hint)),
    );
  }
  const threads = el("a", { href: href("threads") }, "See which thread they wait for.");
  if (code.func.name === "[kernel]") {
    const waits = code.func.waiting && [" Most of that is for threads that wait for others. ", threads];
    const works = "The kernel works for the program: on page faults, system calls and switches.";
    return panel(heading, el("p", {}, works, waits));
  }
  if (code.func.waiting || code.loop?.spins) {
    return panel(heading, el("p", {}, "Threads use CPU time there while they wait for others. ", threads));
  }
  const next = (code.loop && hint) ?? "Its page has what is known of it.";
  return panel(heading, el("p", {}, "This run does not show a cause. ", el("span", "muted", withCode(next))));
}

/**
 * The largest at the code itself, or else at a loop or the function around it.
 * @param {Run} run
 * @param {Code | null} code
 * @returns {Finding | undefined}
 */
export function findingAbout(run, code) {
  if (!code) return undefined;
  return run.page.advice.findings.find(({ place }) => run.codeOf(place) === code) ?? findingAbout(run, code.parent);
}
