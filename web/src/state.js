// A view's state, which lives in the URL's hash and nowhere else: `#/tree?q=solve&sort=-cpu_s`.
//
// A view is built anew from the URL at each visit, so reload, Back and a pasted link all give the same screen.
// It reads each choice with `recall` and stores it with `remember`, or lets `bound`, `segments`, `cutTable` and
// `TreeTable` do that. A link sets choices with `choosing`. A default is never stored. The scroll place, the focus and
// open `details` need no code in a view: see `place.js`, whose keys are `at`, `focus`, `shown` and `s0`, `s1`...

/** These follow the reader from view to view. */
const PAGE_WIDE = ["theme"];
/** Browsers refuse to rewrite the URL more than about ten times a second. */
const PAUSE_MS = 120;

let route = "";
let choices = new URLSearchParams();
/** The hash as it was last read or written. */
let known = "";
let writtenAt = -Infinity;
/** @type {number | undefined} */
let timer;

/** Takes the state from the URL, and gives the parts of its route: `#/loop/7` has "loop" and "7". */
export function enter() {
  const [path = "", query] = location.hash.slice(2).split(/\?(.*)/s);
  const before = choices;
  [route, choices, known] = [path, new URLSearchParams(query), location.hash];
  for (const key of PAGE_WIDE) if (before.has(key)) remember(key, before.get(key));
  return route.split("/");
}

/** @param {string} key */
export function recall(key) {
  return choices.get(key);
}

/**
 * The words that `remember` stored as a list.
 * @param {string} key
 */
export function recallList(key) {
  return recall(key)?.split(".").filter(Boolean) ?? [];
}

/**
 * Makes no entry in the history: Back leaves the view.
 * @param {string} key
 * @param {string | number | (string | number)[] | null} value Null, "" and [] forget it. A list's words have no dot.
 */
export function remember(key, value) {
  const text = Array.isArray(value) ? value.join(".") : String(value ?? "");
  if (text === (recall(key) ?? "")) return;
  if (text) choices.set(key, text);
  else choices.delete(key);
  const wait = writtenAt + PAUSE_MS - performance.now();
  if (wait > 0) timer ??= setTimeout(write, wait);
  else write();
}

/** Brings the URL up to date at once, as before leaving the view. */
export function write() {
  clearTimeout(timer);
  timer = undefined;
  const hash = choosing(`#/${route}`, Object.fromEntries(choices));
  // The browser changes the URL before it tells of that, and the next view must not get this one's state.
  if (location.hash !== known || hash === (known || "#/")) return;
  history.replaceState(null, "", hash);
  [known, writtenAt] = [location.hash, performance.now()];
}

/**
 * A link to a view with some of its choices made.
 * @param {string} link From `href`.
 * @param {Record<string, string>} wanted
 */
export function choosing(link, wanted) {
  const query = String(new URLSearchParams(wanted));
  return query ? `${link}?${query}` : link;
}

/**
 * Keeps a search box, a checkbox or a menu in the URL. What it holds now is its default.
 * @template {HTMLInputElement | HTMLSelectElement} Control
 * @param {string} key
 * @param {Control} control A menu must have its options.
 * @param {() => void} onChange
 */
export function bound(key, control, onChange) {
  const box = control instanceof HTMLInputElement && control.type === "checkbox" ? control : null;
  const read = () => (box ? String(Number(box.checked)) : control.value);
  const [usual, wanted] = [read(), recall(key)];
  if (wanted !== null && box) box.checked = wanted === "1";
  else if (wanted !== null) control.value = wanted;
  if (control instanceof HTMLSelectElement && control.selectedIndex < 0) control.value = usual;
  control.addEventListener("input", () => {
    remember(key, read() === usual ? null : read());
    onChange();
  });
  return control;
}
