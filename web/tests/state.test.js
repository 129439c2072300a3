import assert from "node:assert/strict";
import { test } from "node:test";
import { cursor, inSight, open, pageRun, region, reportOf, settled, WINDOWS } from "./harness.js";

const report = reportOf(pageRun("fields"));
const traced = reportOf(pageRun("causes"));
const hotLoop = `loop/${report.data.hot_loops[0][1]}`;

/** All that a reader sees of a view: its words, its controls, how far each part is scrolled, and the focus. */
async function screen(page) {
  await settled(page);
  return page.evaluate(() => ({
    text: document.querySelector("main").innerText,
    theme: document.documentElement.dataset.theme,
    controls: [...document.querySelectorAll(".toolbar :is(input, select):not([popover] *)")].map(
      (control) => `${control.value} ${control.checked}`,
    ),
    marked: [...document.querySelectorAll("[aria-pressed=true], [aria-sort], [aria-selected=true], .chosen")].map(
      (element) => element.textContent,
    ),
    scrolled: [...document.querySelectorAll("main, .tree-table, .pane")].map(({ scrollTop }) => Math.round(scrollTop)),
    focus: document.activeElement.ariaLabel ?? document.activeElement.textContent.slice(0, 80),
  }));
}

/** Reload, Back from another view, and the link in a new window must all give the screen that is there now. */
async function assertKept(t, page, source) {
  const before = await screen(page);
  const pasted = await open(t, source, page.url().split("#/")[1], { viewport: page.viewportSize() });
  assert.deepEqual(await screen(pasted), before, "pasted");
  await page.reload();
  assert.deepEqual(await screen(page), before, "reloaded");
  await page.getByRole("link", { name: "Run", exact: true }).click();
  await region(page, "Command").waitFor();
  await page.goBack();
  assert.deepEqual(await screen(page), before, "back");
}

for (const viewport of WINDOWS) {
  test(`the tree keeps its choices, folds and place at ${viewport.width} pixels`, async (t) => {
    const page = await open(t, report, "tree", { viewport });
    await page.getByRole("button", { name: "Dark theme" }).click();
    await page.getByRole("searchbox").fill("e");
    await page.getByLabel("Never-sampled loops").check();
    await page.getByRole("combobox").selectOption("0");
    await page.getByRole("button", { name: "Choose columns" }).click();
    await page.getByLabel("The samples behind its figures").check();
    await page.keyboard.press("Escape");
    await page.getByRole("button", { name: "Name", exact: true }).click();
    for (const key of ["+", "End", "ArrowUp", "ArrowUp", "ArrowLeft"]) await page.getByRole("treegrid").press(key);
    const { theme, scrolled, text } = await screen(page);
    assert.ok(theme === "dark" && scrolled[1] > 0 && text.includes("Samples"));
    await assertKept(t, page, report);
  });

  test(`Back from a row of the overview finds its place and focus at ${viewport.width} pixels`, async (t) => {
    const page = await open(t, traced, "", { viewport });
    await page.locator(".trust summary").click();
    const link = region(page, "Hottest loops").getByRole("link", { name: /^Loop/ }).last();
    await link.evaluate((element) => element.scrollIntoView());
    await link.focus();
    const before = await screen(page);
    assert.ok(before.scrolled[0] > 0);
    await link.click();
    await region(page, "All metrics").waitFor();
    await page.goBack();
    assert.deepEqual(await screen(page), before);
  });
}

test("a loop's page keeps its line and its place, and shows the same panel in a narrower window", async (t) => {
  const page = await open(t, report, hotLoop);
  for (const key of ["Home", "ArrowDown"]) await page.getByRole("grid", { name: "Source" }).press(key);
  await region(page, "Analysis").evaluate((panel) => panel.scrollIntoView());
  await assertKept(t, page, report);
  const phone = await open(t, report, page.url().split("#/")[1], { viewport: WINDOWS[0] });
  assert.ok(await inSight(region(phone, "Analysis").getByRole("heading")));
});

test("the flame graph keeps its box, and the roofline its loop", async (t) => {
  const calls = await open(t, report, "calls");
  await calls.getByRole("button", { name: "Functions", exact: true }).click();
  await calls.getByRole("button", { name: /^main,/ }).press("Enter");
  await assertKept(t, calls, report);

  const roofline = await open(t, traced, "roofline");
  const first = await roofline.locator("tr.chosen").textContent();
  await region(roofline, "Loops").locator("tr", { hasText: "shift_overlapping" }).getByRole("link").focus();
  assert.notEqual(await roofline.locator("tr.chosen").textContent(), first);
  await assertKept(t, roofline, traced);
});

test("a link shows what it says, whatever was chosen before, but the theme follows the reader", async (t) => {
  const page = await open(t, report);
  await page.getByRole("button", { name: "Dark theme" }).click();
  await page.getByRole("link", { name: "All loops" }).click();
  await page.getByRole("searchbox").fill("shared");
  await page.goBack();
  await page.getByRole("link", { name: "All functions" }).click();
  const { controls, marked, theme } = await screen(page);
  assert.deepEqual([controls[0], marked[0], theme], [" false", "Tree", "dark"]);
  assert.match(page.url(), /#\/tree\?theme=dark$/);
});

test("a link with choices that the report does not have opens the view as usual", async (t) => {
  const junk = "tree?rows=x&module=99&sort=-none&columns=a.b&row=l0&open=z&at=x.y&focus=-1&s0=no&shown=9&%";
  const page = await open(t, report, junk);
  const first = await (await cursor(page.getByRole("treegrid"))).locator(".symbol").getAttribute("title");
  assert.equal(first, report.data.functions[0].short_name);
});
