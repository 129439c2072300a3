// Source and assembly side by side: what is pointed at or chosen in one is marked in the other.

import { el, fill } from "#dom";
import { baseName, share } from "#format";
import { onKeys } from "#keys";
import { assemblyRows } from "#listing/assembly";
import { stepsOf } from "#listing/lines";
import { missColumns } from "#listing/misses";
import { Pane } from "#listing/pane";
import { sourceRows } from "#listing/source";
import { groupBy, largest, sum } from "#lists";
import { recall, remember } from "#state";
import { note, withCode } from "#widgets";

/** @import { Listing, SourceFile, SourceState } from "../../data.js" */
/** @import { Child } from "#dom" */
/** @import { LoopMarks, Pins } from "#listing/assembly" */
/** @import { Step } from "#listing/lines" */
/** @import { Entry } from "#listing/pane" */

const SKID = "A timer sample lands one instruction late, so it is credited to the instruction before it in its block.";
const PARTIAL = "Only the sampled loops and blocks of this long function";
const KEYS = "↑ ↓ move · n p next, previous with time · Enter other side";

/** @type {Partial<Record<SourceState, string>>} */
const DOUBTS = {
  newer: "was saved after the build, so the times may stand beside the wrong lines. Build it again to be sure.",
  changed: "has changed since it was compiled, so it is not shown. `--source-map OLD=NEW` leads to the old version.",
  missing: "was not found. If it has moved since the build, give `--source-map OLD=NEW`.",
  too_large: "is too large to keep with the run.",
  withheld: "is left out, as `--no-source` asks.",
};

/**
 * @param {Listing} listing
 * @param {object} options
 * @param {SourceFile[]} options.files
 * @param {LoopMarks} options.loops
 * @param {Pins} [options.pins]
 * @param {boolean} options.canChange Whether the user builds this code.
 * @param {(step: Step) => boolean} options.inside The instructions to show, whose time is 100 %.
 * @returns {{element: HTMLElement, shown: () => void} | null} Null if the listing has none of them.
 */
export function linkedListing(listing, { files, loops, pins, inside, canChange }) {
  const steps = stepsOf(listing);
  const kept = steps.filter(inside);
  if (kept.length === 0) return null;
  const misses = missColumns(kept);
  const detail = el("div", "listing-detail");
  /** @type {Entry | undefined} */
  let chosen;

  /** @param {Entry | undefined} entry */
  function hover(entry) {
    for (const pane of [source, assembly]) pane.mark("pointed", entry?.key);
    fill(detail, (entry ?? chosen)?.describe());
  }
  /** @type {(entry: Entry, here: Pane, there: Pane) => void} */
  function choose(entry, here, there) {
    chosen = entry;
    here.setCursor(entry);
    there.setCursor(hottest(there.withKey(entry.key)));
    there.revealCursor();
    for (const pane of [here, there]) pane.mark("linked", entry.key);
    hover(undefined);
  }
  /** @type {(entry: Entry, here: Pane, there: Pane) => void} */
  function pick(entry, here, there) {
    choose(entry, here, there);
    remember("cursor", [here === source ? "source" : "assembly", here.entries.indexOf(entry)].join("-"));
  }
  /** @type {Pane} */
  const source = new Pane("Source", sourceRows(kept, files, misses), {
    hover,
    choose: (it) => pick(it, source, assembly),
  });
  /** @type {Pane} */
  const assembly = new Pane("Assembly", assemblyRows(steps, inside, loops, files, pins, misses), {
    hover,
    choose: (it) => pick(it, assembly, source),
  });
  onKeys(source.element, { Enter: () => assembly.element.focus() });
  onKeys(assembly.element, { Enter: () => source.element.focus() });

  const hasLines = source.entries.length > 0;
  const path = files[largest(kept, (step) => (step.key ? step.time : -1))?.file ?? -1]?.path;
  const notes = [...doubts(kept, files), sourceNote(kept, files, canChange)];
  const element = el(
    "div",
    hasLines ? "listing panel" : "listing panel lineless",
    el(
      "div",
      "sides",
      side("Source", path && baseName(path), ...notes, hasLines && misses?.heading(), hasLines && source.element),
      side("Assembly", listing.partial && PARTIAL, misses?.heading(), assembly.element),
    ),
    detail,
    el("div", "table-foot", el("span", {}, SKID), el("span", "keys", KEYS)),
  );

  function shown() {
    const line = hottest(source.entries.filter((entry) => assembly.withKey(entry.key).length > 0));
    const entry = hottest(line ? assembly.withKey(line.key) : assembly.entries);
    if (entry) choose(entry, assembly, source);
    const [name, at] = recall("cursor")?.split("-") ?? [];
    const [here, there] = name === "source" ? [source, assembly] : [assembly, source];
    const picked = here.entries[Number(at)];
    if (picked) choose(picked, here, there);
    here.revealCursor();
  }
  return { element, shown };
}

/** @param {Entry[]} entries */
function hottest(entries) {
  return largest(entries, (entry) => entry.time);
}

/**
 * @param {string} title
 * @param {string | false | undefined} aside
 * @param {Child[]} content
 */
function side(title, aside, ...content) {
  const header = el("header", {}, el("h2", {}, title), aside && el("span", { class: "muted", title: aside }, aside));
  return el("section", { "aria-label": title }, header, ...content);
}

/**
 * What is wrong with the files of `steps`, once for each kind of doubt.
 * @param {Step[]} steps
 * @param {SourceFile[]} files
 */
function doubts(steps, files) {
  const used = [...new Set(steps.flatMap((step) => files[step.file ?? -1] ?? []))];
  return [...groupBy(used, (file) => file.state)].map(([state, [first, ...others]]) => {
    const likewise = others.length > 0 && ` So it is with ${others.map(({ path }) => baseName(path)).join(", ")}.`;
    const [doubt, kind] = [DOUBTS[state], state === "newer" || state === "changed" ? "note alert" : "note"];
    return first && doubt && el("p", kind, `${baseName(first.path)} `, withCode(doubt), likewise);
  });
}

/**
 * Why the source pane shows less than it might.
 * @param {Step[]} steps
 * @param {SourceFile[]} files
 * @param {boolean} canChange
 */
function sourceNote(steps, files, canChange) {
  const placed = steps.filter((step) => step.key);
  if (placed.length === 0 && !canChange) {
    return note("This installed code has no line information. Its debug package has that, if there is one.");
  }
  if (placed.length === 0) {
    return note(
      ["This code has no line information. Build it with debug information, which does not slow it down "],
      ["(", el("code", {}, "-g"), " for C, C++ and Fortran), "],
      ["or name the folder with its debug files in ", el("code", {}, "--debug-dir"), "."],
      " A function that was folded with another has lines only once they are kept apart.",
    );
  }
  if (placed.every(({ file }) => files[file ?? -1]?.state === "not_kept")) {
    return note("These lines are in a system header, which the run does not keep.");
  }
  const unplaced = sum(steps, (step) => (step.key ? 0 : step.time));
  const total = sum(steps, (step) => step.time);
  return unplaced > 0.01 * total && note(`${share(unplaced, total)} of the time is in instructions without a line.`);
}
