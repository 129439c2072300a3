import assert from "node:assert/strict";
import { test } from "node:test";
import { go, open, pageRun, region, reportOf, routes } from "./harness.js";

const IMAGE = "<img src=x onerror=alert(1)>";
const SCRIPT = "</title></script><!--<script>alert(2)</script>&amp;";

test("markup in a program's name, arguments, environment and source stays text in every view", async (t) => {
  const report = reportOf(pageRun("markup"));
  const page = await open(t, report);
  assert.ok((await page.title()).includes(SCRIPT));
  assert.ok((await region(page, "Hottest loops").textContent()).includes(`/* ${SCRIPT}${IMAGE} */`));
  for (const route of routes(report)) {
    await go(page, route);
    assert.ok((await page.locator("main").textContent()).includes("<img src=x"), route);
    assert.equal(await page.locator("img").count(), 0, route);
    assert.equal(await page.locator("script").count(), 3, route);
  }
});

test("a name of 2,000 characters widens no view", async (t) => {
  const report = reportOf(pageRun("markup"));
  assert.ok(report.data.functions.some(({ name }) => name.length === 2000));
  const page = await open(t, report);
  for (const route of routes(report)) {
    await go(page, route);
    const spills = (all) => all.filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.className);
    assert.deepEqual(await page.locator("html, main, .panel-body, .tree-table").evaluateAll(spills), [], route);
  }
});

test("a run too short for a sample shows every view, with no broken number", async (t) => {
  const report = reportOf(pageRun("no-samples"));
  const page = await open(t, report);
  assert.match(await region(page, "Hottest loops").textContent(), /No loop had a sample/);
  assert.match(await page.locator(".warnings summary").textContent(), /^\d warning/);
  for (const route of routes(report)) {
    await go(page, route);
    assert.doesNotMatch(await page.locator("main").textContent(), /NaN|undefined|Infinity|∞|Not found/, route);
  }
});
