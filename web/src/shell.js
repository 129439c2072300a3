// The frame around every view, and the routes in the URL's hash that choose one.

import { el, fill } from "#dom";
import { keepPlace } from "#place";
import { fitTables } from "#space";
import { enter, write } from "#state";
import { themeToggle } from "#theme";
import { note } from "#widgets";

/**
 * @typedef {object} View
 * @property {string} title
 * @property {string} tab The `route` of the tab that it belongs under.
 * @property {HTMLElement} element
 * @property {() => void} [shown] Called once the element is laid out.
 */

/**
 * @typedef {object} Site
 * @property {string} name
 * @property {{route: string, label: string}[]} tabs
 * @property {string} searchRoute The view with the search box.
 * @property {(parts: string[]) => View | undefined} view `#/loop/7` has the parts "loop" and "7".
 *   It builds the view anew each time: see `state.js`.
 * @property {(parts: string[]) => HTMLElement | null | false} [banner] Stays above the view.
 * @property {(first: string) => Site | undefined} [inner] A site within it, whose routes all begin with `first`.
 */

/** What the routes of the site in sight begin with. @type {string[]} */
let base = [];

/** @param {(string | number)[]} parts */
export function href(...parts) {
  return `#/${[...base, ...parts].join("/")}`;
}

/** @param {Site} outer */
export function mount(outer) {
  let site = outer;
  const [nav, banner] = [el("nav", { "aria-label": "Views" }), el("div", "banner")];
  const search = el("button", { type: "button", "aria-keyshortcuts": "/" }, "Search ", el("kbd", {}, "/"));
  const main = el("main", { tabindex: -1 });

  const theme = themeToggle();
  const inPlace = keepPlace(main);

  function show() {
    const [first = "", ...rest] = enter();
    site = outer.inner?.(first) ?? outer;
    base = site === outer ? [] : [first];
    const parts = site === outer ? [first, ...rest] : [rest[0] ?? "", ...rest.slice(1)];
    const view = site.view(parts) ?? missingView();
    theme.follow();
    document.title = `${view.title} · ${site.name} · loopscope`;
    const link = (/** @type {string} */ to) => ({ href: href(to), "aria-current": to === view.tab ? "page" : null });
    fill(nav, site.tabs.map(({ route, label }) => el("a", link(route), label)));
    fill(banner, site.banner?.(parts));
    inPlace(() => {
      fill(main, view.element);
      main.scrollTop = 0;
      main.focus();
      fitTables(main);
      view.shown?.();
    });
  }

  // Setting the hash would change the view only later, and the very next key must already land in the box.
  function focusSearch() {
    if (!main.querySelector("[type=search]")) {
      write();
      history.pushState(null, "", href(site.searchRoute));
      show();
    }
    const box = /** @type {HTMLInputElement | null} */ (main.querySelector("[type=search]"));
    box?.focus();
    box?.select();
  }

  search.addEventListener("click", focusSearch);
  addEventListener("keydown", (event) => {
    const typing = event.target instanceof HTMLInputElement && event.target.type === "search";
    if (event.key !== "/" || typing || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    focusSearch();
  });
  addEventListener("hashchange", show);
  addEventListener("resize", () => fitTables(main));

  const brand = el("a", { class: "brand", href: href("") }, "loopscope");
  const top = el("header", "top", brand, nav, el("span", "subject", site.name), search, theme.button);
  document.body.prepend(top, banner, main);
  show();
}

/** @returns {View} */
function missingView() {
  const home = el("a", { href: href("") }, "Go to the overview.");
  const element = el("div", "view", el("h1", {}, "Not found"), note("This report has no such page. ", home));
  return { title: "Not found", tab: "none", element };
}
