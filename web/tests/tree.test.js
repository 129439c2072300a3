import assert from "node:assert/strict";
import { test } from "node:test";
import { allLoops, cursor, numbers, open, pageRun, reportOf } from "./harness.js";

const report = reportOf(pageRun("shares"));
const { columns, functions } = report.data;
const column = (key) => columns.find((candidate) => candidate.key === key);

const names = (page, level) => page.locator(`[aria-level="${level}"] a`).allTextContents();
const headings = (page) => page.getByRole("columnheader").allTextContents();

async function cellsUnder(page, heading) {
  return page.locator(`[aria-level="1"] > :nth-child(${(await headings(page)).indexOf(heading) + 1})`);
}

test("the tree starts hottest first with its hot paths open, and the keyboard walks it", async (t) => {
  const page = await open(t, report, "tree");
  const tree = page.getByRole("treegrid");
  const after = async (key) => {
    await page.keyboard.press(key);
    const row = await cursor(tree);
    return [await row.locator("a").textContent(), await row.getAttribute("aria-expanded")];
  };
  const [{ short_name, loops: [loop] }] = functions;
  assert.deepEqual(await after("Home"), [short_name, "true"]);
  assert.deepEqual(await after("ArrowRight"), [`Loop ${loop.id} - ${loop.place}`, null]);
  assert.deepEqual(await after("ArrowLeft"), [short_name, "true"]);
  assert.deepEqual(await after("ArrowLeft"), [short_name, "false"]);
  assert.equal((await after("ArrowDown"))[0], functions[1].short_name);

  await page.keyboard.press("Enter");
  await page.getByRole("heading", { level: 1, name: functions[1].short_name, exact: true }).waitFor();
  await page.goBack();
  await tree.waitFor();
  assert.deepEqual(await after("ArrowUp"), [short_name, "false"]);
});

test("a slash searches from any view", async (t) => {
  const page = await open(t, report);
  await page.keyboard.type("/LONELY");
  assert.deepEqual(await names(page, 1), ["lonely"]);
  await page.keyboard.type(" nothing");
  assert.deepEqual(await names(page, 1), []);
  assert.ok(await page.getByText("Nothing matches").isVisible());
});

test("a search for a loop shows it under its function", async (t) => {
  const page = await open(t, report, "tree");
  const [loop] = functions.find((func) => func.short_name === "light").loops;
  await page.getByRole("searchbox").fill(`loop ${loop.id} -`);
  assert.deepEqual([await names(page, 1), await names(page, 2)], [["light"], [`Loop ${loop.id} - ${loop.place}`]]);
});

test("a heading sorts, and shows its definition to the keyboard", async (t) => {
  const page = await open(t, report, "tree");
  const { label, definition } = column("coverage_pct");
  const button = page.getByRole("button", { name: label, exact: true });
  await button.focus();
  assert.equal(await page.getByRole("tooltip").locator("p").textContent(), definition);
  for (const [direction, sign] of [["descending", -1], ["ascending", 1]]) {
    await button.press("Enter");
    assert.equal(await page.locator(`[aria-sort=${direction}]`).textContent(), label);
    const shown = await numbers(await cellsUnder(page, label));
    assert.equal(shown.length, functions.length);
    assert.deepEqual(shown, shown.toSorted((a, b) => sign * (a - b)));
  }
});

test("the ONE View preset has its headings, sorted by coverage", async (t) => {
  const page = await open(t, report, "tree");
  await page.getByRole("button", { name: "ONE View columns" }).click();
  const wanted = columns.flatMap(({ oneview }) => oneview ?? []);
  assert.deepEqual(await headings(page), ["Name", ...wanted, "Module", "Compilation Options"]);
  assert.equal(await page.locator("[aria-sort=descending]").textContent(), "Coverage");
});

test("the chooser adds and removes columns", async (t) => {
  const page = await open(t, report, "tree");
  const hidden = columns.find(({ by_default, in_tree }) => !by_default && !in_tree);
  await page.getByRole("button", { name: "Choose columns" }).click();
  await page.getByLabel(hidden.definition).check();
  await page.getByLabel(column("imbalance").definition).uncheck();
  assert.ok((await headings(page)).includes(hidden.label));
  assert.ok(!(await headings(page)).includes(column("imbalance").label));
});

