import assert from "node:assert/strict";
import { test } from "node:test";
import { go, numbers, open, pageRun, region, releasedRun, reportOf } from "./harness.js";

const counted = reportOf(releasedRun("1-counted"));
const partial = reportOf(pageRun("partial-counts"));

test("the first screen gives the run's rate, each hot loop's, and how they are known", async (t) => {
  const page = await open(t, counted);
  const rate = counted.data.globals.find(({ label }) => label === "GFLOP/s").value;
  const tile = page.locator(".figure-strip > div", { hasText: "GFLOP/s" }).locator("dd");
  assert.ok(Math.abs(parseFloat((await tile.textContent()).replace("?", "")) - rate) < 0.01);
  assert.match(await region(page, "Hottest loops").locator("thead").textContent(), /GFLOP\/s/);
  assert.match(await page.locator(".work-notes").textContent(), /counted, in the code .* flush-to-zero was off/);
});

test("the arrow keys choose a loop, whose point is where its figures say, and Enter opens it", async (t) => {
  const page = await open(t, counted, "roofline");
  const [first, second] = counted.data.roofline.loops;
  await region(page, "Loops").getByRole("link").first().focus();
  await page.keyboard.press("ArrowDown");
  const chosen = page.locator(".roofline-plot .chosen");
  assert.equal(await chosen.getAttribute("href"), `#/loop/${second.loop}`);
  assert.match(first.verdict, /^\d+ % of the \w+ roof for 1 core$/);

  const [[low, lowAt], [high, highAt]] = await page
    .locator(".roofline-plot > text[text-anchor=end]")
    .evaluateAll((ticks) => ticks.map((tick) => [Number(tick.textContent), Number(tick.getAttribute("y")) - 4]));
  const height = (lowAt - Number(await chosen.locator("circle").getAttribute("cy"))) / (lowAt - highAt);
  const drawn = low * (high / low) ** height;
  assert.ok(Math.abs(drawn - parseFloat(await page.locator("tr.chosen td").nth(2).textContent())) < 0.01);

  await page.keyboard.press("Enter");
  await page.getByRole("link", { name: second.verdict }).click();
  assert.equal(await chosen.getAttribute("href"), `#/loop/${second.loop}`);
  await chosen.locator("circle").click();
  await region(page, "All metrics").waitFor();
});

test("a nest has its own time without a rate on the first screen, and both with its inner loops here", async (t) => {
  const report = reportOf(pageRun("nest"));
  const at = (key) => report.data.columns.findIndex((column) => column.key === key);
  const [nest] = report.data.functions[0].loops;
  const page = await open(t, report, "?wide=1");
  const cells = (name) => region(page, name).getByRole("row", { name: `Loop ${nest.id} -` }).locator(".number");
  assert.equal(await cells("Hottest loops").nth(2).textContent(), "–");
  await go(page, "roofline");
  const [part, rate] = await numbers(cells("Loops"));
  assert.ok(Math.abs(part - (100 * nest.values[at("wall_s")]) / report.data.wall_s) < 0.1);
  assert.ok(Math.abs(rate - nest.values[at("gflops")]) < 0.01);
});

test("counts of a run with other arguments are marked wherever they show", async (t) => {
  const page = await open(t, partial);
  const cell = region(page, "Hottest loops").locator("td.number", { hasText: "?" });
  assert.ok((await cell.count()) >= 2);
  await region(page, "Hottest loops").getByRole("link", { name: /^Loop/ }).first().click();
  assert.match(await region(page, "All metrics").locator("tr", { hasText: /^Iterations/ }).textContent(), /\?\d/);
  assert.match(await region(page, "Details").textContent(), /May be partial: .*other arguments/);
});

test("a loop without a sample shows its counts", async (t) => {
  const [loop] = partial.data.functions.find(({ name }) => name === "main").loops.filter(({ values }) => !values);
  const page = await open(t, partial, `loop/${loop.id}`);
  const row = region(page, "All metrics").locator("tr", { hasText: /^Iterations/ });
  assert.match(await row.textContent(), /^Iterations\?7\D/);
});
