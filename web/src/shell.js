// The frame around every view, and the routes in the URL's hash that choose one.

import { el, fill } from "#dom";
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

  function show() {
    const view = site.view(location.hash.slice(2).split("/")) ?? missingView();
    document.title = `${view.title} · ${site.name} · loopscope`;
    links.forEach((link, at) => (link.ariaCurrent = site.tabs[at]?.route === view.tab ? "page" : null));
    fill(main, view.element);
    main.scrollTop = 0;
    main.focus();
    view.shown?.();
  }

  // Setting the hash would change the view only later, and the very next key must already land in the box.
  function focusSearch() {
    if (!main.querySelector("[type=search]")) {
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

  const brand = el("a", { class: "brand", href: href("") }, "loopscope");
  const nav = el("nav", { "aria-label": "Views" }, links);
  document.body.prepend(el("header", "top", brand, nav, el("span", "subject", site.name), search, themeToggle()), main);
  show();
}

/** @returns {View} */
function missingView() {
  const home = el("a", { href: href("") }, "Go to the overview.");
  const element = el("div", "view", el("h1", {}, "Not found"), note("This report has no such page. ", home));
  return { title: "Not found", tab: "none", element };
}
