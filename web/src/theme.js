// Light and dark. The page follows the system until the reader chooses the other one.

import { el } from "#dom";
import { recall, remember } from "#state";

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

/** Gives the button that switches the theme, and `follow`, which sets the theme that the URL or the system has. */
export function themeToggle() {
  const button = el("button", { type: "button", class: "theme-toggle" });
  const isDark = () => (recall("theme") ?? (systemIsDark.matches ? "dark" : "light")) === "dark";

  function follow() {
    document.documentElement.dataset.theme = isDark() ? "dark" : "light";
    button.textContent = isDark() ? "Light theme" : "Dark theme";
    // A canvas does not follow the style sheet by itself.
    for (const canvas of document.querySelectorAll("canvas")) canvas.dispatchEvent(new Event("themechange"));
  }

  button.addEventListener("click", () => {
    remember("theme", isDark() ? "light" : "dark");
    follow();
  });
  systemIsDark.addEventListener("change", follow);
  return { button, follow };
}

/**
 * The present value of a custom property of `theme.css`.
 * @param {string} name
 */
export function themeValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}
