// The source above two builds' assembly: one text, or each build's own where the file was edited between them.

import { baseName } from "#format";
import { lineText } from "#listing/lines";
import { sourceRows } from "#listing/source";
import { groupBy, largest } from "#lists";

/** @import { SourceFile } from "../../data.js" */
/** @import { Step } from "#listing/lines" */
/** @import { Entry } from "#listing/pane" */

/**
 * A machine function's steps, and among them the row's `own`.
 * @typedef {{steps: Step[], own: Step[], files: SourceFile[]}} Build
 */

/**
 * The rows of each source pane. The second build's steps get the keys that the same lines have in the first.
 * @param {Build[]} builds One or two.
 */
export function sourcesOf([first, second]) {
  if (!first) return [];
  const left = sourceRows(first.own, first.files);
  if (!second) return [left];
  const right = isEdited(first, second) || isEdited(second, first) ? sourceRows(second.own, second.files) : null;
  const keys = adoptKeys(second, first);
  if (!right) return [left];
  for (const entry of entries(right)) entry.key = keys.get(entry.key) ?? `other ${entry.key}`;
  markEdits(left, right);
  markEdits(right, left);
  return [left, right];
}

/**
 * Whether the other build has another text at one of its lines.
 * @param {Build} build
 * @param {Build} other
 */
function isEdited(build, other) {
  const byName = groupBy(other.files, ({ path }) => baseName(path));
  const hottest = (/** @type {Build} */ { own, files }) => files[largest(own, ({ time }) => time)?.file ?? -1];
  const [mainFile, otherMainFile] = [hottest(build), hottest(other)];
  return build.own.some(({ file, line }) => {
    const ours = build.files[file ?? -1];
    // An edit is often made in a copy, under another name.
    const twins = byName.get(baseName(ours?.path ?? "")) ?? (ours === mainFile ? [otherMainFile] : []);
    const texts = twins.flatMap((twin) => lineText(twin, line ?? 0) ?? []);
    const text = lineText(ours, line ?? 0) ?? null;
    return text !== null && texts.length > 0 && !texts.includes(text);
  });
}

/**
 * The text decides, since lines move between builds. Gives the new key for each old one.
 * @param {Build} build
 * @param {Build} model
 */
function adoptKeys({ steps, files }, model) {
  const text = (/** @type {Step} */ { file, line }, /** @type {SourceFile[]} */ among) =>
    lineText(among[file ?? -1], line ?? 0)?.trim() ?? line;
  const byText = groupBy(model.own, (step) => text(step, model.files));
  const name = (/** @type {Step} */ { file }, /** @type {SourceFile[]} */ among) =>
    baseName(among[file ?? -1]?.path ?? "");
  const held = new Set(steps.map((step) => text(step, files)));
  const isAt = (/** @type {Step} */ theirs, /** @type {Step} */ ours) =>
    theirs.line === ours.line &&
    name(theirs, model.files) === name(ours, files) &&
    !held.has(text(theirs, model.files));
  /** @type {Map<string | null, string>} */
  const keys = new Map();
  for (const step of steps.filter(({ key }) => key)) {
    // A line that was edited has no twin, and is taken for the one at its number.
    const alike = byText.get(text(step, files)) ?? model.own.filter((other) => isAt(other, step));
    const nearest = largest(alike, ({ line }) => -Math.abs((line ?? 0) - (step.line ?? 0)));
    const key = nearest?.key ?? `other ${step.key}`;
    keys.set(step.key, key);
    step.key = key;
  }
  return keys;
}

/**
 * Marks the row's own lines whose text the other source lacks.
 * @param {(Entry | HTMLElement)[]} rows
 * @param {(Entry | HTMLElement)[]} others
 */
function markEdits(rows, others) {
  const text = (/** @type {Entry} */ { element }) => element.querySelector("code")?.textContent?.trim();
  const known = new Set(entries(others).map(text));
  for (const entry of entries(rows).filter(({ element }) => !element.matches(".outside"))) {
    entry.element.querySelector("code")?.classList.toggle("edited", !known.has(text(entry)));
  }
}

/** @param {(Entry | HTMLElement)[]} rows */
function entries(rows) {
  return rows.flatMap((row) => (row instanceof HTMLElement ? [] : row));
}
