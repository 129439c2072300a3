// Makes the reports of stored runs with the real binary, and opens them in Chromium. A test fails if its page logs or
// fetches anything. No program is built or profiled, so the figures are the same on every machine.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const inRepository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const loopscope = resolve(process.env.LOOPSCOPE ?? inRepository("target/debug/loopscope"));

const scratch = mkdtempSync(join(tmpdir(), "loopscope-web-"));

process.env.XDG_CACHE_HOME = scratch;
process.env.LOOPSCOPE_MCA = "";
delete process.env.DEBUGINFOD_URLS;

const browser = await chromium.launch({
  executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"],
});

after(async () => {
  await browser.close();
  rmSync(scratch, { recursive: true });
});

/** The folder of a run that `runs/record` made. */
export const pageRun = (name) => inRepository(`web/tests/runs/${name}`);

/** The folder of a run or a set that a release stored. */
export const releasedRun = (name) => inRepository(`tests/stored/${name}`);

export const reportOf = (folder, ...options) => makePage("report", folder, ...options);

export const compare = (...folders) => makePage("compare", ...folders);

/** Gives the page's address and the data in it. */
function makePage(...args) {
  const file = join(mkdtempSync(join(scratch, "page-")), "report.html");
  execFileSync(loopscope, [...args, "-o", file], { stdio: "pipe" });
  const [, json] = /id="data">([^<]*)</.exec(readFileSync(file, "utf8"));
  return { url: pathToFileURL(file).href, data: JSON.parse(json) };
}

/** Opens a route of a report for the length of the test `t`. */
export async function open(t, report, route = "", options = {}) {
  const page = await browser.newPage({ viewport: { width: 1366, height: 768 }, ...options });
  const faults = [];
  page.on("console", (message) => faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("request", (request) => request.url().startsWith(report.url) || faults.push(request.url()));
  t.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(`${report.url}#/${route}`);
  return page;
}

/** The route of every view, with one loop's and one function's. */
export function routes({ data }) {
  const loop = data.hot_loops.slice(0, 1).map(([, id]) => `loop/${id}`);
  const optional = [data.roofline && "roofline", data.calls && "calls", data.functions.length > 0 && "function/0"];
  return ["", "findings", "tree", "tree?rows=loops-only", "threads", "run", ...loop, ...optional.filter(Boolean)];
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
