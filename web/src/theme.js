// Light and dark. The page follows the system until the reader chooses the other one.

import { el } from "#dom";

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

/** Sets the theme, and gives the button that switches it. */
export function themeToggle() {
  const button = el("button", { type: "button", class: "theme-toggle" });
  let dark = systemIsDark.matches;

  /** @param {boolean} wanted */
  function apply(wanted) {
    dark = wanted;
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    button.textContent = dark ? "Light theme" : "Dark theme";
    // A canvas does not follow the style sheet by itself.
    for (const canvas of document.querySelectorAll("canvas")) canvas.dispatchEvent(new Event("themechange"));
  }

  button.addEventListener("click", () => apply(!dark));
  systemIsDark.addEventListener("change", () => apply(systemIsDark.matches));
  apply(dark);
  return button;
}

/**
 * The present value of a custom property of `theme.css`.
 * @param {string} name
 */
export function themeValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}