test("a figure has a bar only if it is a part of the run", async (t) => {
  const page = await open(t, report, "tree");
  await page.getByRole("button", { name: "ONE View columns" }).click();
  const first = async (key) => (await cellsUnder(page, column(key).oneview)).first();
  const fill = async (key) => {
    const bar = (await first(key)).locator(".bar");
    return parseFloat(await bar.evaluate((element) => element.style.getPropertyValue("--fill")));
  };
  const value = (key) => functions[0].values[columns.indexOf(column(key))];
  assert.ok(Math.abs((await fill("coverage_pct")) - value("coverage_pct")) < 0.01);
  assert.ok(Math.abs((await fill("max_time_s")) - (100 * value("max_time_s")) / report.data.wall_s) < 0.01);
  assert.ok(value("deviation_time_s") > 0);
  assert.equal(await (await first("deviation_time_s")).locator(".bar").count(), 0);
});

test("the module filter keeps one module's functions", async (t) => {
  const page = await open(t, report, "tree");
  for (const module of report.data.modules.keys()) {
    await page.getByRole("combobox", { name: "Module" }).selectOption(String(module));
    const wanted = functions.filter((func) => func.module === module).map((func) => func.short_name);
    assert.deepEqual((await names(page, 1)).sort(), wanted.sort());
  }
});

test("loops without a sample wait behind a toggle, with zero time and a dash for the rest", async (t) => {
  const loops = functions.flatMap(allLoops);
  const page = await open(t, report, "tree?rows=loops-only");
  const count = async () => Number(await page.getByRole("treegrid").getAttribute("aria-rowcount")) - 1;
  assert.equal(await count(), loops.filter((loop) => loop.values).length);
  await page.getByLabel("Never-sampled loops").check();
  assert.equal(await count(), loops.length);

  await page.getByRole("treegrid").press("End");
  const cells = page.getByRole("row").filter({ hasText: "never sampled" }).first().getByRole("gridcell");
  const under = async (key) => cells.nth((await headings(page)).indexOf(column(key).label)).textContent();
  assert.deepEqual([await under("wall_s"), await under("imbalance")], ["0.000\u202fs", "–"]);
});

test("a loop without a sample still says how much of it is vectorised", async (t) => {
  const loop = functions.flatMap(allLoops).find(({ values }) => !values);
  const page = await open(t, report, `loop/${loop.id}`);
  assert.match(await page.locator(".figure-strip > div", { hasText: "Vectorised" }).textContent(), /\d\.\d\s%$/);
});

test("a button and a key expand and collapse all", async (t) => {
  const page = await open(t, report, "tree");
  const tree = page.getByRole("treegrid");
  const count = async () => Number(await tree.getAttribute("aria-rowcount")) - 1;
  const all = functions.length + functions.flatMap(allLoops).filter((loop) => loop.values).length;
  const shut = functions.length;
  for (const [fold, rows] of [["Collapse all", shut], ["+", all], ["-", shut], ["Expand all", all]]) {
    await (fold.length === 1 ? tree.press(fold) : page.getByRole("button", { name: fold }).click());
    assert.equal(await count(), rows, fold);
  }
});

test("a search finds a loop by any of its lines", async (t) => {
  const page = await open(t, reportOf(pageRun("fields")), "tree?rows=loops-only");
  await page.getByRole("searchbox").fill("fields.cpp:16");
  assert.deepEqual((await names(page, 1)).map((name) => name.split(" - ")[1]), Array(2).fill("fields.cpp:15-17"));
});

test("the sort outlasts a change of rows, and Escape in the chooser gives the focus back", async (t) => {
  const page = await open(t, report, "tree");
  await page.getByRole("button", { name: "Coverage", exact: true }).click();
  await page.getByRole("button", { name: "Loops only" }).click();
  assert.equal(await page.locator("[aria-sort=descending]").textContent(), "Coverage");
  await page.getByRole("button", { name: "Choose columns" }).click();
  await page.getByLabel(column("samples").definition).press("Escape");
  assert.equal(await page.locator(":focus").textContent(), "Choose columns");
});
