import assert from "node:assert/strict";
import { test } from "node:test";
import { go, inSight, numbers, open, pageRun, region, releasedRun, reportOf } from "./harness.js";
import { routes, settled, WINDOWS } from "./harness.js";

const report = reportOf(pageRun("fields"));
const job = reportOf(releasedRun("1-job"));
const traced = reportOf(pageRun("causes"));

const isWhole = (element) => element.scrollWidth <= element.clientWidth;
const headings = (table) => table.locator(":is(th, [role=columnheader]):visible").allTextContents();

for (const viewport of [...WINDOWS, { width: 1920, height: 1080 }]) {
  test(`no view spills sideways or cuts off a tab at ${viewport.width} pixels`, async (t) => {
    for (const source of [report, viewport.width < 1000 ? traced : job]) {
      const page = await open(t, source, "", { viewport });
      const spills = (all) => all.filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.outerText);
      for (const route of routes(source)) {
        await go(page, route);
        const boxes = page.locator("html, .top nav, main, .panel-body, .tree-table");
        assert.deepEqual(await boxes.evaluateAll(spills), [], route);
      }
    }
  });
}

for (const viewport of WINDOWS) {
  test(`each row has a name that tells it apart, and a figure, at ${viewport.width} pixels`, async (t) => {
    const page = await open(t, report, "", { viewport });
    const instances = async (place) => {
      await settled(page);
      const all = await place.locator('.symbol[title*="::Field<"]').allTextContents();
      assert.ok(all.every((text) => /<(double|float)>.*operator=/.test(text)), all.join());
      return new Set(all.map((text) => /double|float/.exec(text)[0])).size;
    };
    const loops = region(page, "Hottest loops");
    assert.ok(await loops.getByRole("link", { name: /^Loop/ }).first().evaluate(isWhole));
    assert.deepEqual([await instances(loops), await instances(region(page, "Hottest functions"))], [2, 2]);
    await go(page, "findings");
    assert.equal(await instances(page.locator("main")), 2);
    await go(page, "tree");
    assert.equal(await instances(page.locator('[aria-level="1"]')), 2);
    assert.ok(await inSight(page.getByRole("treegrid").locator(".bar").first()));
    await go(page, "threads");
    await settled(page);
    const names = await page.locator('.symbol[title^="pool-worker"]').allTextContents();
    assert.deepEqual(names.map((name) => name.at(-1)), ["0", "1", "2"]);
    assert.equal((await headings(page)).includes("Hottest function"), viewport.width > 390);
  });
}

test("columns that say nothing give way first, and a button brings them back", async (t) => {
  const page = await open(t, report, "", { viewport: { width: 2200, height: 900 } });
  const loops = region(page, "Hottest loops");
  const all = await headings(loops);
  assert.deepEqual(all.slice(3), ["Threads", "Imbalance", "Vectorised"]);
  await page.setViewportSize(WINDOWS[1]);
  await settled(page);
  assert.deepEqual(await headings(loops), ["Loop", "Of the run", "Own wall time"]);
  await loops.getByRole("button", { name: `Show ${all.length - 3} more columns` }).click();
  assert.deepEqual(await headings(loops), all);
});

test("a list that is cut has a row for the rest, which unfolds", async (t) => {
  const shared = report.data.functions.findIndex(({ short_name }) => short_name === "shared");
  const page = await open(t, report, `function/${shared}`);
  const shares = () => numbers(region(page, "Callers").locator(".bar"));
  const total = (parts) => parts.reduce((sum, part) => sum + part);
  assert.equal((await shares()).length, 12);
  assert.ok(Math.abs(total(await shares()) - 100) < 1);
  await page.getByRole("button", { name: "10 more callers" }).click();
  await settled(page);
  await page.reload();
  assert.equal((await shares()).length, 21);
});

test("the overview's lists add up to the run", async (t) => {
  const page = await open(t, traced);
  const total = async (name) => (await numbers(region(page, name).locator(".bar"))).reduce((sum, part) => sum + part);
  assert.ok(Math.abs((await total("Hottest functions")) - 100) < 2.5);
  assert.ok(Math.abs((await total("Categories")) - 100) < 0.5);
  const inLoops = traced.data.globals.find(({ label }) => label === "In loops").value;
  assert.ok(Math.abs((await total("Hottest loops")) - inLoops) < 3);
  await region(page, "Hottest loops").getByRole("link", { name: /^\d+ more loops$/ }).click();
  await page.getByRole("button", { name: "Loops only", pressed: true }).waitFor();
});
