// How a list names a function or a loop. Where room is short, a loop's function goes to a line of its own.

import { el } from "#dom";
import { codeHref, codeName, ownerName, traits } from "#run/model";
import { symbol } from "#symbol";
import { tag } from "#widgets";

/** @import { Child } from "#dom" */
/** @import { Code } from "#run/model" */

/**
 * A loop's name needs no fitting, since its number comes first.
 * @param {Code} code
 */
export function codeLabel(code) {
  return code.loop ? codeName(code) : symbol(codeName(code));
}

/**
 * @param {Code} code
 * @param {{before?: Child, after?: Child | Child[], label?: string | null}} [parts] `label` stands for a loop's name.
 */
export function codeLine(code, { before, after, label = code.loop && codeName(code) } = {}) {
  const breakable = label?.split(/(?=:\d)/).flatMap((part) => [part, el("wbr")]);
  const link = el("a", { href: codeHref(code) }, breakable ?? codeLabel(code));
  return el(
    "div",
    "code-line",
    el("span", "name-line", before, link),
    label && el("span", "name-line owner", el("span", "muted", " in "), symbol(ownerName(code))),
    traits(code).map(tag),
    after,
  );
}
