// The verdict on whether a run can be trusted: one line, which opens to the reasons.

import { el } from "#dom";

/** @import { Grade, Trust } from "../../data.js" */

/** A sign carries each grade, so that none rests on colour. @type {Record<Grade, {sign: string, verdict: string}>} */
const GRADES = {
  good: { sign: "✓", verdict: "This run can be trusted" },
  doubtful: { sign: "!", verdict: "Read this run with care" },
  poor: { sign: "✗", verdict: "Do not rely on this run" },
  unknown: { sign: "–", verdict: "This run cannot be judged" },
};

/** @param {Trust} trust */
export function trustVerdict({ grade, checks }) {
  const briefs = checks.map((check) => el("span", check.grade, el("b", {}, GRADES[check.grade].sign), check.brief));
  const reasons = checks.flatMap(({ topic, detail }) => [el("dt", {}, topic), el("dd", {}, detail)]);
  return el(
    "details",
    `trust ${grade}`,
    el("summary", {}, el("strong", {}, GRADES[grade].verdict), briefs.flatMap((brief) => [" ", brief])),
    el("dl", "facts", reasons),
  );
}
