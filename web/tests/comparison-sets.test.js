import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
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

const hotLoop = `row/${nine.data.source.rows.findIndex(({ loop }) => loop)}`;

test("nine variants show all their figures and the way to their reports, at each width", async (t) => {
  const page = await open(t, nine);
  for (const viewport of WINDOWS) {
    await page.setViewportSize(viewport);
    for (const route of ["findings", "setup", hotLoop, "B/", ""]) {
      await go(page, route);
      const spilt = await page.locator("html, main, .panel-body, .set-bar").evaluateAll(spills);
      assert.deepEqual(spilt, [], `${route} at ${viewport.width}`);
      assert.equal(await page.locator(".set-bar a:visible").count(), route === "B/" ? 10 : 0);
    }
    assert.equal(await page.locator(".run-names a:visible").count(), 9);
    const row = page.locator(".by-side tr", { hasText: "wave.c" }).first();
    assert.equal(await row.locator("[data-label]:visible").count(), 9);

    await go(page, "table");
    const headings = page.locator("[role=columnheader]");
    assert.equal(new Set((await headings.allTextContents()).map((text) => text.slice(1))).size, 10);
    await headings.last().evaluate((last) => last.scrollIntoView({ block: "nearest" }));
    // Only a phone scrolls to the last run, and the names stay.
    assert.deepEqual([await inSight(headings.first()), await inSight(headings.nth(1))], [true, viewport.width > 390]);
  }
});

test("a loop leads to itself in a run's report, from there to the next run, and back", async (t) => {
  const page = await open(t, nine, hotLoop, { viewport: WINDOWS[0] });
  const heading = await page.locator("h1").textContent();
  await region(page, "In each run").getByRole("link").nth(1).click();
  const bar = page.getByRole("navigation", { name: "Runs" });
  assert.equal(await bar.locator("[aria-current]").getAttribute("title"), NAMES[1]);
  await bar.getByRole("link", { name: NAMES[2], exact: true }).click();
  await bar.locator(`[aria-current][title="${NAMES[2]}"]`).waitFor();
  assert.ok((await page.locator("h1").textContent()).includes(/wave\.c:\d+/.exec(heading)[0]));
  await bar.getByRole("link", { name: "This loop in all runs" }).click();
  await page.getByRole("heading", { name: heading }).waitFor();
});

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

test("a run whose report had no room says how to write it", async (t) => {
  const url = new URL("without-one.html", nine.url);
  const packed = JSON.stringify(nine.data.reports[1].packed);
  writeFileSync(url, readFileSync(new URL(nine.url), "utf8").replace(packed, "null"));
  const page = await open(t, { url: url.href }, "B/");
  assert.match(await page.locator("main code").textContent(), /^loopscope report '.*runs\/1\/1' -o run.html$/);
  await page.getByRole("link", { name: "← Comparison" }).click();
  await region(page, "Runs").waitFor();
});

test("on a phone the table's edge cuts no figure", async (t) => {
  const three = reportOf(setOf("three", NAMES.slice(0, 3).map(variant)));
  const page = await open(t, three, "table", { viewport: WINDOWS[0] });
  const edge = await page.locator(".tree-table").evaluate((it) => it.getBoundingClientRect().right);
  const sides = (all) => all.map((it) => it.getBoundingClientRect()).map(({ left, right }) => [left, right]);
  const columns = await page.locator("[role=columnheader]").evaluateAll(sides);
  assert.deepEqual(columns.map(([, right]) => right < edge + 2), [true, true, true, false]);
  assert.ok(columns[3][0] > edge - 20);
});
