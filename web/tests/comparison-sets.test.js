import assert from "node:assert/strict";
import { test } from "node:test";
import { labels } from "#comparison/labels";
import { go, inSight, numbers, open, pageRun, region, reportOf, setOf, WINDOWS } from "./harness.js";

const FLAGS = ["", " -ffast-math", " -funroll-loops", " -fno-tree-vectorize"].map((flag) => `-O3 -march=native${flag}`);
const NAMES = ["gcc -O1", ...["gcc", "clang"].flatMap((compiler) => FLAGS.map((flags) => `${compiler} ${flags}`))];
const RUNS = ["wave-O1", "wave-O3", "wave-O0"].map(pageRun);

const variant = (name, at) => ({ name, build: `${name} wave.c`, runs: [RUNS[at % 3]] });
const nine = reportOf(setOf("flags", NAMES.map(variant)));
const repeats = reportOf(setOf("wave", [{ name: "wave", runs: [RUNS[2], RUNS[0], RUNS[1]] }]));

const visible = (text) => text.replace(/[\u2060\u200b]/g, "").replaceAll("\u00a0", " ");
const spills = (all) => all.filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.outerText);

test("a long name keeps the words that tell it from the others", () => {
  const short = labels(NAMES).map(visible);
  assert.deepEqual(short.slice(0, 3), ["gcc -O1", "gcc -O3 -march=native", "gcc -O3 … -ffast-math"]);
  assert.equal(new Set(short).size, NAMES.length);
  const folders = ["results/2031/build-release-avx2/run", "results/2031/build-release-avx512/run"];
  assert.deepEqual(labels(folders).map((label) => /avx\d+/.exec(label)[0]), ["avx2", "avx512"]);
});

for (const viewport of WINDOWS) {
  test(`nine variants show all their figures, and lead to their reports, at ${viewport.width} pixels`, async (t) => {
    const page = await open(t, nine, "", { viewport });
    const row = region(page, "Loops by time gained or lost").locator("tbody tr", { hasText: "wave.c" }).first();
    await row.scrollIntoViewIfNeeded();
    assert.ok(await inSight(row));
    assert.equal(await row.locator("[data-label]:visible").count(), 9);
    const loop = await row.getByRole("link").getAttribute("href");
    for (const route of ["", "findings", "setup", loop.slice(2)]) {
      await go(page, route);
      assert.deepEqual(await page.locator("html, main, .panel-body").evaluateAll(spills), [], route);
    }

    await region(page, "In each run").getByRole("link").nth(1).click();
    const bar = page.getByRole("navigation", { name: "Runs" });
    assert.equal(await bar.locator("[aria-current]").getAttribute("title"), NAMES[1]);
    const lines = /wave\.c:\d+/.exec(await page.locator("h1").textContent())[0];
    await bar.getByRole("link", { name: NAMES[2], exact: true }).click();
    await page.waitForURL(/#\/C\/loop\//);
    await bar.getByRole("link", { name: "This loop in all runs" }).click();
    await page.getByRole("heading", { name: `Loop at ${lines}` }).waitFor();

    await go(page, "table");
    const headings = page.getByRole("columnheader");
    assert.equal(new Set((await headings.allTextContents()).map((text) => text.slice(1))).size, 10);
    await headings.last().scrollIntoViewIfNeeded();
    assert.ok(await inSight(headings.first()));
    // Only a phone scrolls to the last run.
    assert.equal(await inSight(headings.nth(1)), viewport.width > 390);
  });
}

test("a finding leads to its run's whole report, which a reload keeps, and back", async (t) => {
  const page = await open(t, nine, "findings");
  const own = reportOf(RUNS[2]).data;
  const [first] = own.advice.findings;
  const finding = page.locator(".shared-finding", { hasText: first.rule }).getByRole("link", { name: /^C/ }).first();
  assert.ok((await finding.getAttribute("title")).includes(first.message));
  await finding.click();
  await page.getByRole("navigation", { name: "Runs" }).waitFor();
  await page.getByRole("navigation", { name: "Views" }).getByRole("link", { name: "Findings" }).click();
  await page.waitForURL(/#\/C\/findings/);
  await page.reload();
  await page.locator(".finding").first().waitFor();
  assert.equal(await page.locator(".finding").count(), own.advice.findings.length);
  await page.getByRole("link", { name: "← Comparison" }).click();
  await page.getByRole("link", { name: "All settings" }).click();
  await region(page, "Build").getByText(`${NAMES[3]} wave.c`).waitFor();
});

test("repeats open as the report of their median, with the spread", async (t) => {
  const page = await open(t, repeats, "", { viewport: WINDOWS[0] });
  const times = repeats.data.sides[0].repeats;
  const [low, median, high] = times.toSorted((a, b) => a - b);
  const text = await page.getByRole("navigation", { name: "Repeats" }).textContent();
  assert.ok(text.includes(`Repeat ${times.indexOf(median) + 1} of 3`), text);
  assert.ok(text.includes(`${low.toFixed(3)}–${high.toFixed(3)}`), text);
  await region(page, "Hottest loops").waitFor();
  await page.getByRole("link", { name: "The spread of each loop" }).click();
  await region(page, "The whole run").waitFor();
  const shown = await numbers(region(page, "The whole run").locator(".bar"));
  assert.deepEqual(shown, times.map((time) => Number(time.toFixed(3))));
  assert.deepEqual(await page.locator("html, main, .panel-body").evaluateAll(spills), []);
  await region(page, "Loops").getByRole("link").first().click();
  await page.getByText(/This loop takes \d/).waitFor();
});
