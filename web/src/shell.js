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
 */

/** @param {(string | number)[]} parts */
export function href(...parts) {
  return `#/${parts.join("/")}`;
}

/** @param {Site} site */
export function mount(site) {
  const links = site.tabs.map(({ route, label }) => el("a", { href: href(route) }, label));
  const search = el("button", { type: "button", "aria-keyshortcuts": "/" }, "Search ", el("kbd", {}, "/"));
  const main = el("main", { tabindex: -1 });

  const theme = themeToggle();
  const inPlace = keepPlace(main);

  function show() {
    const view = site.view(enter()) ?? missingView();
    theme.follow();
    document.title = `${view.title} · ${site.name} · loopscope`;
    links.forEach((link, at) => (link.ariaCurrent = site.tabs[at]?.route === view.tab ? "page" : null));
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
  const nav = el("nav", { "aria-label": "Views" }, links);
  document.body.prepend(el("header", "top", brand, nav, el("span", "subject", site.name), search, theme.button), main);
  show();
}

/** @returns {View} */
function missingView() {
  const home = el("a", { href: href("") }, "Go to the overview.");
  const element = el("div", "view", el("h1", {}, "Not found"), note("This report has no such page. ", home));
  return { title: "Not found", tab: "none", element };
}
