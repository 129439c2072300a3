import assert from "node:assert/strict";
import { test } from "node:test";
import { compare, go, open, pageRun, region, releasedRun, reportOf, routes } from "./harness.js";

const traced = reportOf(pageRun("causes"));
const loopOf = (name) => traced.data.functions.find((func) => func.name === name).loops[0];
const openLoop = (t, name, options) => open(t, traced, `loop/${loopOf(name).id}`, options);

test("the first screen gives each hot loop's cause, and a run without a trace points to one", async (t) => {
  const loops = region(await open(t, traced), "Hottest loops");
  const cause = (name) => loops.locator("tbody", { hasText: `in ${name}` }).locator(".cause").textContent();
  assert.equal(await cause("toss_random"), "mispredicted branches");
  assert.equal(await cause("chase_near"), "dependency chain, at its limit");
  assert.doesNotMatch(await loops.textContent(), /--explain/);

  const plain = await open(t, reportOf(pageRun("stripped")));
  assert.match(await region(plain, "Why").textContent(), /--explain/);
  assert.doesNotMatch(await plain.locator("main").textContent(), /--count counts/);
  assert.equal(await plain.locator(".cause").count(), 0);
});

test("a loop's bar is divided as its cycles are, in the colours of its legend", async (t) => {
  const cycles = region(await openLoop(t, "toss_random"), "Cycles");
  const { account } = loopOf("toss_random");
  const looks = (all) => all.map((it) => [it.getBoundingClientRect().width, getComputedStyle(it).background]);
  const parts = await cycles.locator(".split > *").evaluateAll(looks);
  const legend = await cycles.locator(".swatch").evaluateAll(looks);
  const { width } = await cycles.locator(".split").boundingBox();
  assert.ok(parts.length >= 2);
  account.parts.forEach(([, own], at) => {
    assert.ok(Math.abs(parts[at][0] / width - own / account.cycles) < 0.01);
    assert.equal(parts[at][1], legend[at][1]);
  });
  assert.match(await cycles.locator("li").first().textContent(), /^~\d+\s%mispredicted branches The core guesses/);
});

test("each cause has a colour of its own in both themes", async (t) => {
  for (const colorScheme of ["light", "dark"]) {
    const page = await open(t, traced, "", { colorScheme });
    const colours = await page.evaluate(
      (causes) => causes.map(({ name }) => getComputedStyle(document.body).getPropertyValue(`--cause-${name}`)),
      traced.data.causes,
    );
    assert.equal(new Set(colours.filter(Boolean)).size, traced.data.causes.length);
  }
});

test("a loop's page has its arrays and dependences, but only where it was traced", async (t) => {
  const page = await openLoop(t, "shift_overlapping");
  const cells = region(page, "Arrays").locator("tr", { hasText: /^wave/ }).locator("td");
  assert.match((await cells.allTextContents()).join("|"), /^wave causes\.c:\d+ · read, written\|4\sB\|~8\.\d+\skB\|/);
  assert.match(await region(page, "Arrays").textContent(), /3 iterations earlier in wave; that forbids vectors/);
  assert.doesNotMatch(await region(page, "Findings").textContent(), /`/);
  await go(page, `loop/${loopOf("toss_random").id}`);
  assert.match(await region(page, "Arrays").textContent(), /none seen in \d+ traced iterations/);

  const counted = reportOf(releasedRun("1-counted"));
  const other = await open(t, counted, `loop/${counted.data.hot_loops[0][1]}`);
  await region(other, "Cycles").waitFor();
  assert.equal(await other.locator(".arrays, .misses").count(), 0);
});

test("mispredictions stand beside their line and their branch, and misses beside their load", async (t) => {
  const page = await openLoop(t, "toss_random");
  const cell = (side, row, kind) =>
    region(page, side).getByRole("row").filter({ hasText: row }).locator(`[data-kind="${kind}"]`).textContent();
  // Half of 60 times 2^22 coins, which are 64 to a line.
  assert.match(await cell("Source", /@toss_random/, "Mispred."), /^~1[23]0\sM$/);
  assert.match(await cell("Assembly", /je /, "Mispred."), /^~1[23]0\sM$/);
  assert.equal(await cell("Assembly", /je /, "L1 miss"), "");
  assert.match(await cell("Assembly", /cmpb /, "L1 miss"), /^~(3\.9|4)\sM$/);
});

test("the roofline holds a traced loop against each level's own traffic", async (t) => {
  const { id } = loopOf("shift_overlapping");
  const page = await open(t, traced, `roofline?loop=${id}`);
  const rows = await page.locator(".traffic-table tbody tr").allTextContents();
  assert.match(rows[0], /^L1~0\.25~/);
  assert.match(rows.at(-1), /^memory.*~<?0\.[01]\s%$/);
  assert.deepEqual(await page.locator(".roofline-plot .traffic text").allTextContents(), ["L1"]);
  await go(page, `loop/${id}`);
  assert.match(await region(page, "All metrics").locator("tr", { hasText: /^Of its roof/ }).textContent(), /roof~\d/);
});

test("every view of a traced run has whole numbers, and a loop's page fits a phone", async (t) => {
  const page = await openLoop(t, "toss_random", { viewport: { width: 390, height: 800 } });
  assert.ok(await page.locator("main").evaluate((main) => main.scrollWidth <= main.clientWidth));
  for (const route of routes(traced)) {
    await go(page, route);
    assert.doesNotMatch(await page.locator("main").textContent(), /NaN|undefined|Infinity|∞|Not found/, route);
  }
});

test("a comparison says that a loop's cause changed", async (t) => {
  const page = await open(t, compare(pageRun("causes"), pageRun("causes-sorted")));
  const row = region(page, "Loops by time gained or lost").locator("tr", { hasText: "toss_random" });
  assert.match(await row.locator("+ tr").textContent(), /B: mispredicted branches → computation/);
  await row.getByRole("link").click();
  assert.match(await region(page, "In each run").textContent(), /Its cause: mispredicted branches → computation/);
});
