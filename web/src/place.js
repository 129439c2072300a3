// The reader's place in any view, kept in the URL: how far each part is scrolled, what is unfolded, and the focus.
// Elements go by their order in the view, which is the same whenever the view is built from the same URL.

import { recall, recallList, remember, write } from "#state";

const FOCUSABLE = ':is(a[href], button, input, select, summary, [tabindex]):not([tabindex="-1"], [popover] *)';
const SCROLLING = ".panel-body, .tree-table, .pane, .scrolls";

/**
 * @param {HTMLElement} main The element that scrolls the view.
 * @returns {(build: () => void) => void} Has `build` fill `main`, and then goes to the place that the URL names.
 */
export function keepPlace(main) {
  const all = (/** @type {string} */ selector) => [...main.querySelectorAll(selector)];
  const folds = () => [...main.querySelectorAll("details")];
  /** @param {Element | undefined} panel */
  const offset = (panel) =>
    panel ? main.getBoundingClientRect().top - panel.getBoundingClientRect().top : main.scrollTop;
  let building = false;

  /** @param {Event} event */
  function scrolled({ target }) {
    if (target === main) {
      // From the topmost panel in sight, so that a window of another width shows the same one.
      const panels = all(".panel");
      const at = panels.findIndex((panel) => offset(panel) < panel.clientHeight);
      remember("at", main.scrollTop > 0 ? [at, Math.round(offset(panels[at]))] : null);
    } else if (target instanceof Element && target.matches(SCROLLING)) {
      remember(`s${all(SCROLLING).indexOf(target)}`, [target.scrollTop, target.scrollLeft].map(Math.round));
    }
  }

  /** @param {Event} event */
  function focused({ target }) {
    if (building || !(target instanceof Element) || !main.contains(target)) return;
    const at = all(FOCUSABLE).indexOf(target.closest(FOCUSABLE) ?? main);
    remember("focus", at < 0 ? null : at);
  }

  main.addEventListener("scroll", scrolled, true);
  main.addEventListener("toggle", () => remember("shown", folds().flatMap(({ open }, at) => (open ? at : []))), true);
  main.addEventListener("focusin", focused);
  // A link is followed next. Scroll events come only with the next frame, and Safari gives a link no focus.
  addEventListener("click", (event) => {
    if (!(event.target instanceof Element) || !event.target.closest("a")) return;
    main.dispatchEvent(new Event("scroll"));
    focused(event);
    write();
  });

  return (build) => {
    building = true;
    build();
    for (const at of recallList("shown")) folds()[Number(at)]?.setAttribute("open", "");
    all(SCROLLING).forEach((element, at) => {
      const [top, left] = recallList(`s${at}`).map(Number);
      if (top !== undefined) element.scrollTo({ top, left });
    });
    const wanted = all(FOCUSABLE)[Number(recall("focus") ?? NaN)];
    if (wanted instanceof HTMLElement) wanted.focus({ preventScroll: true });
    const [panel, below = 0] = recallList("at").map(Number);
    if (panel !== undefined) main.scrollTop += below - offset(all(".panel")[panel]);
    building = false;
  };
}
