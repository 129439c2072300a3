import assert from "node:assert/strict";
import { test } from "node:test";
import { compare, go, inSight, open, pageRun, region, reportOf } from "./harness.js";

const report = reportOf(pageRun("wave-O1"));
const { findings } = report.data.advice;

test("the first screen opens with the top findings, and leads to all of them", async (t) => {
  const page = await open(t, report);
  const top = region(page, "What to do first");
  assert.ok(await inSight(top));
  assert.ok(await inSight(region(page, "Hottest loops").locator("tbody a").first()));
  assert.match(await top.innerText(), /wave\.c:\d+.*\s+in\s+\w+\s+not-vectorized/);
  await top.getByRole("link", { name: "All findings" }).click();
  const all = region(page, "Findings, by the estimated gain");
  await all.waitFor();
  assert.deepEqual(await all.locator(".tag").allTextContents(), findings.map(({ rule }) => rule));
  assert.match(await region(page, "What if").textContent(), /With llvm-mca/);
});

test("gains and the cumulative speed-up are marked as estimates", async (t) => {
  const plain = reportOf(pageRun("wave-O0"));
  const page = await open(t, plain);
  assert.match(await region(page, "What to do first").locator(".bar").textContent(), /^~\d/);
  await go(page, "findings");
  const speedup = await region(page, "Cumulative speed-up").locator(".bar").textContent();
  const { wall_s, advice } = plain.data;
  assert.ok(Math.abs(parseFloat(speedup.slice(1)) - wall_s / (wall_s - advice.findings[0].gain_s)) < 0.02, speedup);
});

test("a loop's page has its analysis, and its finding marks its instructions", async (t) => {
  const { place, instructions } = findings.find(({ rule }) => rule === "not-vectorized");
  const page = await open(t, report, `loop/${place.loop}`);
  assert.match(await region(page, "Analysis").innerText(), /Vectors\s+scalar[^]*of unit stride/);
  const entry = region(page, "Findings").getByRole("listitem").filter({ hasText: "not-vectorized" });
  const pin = page.locator(".pin", { hasText: await entry.locator(".pin").textContent() });
  const marked = page.getByRole("grid", { name: "Assembly" }).getByRole("row").filter({ has: pin });
  assert.deepEqual(await marked.locator(".address").allTextContents(), instructions);
});

test("a comparison says how a faster loop's code changed", async (t) => {
  const page = await open(t, compare(pageRun("wave-O1"), pageRun("wave-O3")));
  const loops = region(page, "Loops by time gained or lost");
  assert.match(await loops.textContent(), /B: scalar to 4 lanes/);
  await loops.getByRole("link", { name: /^wave\.c/ }).first().click();
  assert.match(await region(page, "In each run").textContent(), /In the machine code: scalar to 4 lanes/);
});
