import assert from "node:assert/strict";
import { test } from "node:test";
import { compare, cursor, go, open, pageRun, region, releasedRun, reportOf, settled, WINDOWS } from "./harness.js";

const [quick, slow] = [pageRun("wave-O1"), pageRun("wave-O0")];
const pair = compare(quick, slow);
const odd = compare(pageRun("markup"), pageRun("shares"));

test("the overview leads to a loop whose two builds stand side by side, linked by line", async (t) => {
  const page = await open(t, pair);
  assert.match(await region(page, "Runs").textContent(), /Awave-O1/);
  assert.match(await region(page, "What differs").textContent(), /A-O1.*B-O0/);
  await region(page, "Loops by time gained or lost").getByRole("link", { name: /^wave\.c/ }).first().click();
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
  const page = await open(t, pair, "table?q=wave.c");
  await page.keyboard.press("ArrowRight");
  await page.keyboard.press("ArrowDown");
  assert.match(await (await cursor(page.getByRole("treegrid"))).textContent(), /^ALoop \d+ - wave\.c:\S+.* in main/);

  await page.getByRole("searchbox").fill("");
  await page.getByRole("button", { name: "Symbols" }).click();
  await page.getByRole("combobox").selectOption("samples");
  const samples = pair.data.metrics.findIndex(({ key }) => key === "samples");
  const at = pair.data.symbols.rows.findIndex(({ idle }) => !idle);
  const cells = await page.locator('[aria-level="1"]').nth(at).getByRole("gridcell").allTextContents();
  assert.deepEqual(
    cells.slice(1, 3).map((text) => text.replace(",", "")),
    pair.data.symbols.rows[at].cells.map((cell) => String(cell?.values[samples] ?? "–")),
  );
});

test("a view's choices and its place are in the URL", async (t) => {
  const page = await open(t, pair, "table");
  await page.getByRole("button", { name: "Functions" }).click();
  await page.getByRole("combobox").selectOption("samples");
  await page.getByRole("searchbox").fill("step");
  await settled(page);
  const rows = () => page.getByRole("treegrid").locator("[aria-level]").allTextContents();
  const found = await rows();
  // The matches, without the loops and the machine code in them.
  assert.deepEqual(found.map((text) => text.split("wave.c")[0]).sort(), ["step_stress", "step_velocity"]);
  await page.getByRole("treegrid").getByRole("link").first().click();
  await page.getByLabel("Right build").selectOption("0");
  await region(page, "Left assembly").getByRole("row").last().click();
  await settled(page);
  const chosen = await page.locator(".listing-detail").textContent();
  await page.mouse.move(0, 0);
  await page.reload();
  assert.equal(await page.getByLabel("Right build").inputValue(), "0");
  assert.equal(await page.locator(".listing-detail").textContent(), chosen);
  await page.goBack();
  await page.getByRole("treegrid").waitFor();
  await settled(page);
  assert.deepEqual(await rows(), found);
});

test("idle time has a row, code that has gone counts as gained, and the rows add up", async (t) => {
  const report = compare(pageRun("partial-counts"), pageRun("shares"));
  const page = await open(t, report, "", { viewport: WINDOWS[0] });
  const isWhole = (all) => all.every((element) => element.scrollWidth <= element.clientWidth);
  assert.ok(await page.locator(".panel-body, .by-side td").evaluateAll(isWhole));
  const functions = region(page, "Functions by time gained or lost");
  const changes = await functions.locator("tbody td:nth-child(4)").allTextContents();
  const total = changes.reduce((sum, text) => sum + parseFloat(text.replace("−", "-").replace("(", "")), 0);
  assert.ok(Math.abs(total - report.data.sides[1].change[0]) < 0.01, changes.join());
  const idle = functions.locator("tr", { hasText: "no thread on a CPU" });
  assert.match(await idle.textContent(), /0\.214.*1\.588.*\+1\.374/);
  const gone = functions.locator("tr", { hasText: "only in A" }).first();
  assert.match(await gone.textContent(), /(\d\.\d{3})\ss–−\1\ss†/);
  assert.match(await region(page, "Runs").textContent(), /\? marks a count that may be partial\. In A, \w/);
  assert.doesNotMatch(await functions.textContent(), /[?~]/);
});

test("a source that was edited between two runs is shown for each", async (t) => {
  const edited = odd.data.source.rows.findIndex(({ name, loop }) => name === "lonely" && !loop);
  const page = await open(t, odd, `row/${edited}`);
  assert.doesNotMatch(await region(page, "Source of A").textContent(), /n < 0/);
  assert.match(await region(page, "Source of B").locator(".edited").textContent(), /n < 0/);
});

test("runs with different workers get the plots of a scaling study", async (t) => {
  const page = await open(t, reportOf(releasedRun("set-1")));
  assert.equal(await region(page, "Speed-up").locator("circle").count(), 2);
  assert.match(await region(page, "Lost time by cause").getByRole("img").getAttribute("aria-label"), /^Serial code /);
  assert.match(await region(page, "Lost time by loop").getByRole("list").textContent(), /\.c:\d+\S* \w+/);

  await go(page, "table");
  const names = await page.getByRole("option").allTextContents();
  assert.equal(new Set(names).size, names.length);
  const meanings = { "ONE View: Efficiency": /Serial code looks efficient/, "Wall time": /^Wall time: / };
  for (const [label, meaning] of Object.entries(meanings)) {
    await page.getByRole("combobox").selectOption({ label });
    assert.match(await page.locator(".meaning").textContent(), meaning);
    assert.doesNotMatch(await page.locator("main").textContent(), /without the loops inside/);
  }
});

test("markup in a run's name and code stays text in every view", async (t) => {
  const page = await open(t, odd);
  for (const route of ["", "table", "setup", "row/0", "A/run"]) {
    await go(page, route);
    assert.ok((await page.locator("main").textContent()).includes("</title></script>"), route);
    assert.equal(await page.locator("img").count(), 0, route);
    assert.equal(await page.locator("script").count(), 3, route);
  }
});
