// Opens reports in Chromium, as files. A test fails if its page logs or fetches anything.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after } from "node:test";
import { chromium } from "playwright-core";

export * from "./reports.js";

/** A phone, a small laptop and a large one. */
export const WINDOWS = [
  { width: 390, height: 844 },
  { width: 1024, height: 768 },
  { width: 1440, height: 900 },
];

const browser = await chromium.launch({
  executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"],
});

const context = await browser.newContext();
/** Blank tabs. A new one costs more than most tests. */
const spare = [];

after(() => browser.close());

/** Opens a route of a report for the length of the test `t`. */
export async function open(t, report, route = "", { viewport = { width: 1366, height: 768 }, colorScheme } = {}) {
  const page = spare.pop() ?? (await context.newPage());
  await page.setViewportSize(viewport);
  await page.emulateMedia({ colorScheme: colorScheme ?? "light" });
  const faults = [];
  page.on("console", (message) => faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("request", (request) => request.url().startsWith(report.url) || faults.push(request.url()));
  t.after(async () => {
    await page.removeAllListeners();
    await page.goto("about:blank");
    await page.mouse.move(0, 0);
    spare.push(page);
    assert.deepEqual(faults, []);
  });
  await page.goto(`${report.url}#/${route}`);
  // A comparison first unpacks its runs' reports.
  await page.waitForSelector("main");
  return page;
}

/** Waits until names are fitted and the URL has the view's state. The page's own timer was set before this one. */
export function settled(page) {
  return page.evaluate(
    () => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done, 125)))),
  );
}

/** Goes to a route, and waits until its view is there. */
export function go(page, route) {
  return page.evaluate(
    (hash) =>
      location.hash === hash ||
      new Promise((done) => {
        addEventListener("hashchange", () => requestAnimationFrame(done), { once: true });
        location.hash = hash;
      }),
    `#/${route}`,
  );
}

export function region(page, name) {
  return page.getByRole("region", { name, exact: true });
}

/** The row that a tree's or a pane's cursor is on. */
export async function cursor(widget) {
  return widget.page().locator(`#${await widget.getAttribute("aria-activedescendant")}`);
}

/** Whether all of an element shows, without scrolling the page or anything in it. */
export function inSight(locator) {
  return locator.evaluate(
    (element) =>
      new Promise((done) => {
        new IntersectionObserver(([entry]) => done(entry.intersectionRatio > 0.99)).observe(element);
      }),
  );
}

/** The figures in some cells' texts. */
export async function numbers(cells) {
  return (await cells.allTextContents()).map((text) => parseFloat(text.replace(/[<,]/g, "")));
}

export function allLoops(holder) {
  return holder.loops.flatMap((loop) => [loop, ...allLoops(loop)]);
}
