import assert from "node:assert/strict";
import { test } from "node:test";
import { compare, cursor, go, inSight, open, pageRun, region, releasedRun, reportOf } from "./harness.js";

const [quick, slow] = [pageRun("wave-O1"), pageRun("wave-O0")];
const pair = compare(quick, slow);

test("the overview leads to a loop whose two builds stand side by side, linked by line", async (t) => {
  const page = await open(t, pair);
  assert.match(await region(page, "Runs").textContent(), /Awave-O1/);
  assert.match(await region(page, "What differs").textContent(), /A-O1.*B-O0/);
  await region(page, "Loops by time gained or lost").locator("tbody a").first().click();
  assert.match(await region(page, "In each run").textContent(), /Slower than the reference/);

  await region(page, "Source").locator(".compiled", { hasText: /@stress|@velocity/ }).first().click();
  for (const side of ["Left assembly", "Right assembly"]) {
    assert.match((await region(page, side).locator(".linked").allTextContents()).join(), /mul/);
  }
  const left = await region(page, "Left assembly").getByRole("grid").textContent();
  assert.notEqual(await region(page, "Right assembly").getByRole("grid").textContent(), left);
  await page.getByLabel("Right build").selectOption("0");
  assert.equal(await region(page, "Right assembly").getByRole("grid").textContent(), left);
});

test("a row opens to each run's machine loops, and the table shows any metric", async (t) => {
  const page = await open(t, pair, "table");
  await page.keyboard.press("ArrowRight");
  await page.keyboard.press("ArrowDown");
  assert.match(await (await cursor(page.getByRole("treegrid"))).textContent(), /^ALoop \d+ - wave\.c:\S+.* in main/);

  await page.getByRole("button", { name: "Symbols" }).click();
  await page.getByRole("combobox").selectOption("samples");
  const samples = pair.data.metrics.findIndex(({ key }) => key === "samples");
  const cells = await page.locator('[aria-level="1"]').first().getByRole("gridcell").allTextContents();
  assert.deepEqual(
    cells.slice(1, 3).map((text) => text.replace(",", "")),
    pair.data.symbols.rows[0].cells.map((cell) => String(cell?.values[samples] ?? "–")),
  );
});

test("nine runs fit a laptop's screen", async (t) => {
  const page = await open(t, compare(quick, ...Array(8).fill(slow)));
  assert.ok(await inSight(region(page, "Loops by time gained or lost").locator("tbody tr").first()));
  await go(page, "table");
  assert.equal(await page.getByRole("columnheader").count(), 10);
  assert.ok(await inSight(page.getByRole("columnheader").last()));
  await go(page, "setup");
  assert.match(await region(page, "Build").textContent(), /BCDEFGHI-O0/);
});

test("runs with different workers get the plots of a scaling study", async (t) => {
  const page = await open(t, reportOf(releasedRun("set-1")));
  assert.equal(await region(page, "Speed-up").locator("circle").count(), 2);
  assert.match(await region(page, "Lost time by cause").getByRole("img").getAttribute("aria-label"), /^Serial code /);
  assert.match(await region(page, "Lost time by loop").getByRole("link").first().textContent(), /\.c:\d+\S* \w+/);
});

test("markup in a run's name and code stays text in every view", async (t) => {
  const page = await open(t, compare(pageRun("markup"), pageRun("shares")));
  for (const route of ["", "table", "setup", "row/0"]) {
    await go(page, route);
    assert.ok((await page.locator("main").textContent()).includes("</title></script>"), route);
    assert.equal(await page.locator("img").count(), 0, route);
    assert.equal(await page.locator("script").count(), 3, route);
  }
});
