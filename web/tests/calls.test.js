import assert from "node:assert/strict";
import { test } from "node:test";
import { inSight, open, pageRun, region, reportOf } from "./harness.js";

const report = reportOf(pageRun("calls"));

test("a box is as wide as its time, widens when chosen, and leads to its function's callers", async (t) => {
  const page = await open(t, report, "calls");
  const box = (name) => page.getByRole("button", { name: new RegExp(`^${name},`) });
  const part = async (name) => (await box(name).boundingBox()).width / (await box("All threads").boundingBox()).width;
  const column = report.data.columns.findIndex(({ key }) => key === "coverage_with_callees_pct");
  const heavy = report.data.functions.find(({ name }) => name === "heavy");
  assert.ok(Math.abs(100 * (await part("heavy")) - heavy.values[column]) < 0.5);

  await box("heavy").click();
  assert.equal(await part("heavy"), 1);
  assert.equal(await box("light").count(), 0);
  await page.keyboard.press("Escape");
  await box("heavy").click();
  await page.getByRole("link", { name: "heavy" }).click();
  assert.match(await region(page, "Callers").locator("tbody tr").first().textContent(), /^maincalls\.c:\d+/);
});

test("the arrow keys go down a deep stack, and the chosen box's link stays at hand", async (t) => {
  const page = await open(t, reportOf(pageRun("fields")), "calls?boxes=functions");
  const focused = () => page.locator(":focus").getAttribute("aria-label");
  await page.getByRole("button", { name: /^descend<150>/ }).press("ArrowRight");
  assert.match(await focused(), /^caller</);
  for (const key of ["ArrowLeft", "ArrowDown", "ArrowDown", "ArrowUp"]) await page.keyboard.press(key);
  assert.match(await focused(), /^descend<149>/);
  await page.getByRole("button", { name: /^descend<20>/ }).focus();
  assert.ok(await inSight(page.locator(".flame-chosen")));
  await page.keyboard.press("Enter");
  assert.ok(await inSight(page.getByRole("link", { name: "descend<20>" })));
  assert.ok(await inSight(page.getByRole("button", { name: /^1\d\d more callers$/ })));
});
