import assert from "node:assert/strict";
import { test } from "node:test";
import { compile, open, profile, region } from "./harness.js";

const wave = compile("wave.c", "-g -O3 -DSTEP=__attribute__((noinline))");
const counted = profile([wave, "301", "4000"], { options: ["--count"] });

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

  const tick = (text) => page.locator(".roofline-plot > text[text-anchor=end]", { hasText: new RegExp(`^${text}$`) });
  const [one, ten] = await Promise.all(["1", "10"].map(async (text) => Number(await tick(text).getAttribute("y")) - 4));
  const drawn = 10 ** ((one - Number(await chosen.locator("circle").getAttribute("cy"))) / (one - ten));
  assert.ok(Math.abs(drawn - parseFloat(await page.locator("tr.chosen td").nth(2).textContent())) < 0.01);

  await page.keyboard.press("Enter");
  await page.getByRole("link", { name: second.verdict }).click();
  assert.equal(await chosen.getAttribute("href"), `#/loop/${second.loop}`);
  await chosen.locator("circle").click();
  await region(page, "All metrics").waitFor();
});

test("counts of a run with other arguments are marked wherever they show", async (t) => {
  const page = await open(t, profile([wave, "301", "2000"], { counting: [wave, "301", "1000"] }));
  const cell = region(page, "Hottest loops").locator("td.number", { hasText: "?" });
  assert.ok((await cell.count()) >= 2);
  await region(page, "Hottest loops").getByRole("link", { name: /^Loop/ }).first().click();
  assert.match(await region(page, "All metrics").locator("tr", { hasText: /^Iterations/ }).textContent(), /\?\d/);
  assert.match(await region(page, "Details").textContent(), /May be partial: .*other arguments/);
});

test("a loop without a sample shows its counts", async (t) => {
  const within = (code) => code.loops.flatMap((loop) => [loop, ...within(loop)]);
  const iterations = counted.data.columns.findIndex(({ key }) => key === "iterations");
  const loop = counted.data.functions.flatMap(within).find(({ values, counts }) => !values && counts?.[iterations] > 0);
  const page = await open(t, counted, `loop/${loop.id}`);
  assert.match(await region(page, "All metrics").locator("tr", { hasText: /^Iterations/ }).textContent(), /[1-9]/);
});
